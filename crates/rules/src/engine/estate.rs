//! What an object gave earlier, for its failing rules to claim. Thousands may fail, so none looks through it all.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::layout::Succession;
use super::{CompiledRule, Error, Evaluation, Outcome, Place, RuleObject};

pub(super) struct Estate<'a> {
    object: &'a RuleObject,
    bequests: Vec<Bequest<'a>>,
    opener: Option<(&'a Place, Succession)>,
}

/// The unclaimed outcomes of one version of the object.
struct Bequest<'a> {
    succession: Succession,
    /// By the rule that they go to, if that is clear. Each has its position, to keep their order.
    by_heir: BTreeMap<Option<usize>, Vec<(usize, &'a Outcome)>>,
}

impl<'a> Estate<'a> {
    pub fn new(object: &'a RuleObject, earlier: Option<&'a Evaluation>) -> Self {
        let outcomes = earlier.into_iter().flat_map(|earlier| &earlier.outcomes);
        let own = outcomes.filter(|outcome| outcome.object == object.name && !outcome.output.is_empty());
        let own: Vec<_> = own.enumerate().collect();
        let versions = own.chunk_by(|(_, one), (_, other)| Arc::ptr_eq(&one.place.layout, &other.place.layout));
        let bequests = versions.filter_map(|outcomes| {
            let succession = object.layout.succeed(&outcomes.first()?.1.place.layout);
            let mut by_heir: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for &(position, outcome) in outcomes {
                by_heir.entry(succession.heir(outcome.place.index)).or_default().push((position, outcome));
            }
            Some(Bequest { succession, by_heir })
        });
        let opener = earlier.and_then(|earlier| earlier.opener.as_ref()).filter(|(name, _)| *name == object.name);
        let opener = opener.map(|(_, place)| (place, object.layout.succeed(&place.layout)));
        Self { object, bequests: bequests.collect(), opener }
    }

    /// Where something from an earlier place stands once this rule has it.
    fn new_place(&self, rule: &CompiledRule, index: usize, from: &Place) -> Place {
        // A malformed object says nothing of its rules, so the old places are kept for its next version.
        if rule.is_malformed() { from.clone() } else { self.object.place(index) }
    }

    pub fn hold(&mut self, rule: &CompiledRule, index: usize, error: Error, outcomes: &mut Vec<Outcome>) {
        let mut claimed = Vec::new();
        for Bequest { succession, by_heir } in &mut self.bequests {
            claimed.extend(by_heir.remove(&Some(index)).into_iter().flatten());
            if succession.is_edited(index) {
                claimed.extend(by_heir.remove(&None).into_iter().flatten());
            }
        }
        claimed.sort_by_key(|(position, _)| *position);
        let mut error = Some(error);
        for (_, earlier) in claimed {
            let place = self.new_place(rule, index, &earlier.place);
            outcomes.push(Outcome { rule: rule.name.clone(), error: error.take(), place, ..earlier.clone() });
        }
        if error.is_some() {
            outcomes.push(Outcome { error, ..self.object.outcome(rule, self.object.place(index), Arc::default()) });
        }
    }

    pub fn claim_opener(&self, rule: &CompiledRule, index: usize) -> Option<Place> {
        let (from, succession) = self.opener.as_ref()?;
        let is_heir = succession.heir(from.index).map_or_else(|| succession.is_edited(index), |heir| heir == index);
        is_heir.then(|| self.new_place(rule, index, from))
    }
}
