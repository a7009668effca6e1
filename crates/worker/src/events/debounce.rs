//! When a burst of changes is over, and which files may be half done. No I/O and no clock.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use nodewise_description::scope::Scope;
use tokio::time::Instant;

/// A burst is over after this long without a change.
const QUIET: Duration = Duration::from_millis(250);
/// Changes that never pause are looked at this often.
const LONGEST_BURST: Duration = Duration::from_secs(1);
/// How long a file that was deleted or emptied may take to come back.
const GRACE: Duration = Duration::from_secs(1);
/// A file that its writer never closes is read after this long.
pub(super) const LONGEST_WRITE: Duration = Duration::from_secs(10);
const MAX_UNFINISHED_FILES: usize = 4096;

/// The state that a change leaves a file in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileState {
    Whole,
    BeingWritten,
    GoneOrEmpty,
}

pub(super) struct Burst {
    first: Instant,
    last: Instant,
}

impl Burst {
    pub(super) fn new(now: Instant) -> Self {
        Self { first: now, last: now }
    }

    pub(super) fn note(&mut self, now: Instant) {
        self.last = now;
    }

    pub(super) fn end(&self) -> Instant {
        (self.last + QUIET).min(self.first + LONGEST_BURST)
    }
}

/// Until when each file of each topic is, or was, not to be trusted.
#[derive(Default)]
pub(super) struct Unfinished(BTreeMap<(&'static str, PathBuf), (FileState, Instant)>);

impl Unfinished {
    pub(super) fn note(&mut self, topic: &'static str, path: PathBuf, state: FileState, now: Instant) {
        let file = (topic, path);
        let patience = match (self.0.get(&file), state) {
            (None, FileState::Whole) | (Some((FileState::BeingWritten, _)), FileState::BeingWritten) => return,
            (None, _) if self.0.len() >= MAX_UNFINISHED_FILES => return,
            // A reading that is under way may have seen half of it.
            (_, FileState::Whole) => Duration::ZERO,
            (_, FileState::BeingWritten) => LONGEST_WRITE,
            (_, FileState::GoneOrEmpty) => GRACE,
        };
        self.0.insert(file, (state, now + patience));
    }

    /// The files that were unfinished at some time since `start`.
    pub(super) fn since(&self, topic: &str, start: Instant) -> BTreeSet<PathBuf> {
        let files = self.0.iter().filter(|((other, _), (_, until))| *other == topic && *until >= start);
        files.map(|((_, path), _)| path.clone()).collect()
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.0.values().map(|(_, until)| *until).min()
    }

    /// Forgets the files whose time is up, and gives the topics of those that must now be taken as they are.
    pub(super) fn take_overdue(&mut self, now: Instant) -> Scope {
        let overdue = self.0.extract_if(.., |_, (_, until)| *until <= now);
        overdue.filter(|(_, (state, _))| *state != FileState::Whole).map(|((topic, _), _)| topic).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::FileState::{BeingWritten, GoneOrEmpty, Whole};
    use super::*;

    #[test]
    fn a_burst_ends_when_it_is_quiet_or_has_lasted_long() {
        for (last, end) in [(5, 255), (900, 1000)] {
            let start = Instant::now();
            let mut burst = Burst::new(start);
            burst.note(start + Duration::from_millis(last));
            assert_eq!((burst.end() - start).as_millis(), end);
        }
    }

    #[test]
    fn each_file_has_its_own_time() {
        let start = Instant::now();
        let at = |time| start + Duration::from_millis(time);
        for (changes, until, is_read_then) in [
            (&[(0, BeingWritten), (5, Whole)][..], 5, false),
            (&[(0, GoneOrEmpty)], 1000, true),
            (&[(0, GoneOrEmpty), (500, Whole)], 500, false),
            (&[(0, BeingWritten), (5000, BeingWritten)], 10_000, true),
            (&[(0, BeingWritten), (9000, Whole), (9900, BeingWritten)], 19_900, true),
        ] {
            let mut files = Unfinished::default();
            files.note("other", "held".into(), BeingWritten, at(20_000));
            files.note("topic", "renamed into place".into(), Whole, start);
            for (time, state) in changes {
                files.note("topic", "file".into(), *state, at(*time));
            }
            assert_eq!(files.since("topic", start), ["file".into()].into(), "{changes:?}");
            assert!(files.since("topic", at(until + 1)).is_empty(), "{changes:?}");
            assert_eq!(files.next_deadline(), Some(at(until)), "{changes:?}");
            assert_eq!(files.take_overdue(at(until)).contains("topic"), is_read_then, "{changes:?}");
            assert_eq!(files.next_deadline(), Some(at(30_000)));
        }
    }
}
