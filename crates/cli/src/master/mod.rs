//! The master as the commands meet it: how it is set up, and what it reads. What it decides is in `nodewise_verdict`.

mod deployment;
mod live;
mod objects;

use std::path::{Path, PathBuf};

use anyhow::Context;
use kube::Client;
use nodewise_rules::{Claimant, Evaluation, Kind};
use nodewise_runtime::config::read_text;
use nodewise_runtime::flags::try_parse_go_style;
use nodewise_verdict::{Args, Settings};

use self::deployment::Deployed;
pub use self::live::{Node, Stored, brake_record, each_source};
pub use self::objects::{Rules, slim};
use crate::output;

/// Where the manual has the chart installed.
pub const USUAL_NAMESPACE: &str = "nodewise";

/// A master, as it is or would be run.
#[derive(Debug)]
pub struct Installed {
    /// Its own, and its workers'.
    pub namespace: String,
    /// Its `-instance` is `policy.instance`.
    pub settings: Settings,
    /// Where the settings come from, in words.
    pub origin: String,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct ConfigFile {
    /// The master's config file, nfd-master.conf, which is the chart's value master.config
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    config: Option<PathBuf>,
}

impl ConfigFile {
    pub fn is_given(&self) -> bool {
        self.config.is_some()
    }

    /// A master with this file and no flags, which is what the chart's defaults give.
    pub fn alone(&self, namespace: &str) -> anyhow::Result<Installed> {
        let mut args: Args = try_parse_go_style(["master"])?;
        let text = self.config.as_deref().map(|path| read_instead(path, &mut args)).transpose()?;
        let origin = self.config.as_ref().map_or("the chart's defaults".to_owned(), |path| path.display().to_string());
        Ok(Installed { namespace: namespace.to_owned(), settings: settings(&args, &text.unwrap_or_default())?, origin })
    }

    /// Our master, else upstream's, else the defaults. The file stands in for theirs, and `namespace` picks among several.
    pub async fn in_cluster(&self, client: &Client, namespace: Option<&str>) -> anyhow::Result<Installed> {
        let found = match Deployed::ours(client, namespace).await {
            Ok(None) => Deployed::upstreams(client, namespace).await,
            found => found,
        };
        let namespace = namespace.unwrap_or(USUAL_NAMESPACE);
        match found {
            Ok(Some(deployed)) => return deployed.load(client, self.config.as_deref()).await,
            Err(error) if self.config.is_none() => {
                return Err(error.context("cannot tell how the master is set up (--config and -n can say that)"));
            }
            Err(error) => output::warn(&format!("going by --config alone, without the master's flags: {error:#}")),
            Ok(None) if self.config.is_none() => output::warn(&format!(
                "no master is installed; going by the chart's defaults in the namespace {namespace} (see --config and -n)"
            )),
            Ok(None) => {}
        }
        self.alone(namespace)
    }
}

fn read_instead(path: &Path, args: &mut Args) -> anyhow::Result<String> {
    path.clone_into(&mut args.config);
    read_text(path).context("--config")
}

fn settings(args: &Args, text: &str) -> anyhow::Result<Settings> {
    let parsed = Settings::parse(args, text)?;
    for key in parsed.unknown_keys {
        output::warn(&format!("{}: the key {key} means nothing to the master", args.config.display()));
    }
    Ok(parsed.value)
}

/// A kind's name in JSON.
pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Label => "label",
        Kind::Annotation => "annotation",
        Kind::Resource => "extendedResource",
        Kind::Taint => "taint",
    }
}

/// Why the master gives nothing of a kind.
pub fn turned_off(kind: Kind) -> &'static str {
    match kind {
        Kind::Label => "restrictions.disableLabels is on",
        Kind::Annotation => "restrictions.disableAnnotations is on",
        Kind::Resource => "restrictions.disableExtendedResources is on",
        Kind::Taint => "enableTaints is off",
    }
}

/// A rule, in words. The one that stands for a malformed object has no name.
pub fn rule_title(object: &str, rule: &str) -> String {
    if rule.is_empty() {
        format!("NodeFeatureRule {object}")
    } else {
        format!("NodeFeatureRule {object}, rule {rule:?}")
    }
}

/// Such as `1 node` or `2 nodes`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A kind's name in a table.
pub fn kind_word(kind: Kind) -> &'static str {
    if kind == Kind::Resource { "resource" } else { kind_name(kind) }
}

/// Who asks for an item, in words.
pub fn claimant_title(claimant: &Claimant, evaluation: &Evaluation) -> String {
    match claimant {
        Claimant::Source(namespace, name) => format!("NodeFeature {namespace}/{name}"),
        Claimant::Outcome(position) => {
            evaluation.outcomes.get(*position).map(|each| rule_title(&each.object, &each.rule)).unwrap_or_default()
        }
    }
}
