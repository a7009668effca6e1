//! Which rule gives which labels, and which rules cannot tell now what they give.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{BUILT_IN, CustomRules, IN_CONFIG, SEPARATOR, object_name};

/// Keys of labels, by the place of their rule and then by its name. Places sort in the order in which they run.
pub type RuleKeys = BTreeMap<String, BTreeMap<String, BTreeSet<String>>>;

const BUILT_IN_PLACE: &str = "built-in";
const BUILT_IN_LABEL_PREFIX: &str = "rdma.";

/// Places, each with the name of a rule, or `None` for all that is there or below.
#[derive(Default)]
pub struct Doubts(BTreeSet<(String, Option<String>)>);

impl Doubts {
    /// Whether the rule in that place is in doubt.
    pub fn cover(&self, place: &str, rule: &str) -> bool {
        let covers = |(doubted, name): &(String, Option<String>)| {
            Path::new(place).starts_with(doubted) && name.as_ref().is_none_or(|name| name == rule)
        };
        self.0.iter().any(covers)
    }

    /// Whether one of the rules may have made a label of which nothing else is known.
    pub fn may_explain(&self, key: &str) -> bool {
        self.0.iter().any(|(place, _)| place != BUILT_IN_PLACE || key.starts_with(BUILT_IN_LABEL_PREFIX))
    }
}

/// These names are published, and do not depend on where the host's root is.
pub(super) fn place_of(object: &str) -> String {
    match object {
        BUILT_IN => BUILT_IN_PLACE.to_owned(),
        IN_CONFIG => "config".to_owned(),
        _ => object.split(SEPARATOR).skip_while(|name| *name != "custom.d").collect::<Vec<_>>().join("/"),
    }
}

impl CustomRules {
    /// A key belongs to the last rule that gave it. A rule that gave only vars is there with no keys.
    pub fn keys(&self) -> RuleKeys {
        let (mut keys, mut taken) = (RuleKeys::new(), BTreeSet::new());
        let outcomes = self.evaluation.iter().flat_map(|evaluation| &evaluation.outcomes);
        for outcome in outcomes.rev().filter(|outcome| !outcome.output.is_empty()) {
            let own = keys.entry(place_of(&outcome.object)).or_default().entry(outcome.rule.to_string()).or_default();
            own.extend(outcome.output.labels.keys().filter(|key| taken.insert(*key)).cloned());
        }
        keys
    }

    /// The files that have never been good, the rules that fail, and those that read a feature which `is_unknown`.
    pub fn doubts(&self, is_unknown: impl Fn(&str) -> bool) -> Doubts {
        let unread = self.files.iter().filter(|(_, file)| file.last_good.is_none());
        let mut doubts: BTreeSet<_> = unread.map(|(path, _)| (place_of(&object_name(path)), None)).collect();
        let outcomes = self.evaluation.iter().flat_map(|evaluation| &evaluation.outcomes);
        let failed = outcomes.filter(|outcome| outcome.error.is_some());
        doubts.extend(failed.map(|outcome| (place_of(&outcome.object), Some(outcome.rule.to_string()))));
        for compiled in self.compiled() {
            let blind = compiled.reads.iter().filter(|(_, feature)| is_unknown(feature));
            doubts.extend(blind.map(|(rule, _)| (compiled.place.clone(), Some(rule.clone()))));
        }
        Doubts(doubts)
    }
}
