//! `validate`: every error that the API server or the master would meet in rules, with no cluster.

mod names;
mod object;
mod report;
mod rule;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use nodewise_api_nfd::NodeFeature;
use nodewise_rules::Policy;

use self::names::Names;
use self::object::{KINDS, about};
use self::report::{Finding, Report, Severity};
pub use self::rule::refusals;
use crate::cluster::Connection;
use crate::input::{self, Fault, Manifest};
use crate::master::{ConfigFile, USUAL_NAMESPACE};
use crate::output::{self, Format};

/// Check NodeFeatureRules and NodeFeatureGroups, with no cluster
#[derive(Debug, clap::Args)]
#[command(mut_arg("paths", |files| files.required(true)))]
#[command(after_help = "Examples:
  kubectl nodewise validate -f rules.yaml
  kubectl nodewise validate -f rules/ --strict -o json
  kubectl get nodefeaturerules -o yaml | kubectl nodewise validate -f -")]
pub struct Args {
    #[command(flatten)]
    files: input::Files,
    /// NodeFeatures whose features count as known, such as a third party's. May be repeated
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::AnyPath)]
    features: Vec<PathBuf>,
    #[command(flatten)]
    config: ConfigFile,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// The format of the answer
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[expect(clippy::unused_async, reason = "every command is called alike")]
pub async fn run(args: Args, _: &Connection) -> anyhow::Result<ExitCode> {
    let mut policy = args.config.alone(USUAL_NAMESPACE)?.settings.policy;
    // Only a config can tell that taints are written in vain.
    policy.enable_taints |= !args.config.is_given();
    let mut run =
        Run { policy, names: known_names(&args.features)?, places: BTreeMap::new(), report: Report::default() };
    for file in input::files(&args.files.paths)? {
        match input::read_file(&file).map_err(anyhow::Error::downcast::<Fault>) {
            Ok(manifests) => manifests.iter().for_each(|manifest| run.check(manifest)),
            Err(Ok(fault)) => run.report.add(Finding::new(Severity::Error, fault)),
            Err(Err(error)) => run.report.add(Finding::general(format!("{error:#}"))),
        }
    }
    let mut report = run.report;
    if report.rules == 0 && report.errors == 0 {
        report.add(Finding::general("there is no rule of a NodeFeatureRule or NodeFeatureGroup to check".to_owned()));
    }
    report.valid = report.errors == 0 && !(args.strict && report.warnings > 0);
    let printed = output::answer(args.output, &report, |_| report.render());
    output::even_if_closed(printed)?;
    Ok(if report.valid { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn known_names(files: &[PathBuf]) -> anyhow::Result<Names> {
    let (mut names, mut manifests) = (Names::built_in(), input::read(files)?);
    manifests.retain(|manifest| manifest.kind() == "NodeFeature");
    ensure!(files.is_empty() || !manifests.is_empty(), "--features: there is no NodeFeature in the files");
    for manifest in manifests {
        names.learn(&manifest.parse::<NodeFeature>()?.spec.features);
    }
    Ok(names)
}

struct Run {
    policy: Policy,
    names: Names,
    /// Where each object was last seen, by its kind, namespace and name.
    places: BTreeMap<[String; 3], String>,
    report: Report,
}

impl Run {
    fn check(&mut self, manifest: &Manifest) {
        let kind = manifest.kind();
        let mut say = |severity, pointer, message: String| {
            self.report.add(about(manifest, severity, manifest.fault(pointer, message)));
        };
        let Some((_, list)) = KINDS.iter().find(|(known, _)| *known == kind) else {
            return say(Severity::Note, "", "skipped, since this kind has no rules".to_owned());
        };
        let namespace = if kind == "NodeFeatureGroup" { manifest.text("/metadata/namespace") } else { "" };
        let earlier = self.places.insert([kind, namespace, manifest.name()].map(str::to_owned), manifest.place(""));
        if let Some(earlier) = earlier.filter(|_| !manifest.name().is_empty()) {
            say(Severity::Warning, "", format!("it replaces the object of the same name at {earlier}"));
        }
        let (rules, findings) = object::check(manifest, list, &self.policy, &self.names);
        self.report.objects += 1;
        self.report.rules += rules;
        for finding in findings {
            self.report.add(finding);
        }
    }
}
