//! Runs the rules, once for all nodes that are alike in the features which the rules name.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use nodewise_rules::{Evaluation, Group, Membership, RuleSet};
use prometheus::Histogram;

use crate::store::{ByAddress, Catalog, FeatureCache, Merged, NotKept, Object, Part, Pool};

const MAX_REMEMBERED: usize = 256;

#[derive(Clone, Debug)]
pub struct Judgement {
    pub evaluation: Rc<Evaluation>,
    /// In the order of the groups' names.
    pub groups: Rc<[Membership]>,
}

#[derive(Default)]
pub struct Judge {
    pub rules: RuleSet,
    groups: Vec<Rc<Group>>,
    features: BTreeSet<String>,
    /// What a node had before matters only where a rule fails.
    remembered: HashMap<(Vec<Part>, Option<ByAddress<Evaluation>>), Judgement>,
    evaluations: Pool<Evaluation>,
    pub cache: FeatureCache,
}

impl Judge {
    /// Takes the present rules, and gives the features that they name.
    pub fn load(&mut self, catalog: &Catalog) -> BTreeSet<String> {
        self.rules = RuleSet::new(catalog.rules.values().map(|entry| Arc::clone(&entry.compiled)));
        self.groups = catalog.groups.values().map(|entry| Rc::clone(&entry.compiled)).collect();
        let of_groups = self.groups.iter().flat_map(|group| group.features());
        self.features = self.rules.features().iter().chain(of_groups).cloned().collect();
        self.remembered.clear();
        self.features.clone()
    }

    pub fn judge(
        &mut self,
        objects: &[&Object],
        earlier: Option<&Rc<Evaluation>>,
        duration: &Histogram,
    ) -> Result<Judgement, NotKept> {
        let parts = Merged::parts(objects, &self.features)?;
        let judgement = self.remember(parts.clone(), None, duration);
        Ok(match earlier {
            Some(earlier) if judgement.evaluation.has_failures() => self.remember(parts, Some(earlier), duration),
            _ => judgement,
        })
    }

    fn remember(&mut self, parts: Vec<Part>, earlier: Option<&Rc<Evaluation>>, duration: &Histogram) -> Judgement {
        let key = (parts, earlier.cloned().map(ByAddress));
        if let Some(judgement) = self.remembered.get(&key) {
            return judgement.clone();
        }
        let _timer = duration.start_timer();
        let features = Merged::new(&key.0, &mut self.cache);
        let groups = self.groups.iter().map(|group| group.evaluate(&features)).collect();
        let evaluation = self.rules.evaluate(&features, earlier.map(Rc::as_ref));
        let judgement = Judgement { evaluation: self.share(&evaluation), groups };
        if self.remembered.len() >= MAX_REMEMBERED {
            self.remembered.clear();
        }
        self.remembered.insert(key, judgement.clone());
        judgement
    }

    pub fn merge(&mut self, objects: &[&Object]) -> Result<Merged, NotKept> {
        Ok(Merged::new(&Merged::parts(objects, &self.features)?, &mut self.cache))
    }

    pub fn share(&mut self, evaluation: &Evaluation) -> Rc<Evaluation> {
        self.evaluations.share_with(evaluation, |evaluation| Rc::new(evaluation.clone()))
    }

    pub fn sweep(&mut self) {
        self.remembered.clear();
        self.cache = FeatureCache::default();
        self.evaluations.sweep();
    }
}
