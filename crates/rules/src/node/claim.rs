//! Who asked for what, and what came of it.

use super::{Item, Refusal};

/// One request for one item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// What is asked for.
    pub item: Item,
    /// Its value as it was written, which may be an `@` reference.
    pub written: String,
    /// Who asks.
    pub by: Claimant,
    /// What came of it.
    pub fate: Fate,
}

/// Who asks for an item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claimant {
    /// A NodeFeature, by its namespace and name.
    Source(String, String),
    /// A rule, by its position among the evaluation's outcomes.
    Outcome(usize),
}

/// What came of a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It has this value, unless a later claim is granted too.
    Granted(String),
    /// It is left out.
    Refused(Refusal),
    /// The policy gives nothing of its kind.
    TurnedOff,
}

/// Is told of each claim as it is weighed. It takes closures, so that nothing is made for one that keeps no record.
pub(super) trait Witness {
    fn turn_to(&mut self, _claimant: impl FnOnce() -> Claimant) {}
    fn note(&mut self, _written: &str, _claim: impl FnOnce() -> (Item, Fate)) {}
}

pub(super) struct Unrecorded;

impl Witness for Unrecorded {}

#[derive(Default)]
pub(super) struct Record {
    claimant: Option<Claimant>,
    pub claims: Vec<Claim>,
}

impl Witness for Record {
    fn turn_to(&mut self, claimant: impl FnOnce() -> Claimant) {
        self.claimant = Some(claimant());
    }

    fn note(&mut self, written: &str, claim: impl FnOnce() -> (Item, Fate)) {
        let (item, fate) = claim();
        self.claims.extend(self.claimant.clone().map(|by| Claim { item, written: written.to_owned(), by, fate }));
    }
}
