//! Conditions on versions, such as `>= 1.2, < 2 || ^3.1`.

use crate::Version;
use crate::error::{Outcome, fault};
use crate::version::{cut, is_identifiers};

const MAX_BYTES: usize = 512;
const MAX_ALTERNATIVES: usize = 32;
const SPACE: [char; 5] = [' ', '\t', '\n', '\x0c', '\r'];

#[derive(Clone, Copy, PartialEq)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

/// No spelling comes after one that starts it.
const OPERATORS: [(&str, Operator); 11] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("=", Operator::Equal),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

struct Comparison {
    operator: Operator,
    /// With zeros for wildcards and missing numbers.
    bound: Version,
    /// How many numbers come before the first wildcard.
    given: usize,
}

/// Whether `version` meets all the comparisons of one of the alternatives in `constraint`.
pub(crate) fn admits(constraint: &str, version: &Version) -> Outcome<bool> {
    if constraint.len() > MAX_BYTES || constraint.split("||").count() > MAX_ALTERNATIVES {
        return Err(fault!("a constraint may have {MAX_BYTES} bytes and {MAX_ALTERNATIVES} alternatives"));
    }
    let mut admitted = false;
    for alternative in constraint.split("||") {
        let all = comparisons(alternative).ok_or_else(|| fault!("invalid constraint {alternative:?}"))?;
        // A pre-release is considered only where the constraint names one.
        let considered = version.prerelease().is_empty() || all.iter().any(|one| !one.bound.prerelease().is_empty());
        admitted |= considered && all.iter().all(|one| one.holds(version));
    }
    Ok(admitted)
}

fn comparisons(text: &str) -> Option<Vec<Comparison>> {
    let mut all = Vec::new();
    for part in text.split(',') {
        let mut rest = part.trim_start_matches(SPACE);
        let mut range_allowed = true;
        loop {
            let spelt = OPERATORS.iter().find_map(|(mark, operator)| Some((*operator, rest.strip_prefix(mark)?)));
            let (operator, after) = spelt.unwrap_or((Operator::Equal, rest));
            let (bound, after) = word(after);
            rest = after;
            range_allowed &= spelt.is_none() && word(rest).0 == "-";
            if range_allowed {
                let (upper, after) = word(word(rest).1);
                all.extend([Comparison::new(Operator::AtLeast, bound)?, Comparison::new(Operator::AtMost, upper)?]);
                rest = after;
            } else {
                all.push(Comparison::new(operator, bound)?);
            }
            if rest.is_empty() {
                break;
            }
        }
    }
    Some(all)
}

/// The next word and what follows it, without the space around the word.
fn word(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches(SPACE);
    let (word, rest) = text.split_once(SPACE).unwrap_or((text, ""));
    (word, rest.trim_start_matches(SPACE))
}

impl Comparison {
    fn new(operator: Operator, text: &str) -> Option<Self> {
        let (rest, metadata) = cut(text.strip_prefix('v').unwrap_or(text), '+');
        let (numbers, prerelease) = cut(rest, '-');
        let mut parts: Vec<_> = numbers.split('.').collect();
        let well_formed = |part: &&str| !part.is_empty() && part.chars().all(|c| "0123456789xX*|".contains(c));
        if parts.len() > 3 || !parts.iter().all(well_formed) || !metadata.is_none_or(is_identifiers) {
            return None;
        }
        let given = parts.iter().take_while(|part| !matches!(**part, "x" | "X" | "*")).count();
        parts.truncate(given);
        parts.resize(3, "0");
        let suffix = prerelease.map_or(String::new(), |prerelease| format!("-{prerelease}"));
        Some(Self { operator, bound: Version::parse(&(parts.join(".") + &suffix)).ok()?, given })
    }

    fn holds(&self, version: &Version) -> bool {
        let (numbers, bound) = (version.numbers(), self.bound.numbers());
        let leading = |count: usize| numbers.iter().take(count).cmp(bound.iter().take(count));
        let order = version.precedence(&self.bound);
        match (self.operator, self.given) {
            (Operator::Equal, 3) => order.is_eq(),
            (Operator::NotEqual, 1) => leading(1).is_ne(),
            (Operator::NotEqual, 2) => leading(2).is_ne() || version.prerelease() != self.bound.prerelease(),
            (Operator::NotEqual, _) => order.is_ne(),
            (Operator::Above, 1 | 2) => leading(self.given).is_gt(),
            (Operator::Above, _) => order.is_gt(),
            (Operator::AtLeast, _) => order.is_ge(),
            (Operator::Below, _) => order.is_lt(),
            (Operator::AtMost, 3) => order.is_le(),
            (Operator::AtMost, 1) => leading(1).is_le(),
            (Operator::AtMost, _) => leading(2).is_le(),
            (Operator::Equal | Operator::Tilde, 0 | 3) if bound == [0; 3] => order.is_ge(),
            (Operator::Equal | Operator::Tilde, given) => order.is_ge() && leading(given.min(2)).is_eq(),
            (Operator::Caret, given) => {
                // Everything up to the first number that is not zero is fixed.
                let significant = bound.iter().position(|number| *number > 0).map_or(3, |position| position + 1);
                order.is_ge() && leading(if given == 0 { 3 } else { significant.min(given) }).is_eq()
            }
        }
    }
}
