//! Runs the rules, once for all nodes that are alike in the features which the rules name.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use nodewise_api_nfd::NodeFeatureRuleStatus;
use nodewise_rules::{Claim, Evaluation, Group, Membership, NodeState, RuleSet, Trace, Wanted};

use crate::Settings;
use crate::inputs::with_inputs;
use crate::store::{ByAddress, FeatureCache, Merged, NotKept, Object, Part, Pool};

const MAX_REMEMBERED: usize = 256;

/// All that bears on one node.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    /// The master's.
    pub settings: &'a Settings,
    /// Its NodeFeatures, from [`Sources::accepted`](crate::store::Sources::accepted).
    pub objects: &'a [&'a Object],
    /// Our part of it.
    pub on_node: &'a NodeState,
    /// What the rules gave it last, unless it is met for the first time.
    pub earlier: Option<&'a Rc<Evaluation>>,
    /// Whether it then had something that it should not.
    pub had_excess: bool,
    /// The status of a NodeFeatureRule.
    pub status_of: &'a dyn Fn(&str) -> Option<&'a NodeFeatureRuleStatus>,
}

/// The reasons for a judgement.
pub struct Account {
    /// All that was asked for, in the order of merging.
    pub claims: Vec<Claim>,
    /// How each rule fared.
    pub traces: Vec<Trace>,
}

/// What the rules made of one node.
#[derive(Clone, Debug)]
pub struct Judgement {
    /// Of the NodeFeatureRules.
    pub evaluation: Rc<Evaluation>,
    /// In the order of the groups' names.
    pub groups: Rc<[Membership]>,
}

/// The rules, and what they have lately made of each kind of node.
#[derive(Default)]
pub struct Judge {
    rules: RuleSet,
    groups: Vec<Rc<Group>>,
    features: BTreeSet<String>,
    /// What a node had before matters only where a rule fails.
    remembered: HashMap<(Vec<Part>, Option<ByAddress<Evaluation>>), Judgement>,
    evaluations: Pool<Evaluation>,
    cache: FeatureCache,
}

impl Judge {
    /// Takes the present rules, and gives the features that they name.
    pub fn load(&mut self, rules: RuleSet, groups: Vec<Rc<Group>>) -> BTreeSet<String> {
        (self.rules, self.groups) = (rules, groups);
        let of_groups = self.groups.iter().flat_map(|group| group.features());
        self.features = self.rules.features().iter().chain(of_groups).cloned().collect();
        self.remembered.clear();
        self.features.clone()
    }

    /// What a node should have. What `start_timer` gives is dropped when the rules have run, if they have to.
    pub fn want<T>(&mut self, case: Case<'_>, start_timer: &impl Fn() -> T) -> Result<(Judgement, Wanted), NotKept> {
        let Case { settings, objects, on_node, earlier, had_excess, status_of } = case;
        let policy = &settings.policy;
        let mut judgement = self.judge(objects, earlier, start_timer)?;
        // What we remember may not account for all that the node has. A rule that starts to fail may have given the rest.
        let must_recover = (earlier.is_none() || had_excess)
            && judgement
                .evaluation
                .failing()
                .any(|rule| earlier.is_none_or(|earlier| earlier.failing().all(|other| other != rule)));
        let features = must_recover.then(|| self.merge(objects)).transpose()?;
        let recorded =
            |name: &str| status_of(name).filter(|status| status.instance == policy.instance)?.outputs.as_ref();
        let (wanted, recovered) = with_inputs(settings, objects, &mut self.cache, |inputs| {
            let recovered = features.map(|features| self.rules.recover(&features, policy, inputs, on_node, &recorded));
            (policy.wanted(inputs, recovered.as_ref().unwrap_or(&judgement.evaluation)), recovered)
        })?;
        if let Some(recovered) = recovered {
            judgement.evaluation = self.share(&recovered);
        }
        Ok((judgement, wanted))
    }

    /// Goes over a judgement from [`want`](Self::want) again, and notes each step.
    pub fn account(
        &mut self,
        settings: &Settings,
        objects: &[&Object],
        judgement: &Judgement,
    ) -> Result<Account, NotKept> {
        let features = self.merge(objects)?;
        let claims = self.claims(settings, objects, judgement)?;
        Ok(Account { claims, traces: self.rules.trace(&features, Some(&judgement.evaluation)) })
    }

    /// The part of the [`account`](Self::account) for which no rule runs again.
    pub fn claims(
        &mut self,
        settings: &Settings,
        objects: &[&Object],
        judgement: &Judgement,
    ) -> Result<Vec<Claim>, NotKept> {
        with_inputs(settings, objects, &mut self.cache, |inputs| settings.policy.claims(inputs, &judgement.evaluation))
    }

    fn judge<T>(
        &mut self,
        objects: &[&Object],
        earlier: Option<&Rc<Evaluation>>,
        start_timer: &impl Fn() -> T,
    ) -> Result<Judgement, NotKept> {
        let parts = Merged::parts(objects, &self.features)?;
        let judgement = self.remember(parts.clone(), None, start_timer);
        Ok(match earlier {
            Some(earlier) if judgement.evaluation.has_failures() => self.remember(parts, Some(earlier), start_timer),
            _ => judgement,
        })
    }

    fn remember<T>(
        &mut self,
        parts: Vec<Part>,
        earlier: Option<&Rc<Evaluation>>,
        start_timer: &impl Fn() -> T,
    ) -> Judgement {
        let key = (parts, earlier.cloned().map(ByAddress));
        if let Some(judgement) = self.remembered.get(&key) {
            return judgement.clone();
        }
        let _timer = start_timer();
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

    fn merge(&mut self, objects: &[&Object]) -> Result<Merged, NotKept> {
        Ok(Merged::new(&Merged::parts(objects, &self.features)?, &mut self.cache))
    }

    fn share(&mut self, evaluation: &Evaluation) -> Rc<Evaluation> {
        self.evaluations.share_with(evaluation, |evaluation| Rc::new(evaluation.clone()))
    }

    /// Gives back the memory of values that nothing uses any more.
    pub fn sweep(&mut self) {
        self.remembered.clear();
        self.cache = FeatureCache::default();
        self.evaluations.sweep();
    }
}
