//! What the worker says about a machine. The worker follows changes with these parts, and [`describe`] reads all once.

pub mod custom;
pub mod labels;
pub mod scope;
pub mod settings;

use std::collections::BTreeSet;
use std::time::SystemTime;

use nodewise_api_nfd::{Features, NodeFeatureSpec};
use nodewise_discovery::{Host, Scan, scan};

use crate::custom::{CustomRules, read_directory};
use crate::settings::Settings;

/// What a worker that starts with these settings publishes, and a sentence for each thing that fails.
pub fn describe(host: &Host, settings: &Settings) -> (NodeFeatureSpec, Vec<String>) {
    let sources: Vec<_> = settings.feature_sources.iter().copied().collect();
    let Scan { mut features, mut problems, .. } =
        scan(host, &settings.sources, &sources, &Features::default(), SystemTime::now());
    let mut rules = CustomRules::new(&settings.custom_rules);
    if settings.label_sources.contains(scope::CUSTOM) {
        rules.update_files(read_directory(&host.custom_rules_directory()), &BTreeSet::new());
    }
    let derived = labels::derive(settings, &mut rules, &features);
    problems.extend(rules.problems().into_iter().chain(derived.refusals));
    let is_shown = |feature: &str| !settings.hidden_features.hides(feature);
    features.flags.retain(|feature, _| is_shown(feature));
    features.attributes.retain(|feature, _| is_shown(feature));
    features.instances.retain(|feature, _| is_shown(feature));
    (NodeFeatureSpec { features, labels: derived.labels, ..NodeFeatureSpec::default() }, problems)
}
