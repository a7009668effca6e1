//! How one item stands on a node, and who has asked for it.

use nodewise_rules::{Claim, Claimant, Fate, Item, Kind};
use nodewise_verdict::objects::ObjectName;
use serde::Serialize;

use super::candidates::{Candidate, candidates};
use super::situation::Situation;
use super::worker::built_in_source;
use crate::master::{claimant_title, kind_name, turned_off};
use crate::output::nearest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    /// It is there as it is asked for.
    Set,
    /// It is wanted, and the Node lacks it or has another value.
    Pending,
    HeldByFailingRule,
    HeldByBrake,
    /// It is ours and unwanted.
    Leaving,
    /// Someone else has set it.
    Foreign,
    Refused,
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Wins,
    Overridden,
    Refused,
}

#[derive(Serialize)]
pub struct Request {
    /// The object, and the rule or the part of the worker.
    pub source: String,
    pub value: Option<String>,
    pub outcome: Outcome,
    /// Why it is refused, where its value comes from, or how its rule fails.
    pub detail: Option<String>,
}

#[derive(Serialize)]
pub struct Finding {
    #[serde(skip)]
    pub item: Item,
    kind: &'static str,
    key: String,
    /// On the Node.
    pub value: Option<String>,
    pub state: State,
    pub summary: String,
    /// The last to ask comes first.
    pub requests: Vec<Request>,
    /// The rules that could give it and do not.
    pub candidates: Vec<Candidate>,
    /// A known key that is near to one that nothing knows.
    pub suggestion: Option<String>,
}

impl Finding {
    pub fn new(situation: &Situation, item: &Item) -> Self {
        let claims: Vec<_> = situation.account.claims.iter().rev().filter(|claim| claim.item == *item).collect();
        let winner = claims.iter().position(|claim| matches!(claim.fate, Fate::Granted(_)));
        let requests = claims.iter().enumerate().map(|(place, claim)| request(situation, claim, Some(place) == winner));
        let ignored = situation.ignored.iter().filter(|(key, ..)| item.kind == Kind::Label && *key == item.key);
        let ignored = ignored.map(|(_, object, reason)| Request {
            source: format!("NodeFeature {object}"),
            value: None,
            outcome: Outcome::Refused,
            detail: Some((*reason).to_owned()),
        });
        let requests: Vec<_> = requests.chain(ignored).collect();
        let candidates = if winner.is_some() { Vec::new() } else { candidates(situation, item) };

        let is_held =
            winner.and_then(|place| claims.get(place)).is_some_and(|claim| error_of(situation, claim).is_some());
        let state = state(situation, item, is_held, !requests.is_empty());
        let is_unknown = state == State::Missing && candidates.iter().all(|candidate| candidate.by_template);
        Self {
            item: item.clone(),
            kind: kind_name(item.kind),
            key: item.key.clone(),
            value: situation.present(item).map(str::to_owned),
            state,
            summary: summary(situation, item, state, candidates.is_empty()),
            requests,
            candidates,
            suggestion: is_unknown.then(|| suggestion(situation, &item.key)).flatten(),
        }
    }
}

fn error_of<'a>(situation: &'a Situation, claim: &Claim) -> Option<&'a str> {
    let Claimant::Outcome(position) = claim.by else { return None };
    situation.judgement.evaluation.outcomes.get(position)?.error.as_deref()
}

fn request(situation: &Situation, claim: &Claim, wins: bool) -> Request {
    let mut source = claimant_title(&claim.by, &situation.judgement.evaluation);
    if let Claimant::Source(namespace, name) = &claim.by
        && let Some(origins) = situation.workers.get(&ObjectName { namespace: namespace.clone(), name: name.clone() })
    {
        source = format!("{}, in {source}", origins.describe(situation.policy(), &claim.item.key));
    }
    let (value, outcome, detail) = match &claim.fate {
        Fate::Granted(value) => {
            let failure = error_of(situation, claim).map(|error| format!("the rule fails: {error}"));
            let reference = (*value != claim.written).then(|| format!("the value is that of {}", claim.written));
            (value, if wins { Outcome::Wins } else { Outcome::Overridden }, failure.or(reference))
        }
        Fate::Refused(reason) => (&claim.written, Outcome::Refused, Some(reason.to_string())),
        Fate::TurnedOff => (&claim.written, Outcome::Refused, Some(turned_off(claim.item.kind).to_owned())),
    };
    Request { source, value: Some(value.clone()), outcome, detail }
}

