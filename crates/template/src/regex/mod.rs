//! Regular expressions with the syntax and meaning of Go's `regexp`.
//!
//! The patterns are parsed here, straight into the tree that the `regex` crate compiles, because that crate's own
//! syntax gives another meaning to many patterns that are valid in both.

mod class;
mod parse;
mod search;
mod unicode;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use regex_automata::nfa::thompson::{Compiler, NFA, WhichCaptures};

pub(crate) use search::{Groups, Scratch};
pub(crate) use unicode::{Category, is_word_char};

use crate::{Exhausted, Meter};

const MAX_PATTERN_BYTES: usize = 16 * 1024;
const MAX_COMPILED_BYTES: usize = 1024 * 1024;
const MAX_NESTING: usize = 64;

/// Why a pattern was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegexError {
    /// Go refuses the pattern too.
    #[error("invalid regular expression: {problem} at byte {offset}")]
    Syntax {
        /// What is wrong.
        problem: &'static str,
        /// How far the pattern had been read.
        offset: usize,
    },
    /// The pattern is too long.
    #[error("the regular expression is longer than {MAX_PATTERN_BYTES} bytes")]
    TooLong,
    /// Groups or repetitions are nested too deeply.
    #[error("the regular expression is nested more than {MAX_NESTING} deep")]
    TooDeep,
    /// The compiled form would take too much memory.
    #[error("the regular expression is too large: it may compile to {MAX_COMPILED_BYTES} bytes")]
    TooLarge,
}

/// A compiled regular expression. Clones share it.
#[derive(Clone)]
pub struct Regex(Arc<Compiled>);

struct Compiled {
    pattern: Box<str>,
    automaton: NFA,
    /// Named groups and their numbers. Go lets several groups have one name, which the automaton does not.
    names: Box<[(Box<str>, u32)]>,
    effort: usize,
    bytes: usize,
}

impl Regex {
    /// Compiles a pattern.
    pub fn new(pattern: &str) -> Result<Self, RegexError> {
        Self::compile(pattern, false)
    }

    /// Compiles a pattern so that a search also tells where its groups matched, which takes more time and memory.
    pub(crate) fn with_groups(pattern: &str) -> Result<Self, RegexError> {
        Self::compile(pattern, true)
    }

    fn compile(pattern: &str, with_groups: bool) -> Result<Self, RegexError> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(RegexError::TooLong);
        }
        let parsed = parse::parse(pattern)?;
        let config = NFA::config()
            .which_captures(if with_groups { WhichCaptures::All } else { WhichCaptures::None })
            .nfa_size_limit(Some(MAX_COMPILED_BYTES));
        let automaton =
            Compiler::new().configure(config).build_from_hir(&parsed.tree).map_err(|_| RegexError::TooLarge)?;
        // A search keeps the ends of every group for every state, which comes to about this.
        let groups = automaton.group_info().all_group_len();
        let search_bytes = automaton.memory_usage().saturating_mul(groups);
        if search_bytes > 4 * MAX_COMPILED_BYTES {
            return Err(RegexError::TooLarge);
        }
        Ok(Self(Arc::new(Compiled {
            pattern: pattern.into(),
            names: parsed.names.into(),
            effort: automaton.memory_usage() + 8 * parsed.class_work,
            bytes: automaton.memory_usage() + search_bytes,
            automaton,
        })))
    }

    /// Whether the expression matches anywhere in `text`. It may take the length of the one times that of the other.
    pub fn is_match(&self, text: &str) -> bool {
        self.is_match_within(text, &Meter::new(usize::MAX)) == Ok(true)
    }

    /// As [`is_match`](Self::is_match), but pays for the work as it goes.
    pub fn is_match_within(&self, text: &str, meter: &Meter) -> Result<bool, Exhausted> {
        Ok(search::search(&self.0.automaton, text, 0, 0, meter)?.is_some())
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.0.pattern
    }

    /// About how many bytes were built to compile it.
    pub fn effort(&self) -> usize {
        self.0.effort
    }

    /// About how many bytes it holds once it has been used.
    pub(crate) fn bytes(&self) -> usize {
        self.0.bytes
    }

    /// The groups of the first match that starts at `start` or later.
    pub(crate) fn search(&self, text: &str, start: usize, meter: &Meter) -> Result<Option<Groups>, Exhausted> {
        search::search(&self.0.automaton, text, start, self.0.automaton.group_info().slot_len(), meter)
    }

    /// What the first group of that name to take part in the match covers.
    pub(crate) fn named_group(&self, groups: &Groups, name: &str) -> Option<Range<usize>> {
        let mut candidates = self.0.names.iter().filter(|(known, _)| **known == *name);
        candidates.find_map(|(_, number)| groups.get(*number as usize))
    }
}

impl fmt::Debug for Regex {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Regex").field(&self.as_str()).finish()
    }
}
