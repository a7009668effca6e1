//! Keeps labels across a restart when what made them fails from the start.
//!
//! Most labels follow from the published features, which stand in for a source or a feature file that fails. That
//! leaves those of a custom rule or file that is broken, and those of a failing source whose features are not
//! published. [`Origins`] says whose they are. Without it, a label stays while anything fails that may have made it.

use std::collections::{BTreeMap, BTreeSet};

use nodewise_api_nfd::names::{FEATURE_PREFIX, MATCHED_FEATURE};
use nodewise_api_nfd::{AttributeSet, Features, NodeFeatureSpec, StringMap};
use nodewise_description::custom::{CustomRules, Doubts, RuleKeys};
use nodewise_description::labels::{built_in_source_of, is_wanted};
use nodewise_description::scope::{self, CUSTOM, LOCAL};
use nodewise_description::settings::Settings;
use nodewise_discovery::{FeatureFiles, LOCAL_FEATURE, LOCAL_LABEL, UNKNOWN_FILE};

use super::origins::Origins;

const KERNEL: &str = "kernel";
const KERNEL_VERSION: &str = "kernel.version";

/// What is known now.
pub(super) struct Present<'a> {
    pub(super) settings: &'a Settings,
    pub(super) features: &'a Features,
    pub(super) files: &'a FeatureFiles,
    pub(super) rules: &'a CustomRules,
    pub(super) problems: &'a BTreeMap<&'static str, Vec<String>>,
}

/// The published labels that nothing has accounted for since the start. Each part only shrinks.
#[derive(Default)]
pub(super) struct Inheritance {
    values: StringMap,
    of_rules: RuleKeys,
    of_sources: BTreeSet<String>,
    of_unknown: BTreeSet<String>,
    kernel: Option<String>,
}

/// Fills in the unpublished features that the published labels tell.
pub(super) fn restore_features(spec: &mut NodeFeatureSpec, origins: Option<&Origins>) {
    let of_files = origins.into_iter().flat_map(|origins| origins.files.values().flatten());
    let of_files = of_files.filter_map(|key| Some((key.clone(), spec.labels.get(key)?.clone()))).collect();
    let prefix = format!("{FEATURE_PREFIX}/kernel-version.");
    let version =
        spec.labels.iter().filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?.into(), value.clone())));
    for (name, elements) in [(LOCAL_LABEL, of_files), (KERNEL_VERSION, version.collect::<StringMap>())] {
        if !elements.is_empty() {
            spec.features.attributes.entry(name.to_owned()).or_insert(AttributeSet { elements });
        }
    }
}

impl Inheritance {
    /// `explained` is what today's config and rules make of the published features.
    pub(super) fn new(published: &NodeFeatureSpec, origins: Option<Origins>, explained: &StringMap) -> Self {
        let mut rest: BTreeSet<_> =
            published.labels.keys().filter(|key| !explained.contains_key(*key)).cloned().collect();
        let Origins { files, rules, unknown } =
            origins.unwrap_or_else(|| Origins { unknown: rest.clone(), ..Origins::default() });
        for key in files.values().chain(rules.values().flat_map(BTreeMap::values)).flatten().chain(&unknown) {
            rest.remove(key);
        }
        let kernel = published.features.attribute(KERNEL_VERSION, "full").map(str::to_owned);
        Self { values: published.labels.clone(), of_rules: rules, of_sources: rest, of_unknown: unknown, kernel }
    }

    /// Adds to `labels` those of what has not worked yet, and says how many that changes.
    pub(super) fn add_to(&mut self, labels: &mut StringMap, present: &Present<'_>) -> usize {
        if self.values.is_empty() {
            return 0;
        }
        self.shrink(labels, present);
        let mut kept: BTreeSet<_> = self.of_sources.iter().chain(&self.of_unknown).collect();
        let (given, of_files) = (present.rules.keys(), present.features.attributes.get(LOCAL_LABEL));
        for (place, rules) in &self.of_rules {
            let later = given.iter().filter(|(other, _)| *other > place).flat_map(|(_, rules)| rules.values());
            let is_overridden = |key: &String| {
                of_files.is_some_and(|set| set.elements.contains_key(key)) || later.clone().any(|it| it.contains(key))
            };
            kept.extend(rules.values().flatten().filter(|key| !labels.contains_key(*key) || !is_overridden(key)));
        }
        self.values.retain(|key, _| kept.contains(key) && is_wanted(present.settings, key));
        let mut count = 0;
        for (key, value) in &self.values {
            count += usize::from(labels.insert(key.clone(), value.clone()).as_ref() != Some(value));
        }
        count
    }