fn state(situation: &Situation, item: &Item, is_held: bool, is_asked_for: bool) -> State {
    let (Item { kind, key }, change) = (item, &situation.change);
    let (wanted, present) = (situation.wanted.get(*kind, key), situation.present(item));
    let is_ours = situation.owned.get(*kind, key).is_some();
    let is_edited = match kind {
        Kind::Label => change.labels.contains_key(key),
        Kind::Annotation => change.annotations.contains_key(key),
        Kind::Resource => change.capacity.contains_key(key),
        Kind::Taint => wanted != present,
    };
    match wanted {
        Some(_) if is_edited => State::Pending,
        Some(_) if !is_ours && !situation.policy().allow_overwrite && *kind != Kind::Taint => State::Foreign,
        Some(_) if is_held => State::HeldByFailingRule,
        Some(_) => State::Set,
        None if is_ours && *kind == Kind::Label && situation.brake.holds(key) => State::HeldByBrake,
        None if is_ours => State::Leaving,
        None if present.is_some() => State::Foreign,
        None if is_asked_for => State::Refused,
        None => State::Missing,
    }
}

fn summary(situation: &Situation, item: &Item, state: State, has_no_candidates: bool) -> String {
    const STUCK: &str = "If that does not happen, `kubectl nodewise doctor` tells why.";
    let settings = &situation.master.settings;
    let mut text = match state {
        State::Set => "The master has set it.".to_owned(),
        State::Pending | State::Leaving if settings.no_publish => {
            "The master would change it, but noPublish is on.".to_owned()
        }
        State::Pending => format!("The master has yet to write it. {STUCK}"),
        State::HeldByFailingRule => {
            "A rule fails, so what it gave before stays until it is mended or deleted.".to_owned()
        }
        State::HeldByBrake => format!(
            "Nothing gives it any more, but the brake holds it. To let it go: {}",
            situation.master.release_command(&item.key)
        ),
        State::Leaving if !settings.removal_delay.is_zero() => {
            format!("Nothing gives it any more. It goes after removalDelay, which is {:?}.", settings.removal_delay)
        }
        State::Leaving => format!("Nothing gives it any more, and the master is about to remove it. {STUCK}"),
        State::Foreign if situation.wanted.get(item.kind, &item.key).is_some() => {
            "Someone else has set it, and restrictions.allowOverwrite is off, so the master leaves it alone.".to_owned()
        }
        State::Foreign => "It is not the master's: someone else has set it, and the master leaves it alone.".to_owned(),
        State::Refused => "It is asked for, but refused.".to_owned(),
        State::Missing => match built_in_source(&item.key) {
            Some(source) if !situation.workers.is_empty() => format!(
                "The worker's source {source} names its labels so, and does not give this one. \
                 `kubectl nodewise features {}` shows what it found; worker.config decides which of that becomes labels.",
                situation.node.name
            ),
            _ if has_no_candidates => "No rule names it, and no NodeFeature of this node asks for it.".to_owned(),
            _ => "No rule that could give it does so here.".to_owned(),
        },
    };
    if situation.workers.is_empty() && matches!(state, State::Missing | State::Leaving | State::HeldByBrake) {
        text += " No worker's NodeFeature counts for this node.";
    }
    text
}

/// A key that is near, or has the same name under another prefix.
fn suggestion(situation: &Situation, key: &str) -> Option<String> {
    fn name(key: &str) -> &str {
        key.rsplit('/').next().unwrap_or(key)
    }
    let known = situation.known_items();
    let keys = || known.iter().map(|item| item.key.as_str());
    // The long prefix that most keys share would make any two of them seem near.
    let near = nearest(name(key), keys().map(name))?;
    keys().filter(|other| name(other) == near).min_by_key(|other| strsim::osa_distance(other, key)).map(str::to_owned)
}
