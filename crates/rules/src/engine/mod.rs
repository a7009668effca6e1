//! Compiles rules once, and runs them on each node's features.

mod estate;
mod evaluation;
mod expression;
mod group;
mod layout;
mod limits;
mod object;
mod rule;
mod set;
mod templates;
mod term;
mod trace;
mod view;

pub use evaluation::{Evaluation, Outcome, Output};
pub use group::{Group, Membership};
pub(crate) use layout::Place;
pub use object::{Fault, RuleObject};
pub(crate) use rule::CompiledRule;
pub(crate) use set::Repeats;
pub use set::RuleSet;
pub use trace::{Cause, Met, Miss, Trace};
pub use view::FeatureView;

/// Why a rule fails. Thousands of nodes may share one.
type Error = std::sync::Arc<str>;

/// The start of a text from outside, in quotes, for a message.
fn quoted(text: &str) -> String {
    const MAX_CHARACTERS: usize = 80;
    let start: String = text.chars().take(MAX_CHARACTERS).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}
