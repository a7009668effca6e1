//! What the defaults, the file, `-options` and the flags come to, in rising order of weight.

mod flags;
mod schema;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use nodewise_api_nfd::{Rule, StringMap};
use nodewise_discovery::SourceConfig;
use nodewise_rules::Regex;
use nodewise_runtime::config::{ConfigError, Document, Parsed, parse_go_json_style};
use nodewise_runtime::flags::CommaList;

pub use self::flags::Overrides;
pub use self::schema::Owners;
use self::schema::{File, Sources};
use crate::scope::{self, Scope};

/// Where the worker looks for its config file.
pub const DEFAULT_FILE: &str = "/etc/kubernetes/node-feature-discovery/nfd-worker.conf";
const DEFAULT_RESCAN_INTERVAL: Duration = Duration::from_mins(1);
const MIN_RESCAN_INTERVAL: Duration = Duration::from_secs(1);

/// All that the worker can be told.
pub struct Settings {
    /// `sleepInterval`, unless that is off.
    pub rescan_interval: Option<Duration>,
    /// The sources to read.
    pub feature_sources: Scope,
    /// The sources that give labels.
    pub label_sources: Scope,
    /// `labelWhiteList`.
    pub label_filter: Option<Regex>,
    /// Whether to do without a cluster.
    pub no_publish: bool,
    /// The features that give labels but are not published.
    pub hidden_features: HiddenFeatures,
    /// Who owns the object.
    pub owners: Owners,
    /// The settings of Go's logger.
    pub klog: StringMap,
    /// Each source's own settings.
    pub sources: Arc<SourceConfig>,
    /// `sources.custom`.
    pub custom_rules: Vec<Rule>,
    /// What was accepted but deserves a word.
    pub warnings: Vec<String>,
}

impl Settings {
    /// `text` is that of the file, and `path` is only for messages.
    pub fn resolve(path: &Path, text: &str, options: Option<&str>, flags: &Overrides) -> Result<Self, ConfigError> {
        let Parsed { value: File { core, sources }, unknown_keys } =
            Document::parse(path, text)?.decode_under(options)?;
        let mut warnings: Vec<_> = unknown_keys.iter().map(|key| format!("the unknown key {key} is ignored")).collect();
        if core.sources.is_some() {
            warnings.push("core.sources is the old name of core.labelSources, and replaces it".to_owned());
        }
        let in_options = parse_go_json_style::<File>(Path::new("-options"), options.unwrap_or_default())?.value.core;
        let label_sources = in_options.label_sources.or(core.sources).or(core.label_sources);
        let interval = core.sleep_interval.map_or(Some(DEFAULT_RESCAN_INTERVAL), |interval| interval.0);
        let list = |flag: &Option<CommaList>| flag.clone().map(|list| list.0);
        let owners = flags.owner_refs.or(core.owner_refs).unwrap_or(Owners::Node);
        let Sources { cpu, kernel, pci, usb, fake, local, custom } = sources;
        Ok(Self {
            rescan_interval: interval.map(|interval| interval.max(MIN_RESCAN_INTERVAL)),
            feature_sources: select(list(&flags.feature_sources).or(core.feature_sources), &mut warnings),
            label_sources: select(list(&flags.label_sources).or(label_sources), &mut warnings),
            label_filter: core.label_white_list.map(|pattern| pattern.0),
            no_publish: flags.no_publish.unwrap_or(core.no_publish),
            hidden_features: HiddenFeatures(list(&flags.no_publish_features).unwrap_or(core.no_publish_features)),
            owners: if flags.no_owner_refs.unwrap_or(core.no_owner_refs) { Owners::Nobody } else { owners },
            klog: core.klog,
            sources: Arc::new(SourceConfig { cpu, kernel, pci, usb, fake, local }),
            custom_rules: custom.into_iter().map(Rule::from).collect(),
            warnings,
        })
    }
}

/// Applies `all`, `name` and `-name` in order.
fn select(words: Option<Vec<String>>, warnings: &mut Vec<String>) -> Scope {
    let mut selected = Scope::new();
    for word in words.unwrap_or_else(|| vec!["all".to_owned()]) {
        let name = word.strip_prefix('-').unwrap_or(&word);
        match scope::sources().find(|source| *source == name) {
            _ if word == "all" => selected.extend(scope::sources().filter(|source| *source != "fake")),
            Some(source) if word == source => drop(selected.insert(source)),
            Some(source) => drop(selected.remove(source)),
            None => warnings.push(format!("the unknown source {word:?} is ignored")),
        }
    }
    selected
}

