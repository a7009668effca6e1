//! Slows down a fight over a node, such as with a master of another instance that wants another value for a key.

use std::time::Duration;

use tokio::time::Instant;

/// This many writes toward one goal are taken for repairs of people's edits.
const PROMPT: u32 = 10;
const MAX_PAUSE: Duration = Duration::from_mins(30);
const CALM: Duration = Duration::from_mins(1);

/// The latest run of writes that all had one goal.
#[derive(Debug, Default)]
pub struct Repairs {
    goal: u64,
    count: u32,
    not_before: Option<Instant>,
}

impl Repairs {
    /// The end of the pause that a write toward this goal must wait for. A new goal never waits.
    pub fn pause(&self, goal: u64, now: Instant) -> Option<Instant> {
        self.not_before.filter(|end| goal == self.goal && now < *end)
    }

    /// Says whether this write is the first to be followed by a pause.
    pub fn note(&mut self, goal: u64, now: Instant) -> bool {
        let goes_on = goal == self.goal && self.not_before.is_some_and(|end| now < end + CALM);
        let count = if goes_on { self.count.saturating_add(1) } else { 1 };
        let pause = count.checked_sub(PROMPT).map_or(Duration::ZERO, |more| Duration::from_secs(1 << more.min(20)));
        *self = Self { goal, count, not_before: Some(now + pause.min(MAX_PAUSE)) };
        count == PROMPT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_of_fighting_costs_few_writes_and_delays_no_new_goal() {
        let (mut repairs, start) = (Repairs::default(), Instant::now());
        let (mut now, mut writes) = (start, 0);
        while now < start + Duration::from_hours(1) {
            repairs.note(1, now);
            assert_eq!(repairs.pause(2, now), None);
            (now, writes) = (repairs.pause(1, now).unwrap_or(now), writes + 1);
        }
        assert_eq!(writes, 21);

        repairs.note(1, now + CALM);
        assert_eq!(repairs.pause(1, now + CALM), None);
    }
}
