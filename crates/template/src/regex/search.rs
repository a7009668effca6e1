//! Runs an automaton over a text in all its states at once, and pays for each state that it enters.
//!
//! The `regex` crate's engines can neither be stopped nor asked what they did. They would have to be paid for the worst
//! case, which is hundreds of times the usual one, or by the state of a cache, which depends on earlier searches.

use std::mem;
use std::ops::Range;

use regex_automata::nfa::thompson::{NFA, State};
use regex_automata::util::primitives::StateID;

use crate::{Exhausted, Meter};

const STEPS_PER_SEARCH: usize = 40;
const STEPS_PER_BYTE: usize = 12;
const STEPS_PER_STATE: usize = 10;
const UNSET: usize = usize::MAX;

/// Where each group of a match starts and ends. Group 0 is the whole.
pub(crate) struct Groups(Vec<usize>);

impl Groups {
    pub fn get(&self, number: usize) -> Option<Range<usize>> {
        match *self.0.get(number.checked_mul(2)?..)? {
            [start, end, ..] if start != UNSET && end != UNSET => Some(start..end),
            _ => None,
        }
    }
}

/// The states that wait for the next byte, the most preferred first, and for each the ends of its groups.
#[derive(Default)]
struct Threads {
    states: Vec<StateID>,
    slots: Vec<usize>,
}

impl Threads {
    fn clear(&mut self) {
        self.states.clear();
        self.slots.clear();
    }
}

enum Task {
    Enter(StateID),
    Restore { slot: usize, position: usize },
}

/// Finds the threads at one position of the text.
#[derive(Default)]
struct Frontier {
    threads: Threads,
    /// For each state, the round in which it was last entered. Rounds never repeat, so this is never cleared.
    entered: Vec<u64>,
    round: u64,
    tasks: Vec<Task>,
    steps: usize,
}

/// The memory for searching. Nothing in it affects the result or the cost of the next search.
#[derive(Default)]
pub(crate) struct Scratch {
    frontier: Frontier,
    previous: Threads,
}

impl Frontier {
    fn start_round(&mut self) {
        self.threads.clear();
        self.round += 1;
    }

    /// Adds what can be reached from `first` without reading a byte. It leaves `slots` as they were.
    fn follow(&mut self, nfa: &NFA, text: &[u8], at: usize, first: StateID, slots: &mut [usize]) {
        let mut upcoming = Some(first);
        while let Some(task) = upcoming.take().map(Task::Enter).or_else(|| self.tasks.pop()) {
            self.steps += STEPS_PER_STATE;
            match task {
                Task::Enter(id) => upcoming = self.enter(nfa, text, at, id, slots),
                Task::Restore { slot, position } => {
                    if let Some(end) = slots.get_mut(slot) {
                        *end = position;
                    }
                }
            }
        }
    }

    /// Gives the state to enter next. The less preferred ones become tasks.
    #[inline]
    fn enter(&mut self, nfa: &NFA, text: &[u8], at: usize, id: StateID, slots: &mut [usize]) -> Option<StateID> {
        if mem::replace(self.entered.get_mut(id.as_usize())?, self.round) == self.round {
            return None;
        }
        match nfa.state(id) {
            State::Look { look, next } => nfa.look_matcher().matches(*look, text, at).then_some(*next),
            State::Union { alternates } => {
                self.tasks.extend(alternates.iter().rev().copied().map(Task::Enter));
                None
            }
            State::BinaryUnion { alt1, alt2 } => {
                self.tasks.push(Task::Enter(*alt2));
                Some(*alt1)
            }
            State::Capture { next, slot, .. } => {
                if let Some(end) = slots.get_mut(slot.as_usize()) {
                    self.tasks.push(Task::Restore { slot: slot.as_usize(), position: mem::replace(end, at) });
                }
                Some(*next)
            }
            State::Fail => None,
            State::ByteRange { .. } | State::Sparse(_) | State::Dense(_) | State::Match { .. } => {
                self.threads.states.push(id);
                if !slots.is_empty() {
                    self.steps += STEPS_PER_STATE + slots.len();
                    self.threads.slots.extend_from_slice(slots);
                }
                None
            }
        }
    }
}

fn after_byte(state: &State, byte: u8) -> Option<StateID> {
    let transition = match state {
        State::ByteRange { trans } => trans,
        State::Sparse(sparse) => {
            sparse.transitions.get(sparse.transitions.partition_point(|range| range.end < byte))?
        }
        State::Dense(dense) => return dense.matches_byte(byte),
        _ => return None,
    };
    transition.matches_byte(byte).then_some(transition.next)
}

/// The first match from `start` on, with `width` ends of groups. With none, it stops as soon as any match is certain.
pub(super) fn search(
    nfa: &NFA,
    text: &str,
    start: usize,
    width: usize,
    meter: &Meter,
) -> Result<Option<Groups>, Exhausted> {
    meter.spend(STEPS_PER_SEARCH * (1 + width))?;
    let Scratch { frontier, previous } = &mut *meter.scratch.borrow_mut();
    frontier.entered.resize(frontier.entered.len().max(nfa.states().len()), 0);
    frontier.start_round();
    let (bytes, mut unset) = (text.as_bytes(), vec![UNSET; width]);
    let mut found: Option<Groups> = None;
    for at in start..=text.len() {
        let may_start = found.is_none() && (at == start || !nfa.is_always_start_anchored());
        if !may_start && frontier.threads.states.is_empty() {
            break;
        }
        if may_start && text.is_char_boundary(at) {
            frontier.follow(nfa, bytes, at, nfa.start_anchored(), &mut unset);
        }
        mem::swap(previous, &mut frontier.threads);
        frontier.start_round();
        for (index, id) in previous.states.iter().enumerate() {
            let slots = previous.slots.get_mut(index * width..(index + 1) * width).unwrap_or_default();
            let state = nfa.state(*id);
            if matches!(state, State::Match { .. }) {
                // The threads after this one could only find a match that is less preferred.
                slots.clone_into(&mut found.get_or_insert_with(|| Groups(Vec::new())).0);
                break;
            }
            if let Some(next) = bytes.get(at).and_then(|byte| after_byte(state, *byte)) {
                frontier.follow(nfa, bytes, at + 1, next, slots);
            }
        }
        meter.spend(STEPS_PER_BYTE + mem::take(&mut frontier.steps))?;
        if width == 0 && found.is_some() {
            break;
        }
    }
    Ok(found)
}