    fn shrink(&mut self, labels: &StringMap, present: &Present<'_>) {
        let is_same_kernel = self.kernel.as_deref() == present.features.attribute(KERNEL_VERSION, "full");
        let doubts = self.doubted_rules(present, is_same_kernel);
        self.of_rules.retain(|place, rules| {
            rules.retain(|rule, _| doubts.cover(place, rule));
            !rules.is_empty()
        });
        let may_be_of_file = present.settings.label_sources.contains(LOCAL)
            && present.is_unknown(LOCAL_LABEL, is_same_kernel)
            && present.files.unread().contains_key(UNKNOWN_FILE);
        let may_be_of_source = |key: &str| present.may_be_of_failing_source(key, is_same_kernel);
        self.of_sources.retain(|key| !labels.contains_key(key) && may_be_of_source(key));
        self.of_unknown.retain(|key| {
            !labels.contains_key(key) && (may_be_of_source(key) || may_be_of_file || doubts.may_explain(key))
        });
    }

    /// A rule that gave something before, and is in doubt, leaves in doubt those that refer back.
    fn doubted_rules(&self, present: &Present<'_>, is_same_kernel: bool) -> Doubts {
        if !present.settings.label_sources.contains(CUSTOM) {
            return Doubts::default();
        }
        let is_unknown = |feature: &str| present.is_unknown(feature, is_same_kernel);
        let direct = present.rules.doubts(is_unknown);
        if self.of_rules.iter().any(|(place, rules)| rules.keys().any(|rule| direct.cover(place, rule))) {
            return present.rules.doubts(|feature| feature == MATCHED_FEATURE || is_unknown(feature));
        }
        direct
    }

    /// The origins of what is published, with those of what is inherited. It names no key that is not published.
    pub(super) fn origins(&self, labels: &StringMap, present: &Present<'_>) -> Origins {
        let Present { settings, features, .. } = present;
        let mut rules = if settings.label_sources.contains(CUSTOM) { present.rules.keys() } else { RuleKeys::new() };
        let is_own = |key: &String| labels.contains_key(key) && !self.values.contains_key(key);
        rules.values_mut().flat_map(BTreeMap::values_mut).for_each(|keys| keys.retain(is_own));
        for (place, inherited) in self.of_rules.iter().filter(|_| !self.values.is_empty()) {
            for (rule, keys) in inherited {
                let keys = keys.iter().filter(|key| self.values.contains_key(*key)).cloned();
                rules.entry(place.clone()).or_default().entry(rule.clone()).or_default().extend(keys);
            }
        }
        let unknown: BTreeSet<_> =
            self.of_unknown.iter().filter(|key| self.values.contains_key(*key)).cloned().collect();
        let is_in = |name, key: &str| !settings.hidden_features.hides(name) && features.attribute(name, key).is_some();
        let mut files = present.files.keys().clone();
        files.retain(|name, keys| {
            keys.retain(|key| labels.contains_key(key) || is_in(LOCAL_FEATURE, key) || is_in(LOCAL_LABEL, key));
            name != UNKNOWN_FILE || !keys.is_empty() || !unknown.is_empty()
        });
        Origins { files, rules, unknown }
    }
}

impl Present<'_> {
    /// Whether the feature may lack something that it had before the start.
    fn is_unknown(&self, feature: &str, is_same_kernel: bool) -> bool {
        let is_missing = !self.features.attributes.contains_key(feature) && !self.features.flags.contains_key(feature);
        self.settings.hidden_features.hides(feature)
            && match scope::source_of(feature) {
                LOCAL => !self.files.unread().is_empty(),
                // Many kernels have no config, and so the source fails for ever.
                KERNEL => self.problems.contains_key(KERNEL) && is_same_kernel && is_missing,
                source => self.problems.contains_key(source),
            }
    }

    fn may_be_of_failing_source(&self, key: &str, is_same_kernel: bool) -> bool {
        match built_in_source_of(key).filter(|(source, _)| self.settings.label_sources.contains(source)) {
            Some((KERNEL, name)) => name
                .split_once('.')
                .is_some_and(|(feature, _)| self.is_unknown(&format!("{KERNEL}.{feature}"), is_same_kernel)),
            Some((source, _)) => {
                self.problems.contains_key(source) && self.settings.hidden_features.hides_some_of(source)
            }
            None => false,
        }
    }
}