/// `noPublishFeatures`: whole names, or prefixes that end in `*`.
#[derive(Default)]
pub struct HiddenFeatures(pub Vec<String>);

impl HiddenFeatures {
    /// Whether the feature is left out.
    pub fn hides(&self, feature: &str) -> bool {
        let covers =
            |pattern: &String| pattern.strip_suffix('*').map_or(pattern == feature, |start| feature.starts_with(start));
        self.0.iter().any(covers)
    }

    /// Whether any of the source's features may be left out.
    pub fn hides_some_of(&self, source: &str) -> bool {
        let domain = format!("{source}.");
        self.hides(&domain) || self.0.iter().any(|pattern| pattern.starts_with(&domain))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(clap::Parser)]
    struct Args {
        #[command(flatten)]
        overrides: Overrides,
        #[command(flatten)]
        nfd: nodewise_runtime::nfd::NfdArgs,
    }

    fn resolve(text: &str, flags: &[&str]) -> Result<Settings, String> {
        let args: Args = nodewise_runtime::flags::try_parse_go_style(["worker"].iter().chain(flags)).unwrap();
        Settings::resolve(Path::new("a.conf"), text, args.nfd.options(), &args.overrides)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn sources_are_chosen_in_order() {
        let chosen =
            resolve("core: {featureSources: [-cpu, all, -usb, gpu], labelSources: [fake, pci, -pci]}", &[]).unwrap();
        assert_eq!(["cpu", "usb", "fake"].map(|name| chosen.feature_sources.contains(name)), [true, false, false]);
        assert_eq!(chosen.label_sources, Scope::from(["fake"]));
        assert_eq!(chosen.warnings, ["the unknown source \"gpu\" is ignored"]);
    }

    #[test]
    fn each_layer_wins_over_the_one_before() {
        let file = "core: {labelSources: [cpu], sources: [pci], noPublish: true}";
        let flags = ["-options", "core: {labelSources: [usb]}", "-label-sources", "local", "-no-publish=false"];
        for (count, source, no_publish) in [(0, "pci", true), (2, "usb", true), (5, "local", false)] {
            let settings = resolve(file, &flags[..count]).unwrap();
            assert_eq!((settings.label_sources, settings.no_publish), (Scope::from([source]), no_publish));
        }
    }

    #[test]
    fn the_interval_has_a_floor_and_can_be_off() {
        for (text, seconds) in [("", Some(60)), ("5ms", Some(1)), ("2m", Some(120)), ("0", None), ("-1s", None)] {
            let interval = resolve(&format!("core:\n  sleepInterval: {text}"), &[]).unwrap().rescan_interval;
            assert_eq!(interval, seconds.map(Duration::from_secs), "{text}");
        }
    }

    #[test]
    fn the_owner_is_the_node_or_nobody() {
        for (core, flags, owners) in [
            ("", &[][..], Owners::Node),
            ("ownerRefs: [ds, pod]", &[], Owners::Node),
            ("ownerRefs: []", &[], Owners::Nobody),
            ("ownerRefs: [node]", &["-owner-refs="], Owners::Nobody),
            ("noOwnerRefs: true", &["-owner-refs=node"], Owners::Nobody),
            ("noOwnerRefs: true", &["-no-owner-refs=false"], Owners::Node),
        ] {
            assert_eq!(resolve(&format!("core: {{{core}}}"), flags).unwrap().owners, owners, "{core} {flags:?}");
        }
        for names in ["[pod, pod]", "[job]"] {
            let error = resolve(&format!("core: {{ownerRefs: {names}}}"), &[]).err().unwrap();
            assert!(error.starts_with("a.conf: line 1: core.ownerRefs: expected any of"), "{error}");
        }
    }

    #[test]
    fn features_are_hidden_by_name_or_prefix() {
        let hidden = HiddenFeatures(["kernel.config", "pc*", "usb"].map(str::to_owned).into());
        let features = ["kernel.config", "kernel.configs", "pci.device", "usb.device"];
        assert_eq!(features.map(|name| hidden.hides(name)), [true, false, true, false]);
        assert_eq!(["kernel", "pci", "usb"].map(|name| hidden.hides_some_of(name)), [true, true, false]);
    }
}
