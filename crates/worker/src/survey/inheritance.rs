//! Keeps labels across a restart when what made them fails from the start.
//!
//! Most labels follow from the published features, which stand in for a source that fails. That leaves those of a
//! custom rule or file that is broken, and those of a failing source whose features are not published.

use nodewise_api_nfd::StringMap;

use super::labels::{built_in_source_of, is_wanted};
use crate::config::Settings;
use crate::custom::CustomRules;
use crate::scope::{self, CUSTOM, LOCAL, Scope};

#[derive(Default)]
pub(super) struct Inheritance {
    /// Published labels that nothing has accounted for since the start. It only shrinks.
    labels: StringMap,
    /// The sources that have failed at every reading since the start.
    failing: Scope,
}

impl Inheritance {
    /// `explained` is what today's config and rules make of the published features.
    pub(super) fn new(mut published: StringMap, explained: &StringMap) -> Self {
        published.retain(|key, _| !explained.contains_key(key));
        Self { labels: published, failing: scope::sources().collect() }
    }

    /// Adds to `labels` what a source that has not worked yet may have made, and says how many those are.
    pub(super) fn add_to(
        &mut self,
        labels: &mut StringMap,
        failing: &Scope,
        settings: &Settings,
        rules: &CustomRules,
    ) -> usize {
        self.failing.retain(|source| failing.contains(source));
        let is_unknown = |source: &str| {
            self.failing.contains(source) && (source == CUSTOM || settings.hidden_features.hides_some_of(source))
        };
        let gives_labels = |source: &str| settings.label_sources.contains(source);
        let may_be_from = |source: &str| gives_labels(source) && is_unknown(source);
        let is_feature_unknown = |feature: &String| {
            settings.hidden_features.hides(feature) && self.failing.contains(scope::source_of(feature))
        };
        let may_be_from_rule = |key: &str| {
            may_be_from(CUSTOM) || (gives_labels(CUSTOM) && rules.features_behind(key).iter().any(is_feature_unknown))
        };
        self.labels.retain(|key, _| {
            !labels.contains_key(key)
                && is_wanted(settings, key)
                && built_in_source_of(key).map_or_else(|| may_be_from(LOCAL) || may_be_from_rule(key), may_be_from)
        });
        labels.extend(self.labels.clone());
        self.labels.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::args::Overrides;

    const GPU: &str = "feature.node.kubernetes.io/pci-10de.present";
    const USB_RULE: &str = "sources: {custom: [{matchFeatures: [{feature: usb.device}]}]}";

    fn map(keys: &[&str]) -> StringMap {
        keys.iter().map(|key| ((*key).to_owned(), "true".to_owned())).collect()
    }

    /// The labels after the last of these rounds of derived labels and failing sources.
    fn after(core: &str, rounds: &[(&[&str], &[&'static str])]) -> Vec<String> {
        let settings =
            Settings::resolve("a".as_ref(), &format!("core: {{{core}}}\n{USB_RULE}"), None, &Overrides::default())
                .unwrap();
        let rules = CustomRules::new(&settings.custom_rules);
        let mut inheritance = Inheritance::new(map(&[GPU, "mine", "explained"]), &map(&["explained"]));
        let mut labels = StringMap::new();
        for (derived, failing) in rounds {
            labels = map(derived);
            inheritance.add_to(&mut labels, &failing.iter().copied().collect(), &settings, &rules);
        }
        labels.into_keys().collect()
    }

    #[test]
    fn only_what_a_failing_source_may_have_made_is_kept() {
        assert_eq!(after("", &[(&[], &["custom"])]), ["mine"]);
        assert_eq!(after("noPublishFeatures: [pci.*]", &[(&[], &["pci"])]), [GPU]);
        assert_eq!(after("noPublishFeatures: [usb.*]", &[(&[], &["usb"])]), ["mine"]);
        assert!(after("noPublishFeatures: [pci.*], labelSources: [usb]", &[(&[], &["pci", "custom"])]).is_empty());
        assert!(after("noPublishFeatures: [pci.*]", &[(&[], &["usb"])]).is_empty());
        assert!(after("", &[(&[], &["pci"])]).is_empty());
        assert!(after("labelWhiteList: ^other", &[(&[], &["custom"])]).is_empty());
    }

    #[test]
    fn a_label_that_was_accounted_for_does_not_come_back() {
        assert!(after("", &[(&[], &["custom"]), (&[], &[]), (&[], &["custom"])]).is_empty());
        assert!(after("", &[(&["mine"], &["custom"]), (&[], &["custom"])]).is_empty());
    }
}
