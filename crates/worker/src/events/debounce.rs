//! When a burst of changes is over. No I/O and no clock.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

use tokio::time::Instant;

/// A burst is over after this long without a change.
const QUIET: Duration = Duration::from_millis(250);
/// Changes that never pause are looked at this often.
const LONGEST_BURST: Duration = Duration::from_secs(1);
/// How long a file that was deleted or emptied may take to come back.
const GRACE: Duration = Duration::from_secs(1);
/// A writer that never closes its file holds things up no longer than this.
const LONGEST_WRITE: Duration = Duration::from_secs(10);
const MAX_UNFINISHED_FILES: usize = 256;

/// A watched directory, and a name in it.
pub(super) type FileId = (i32, OsString);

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
    /// Until when each file that may be half done is waited for.
    unfinished: BTreeMap<FileId, Instant>,
}

impl Burst {
    pub(super) fn new(now: Instant) -> Self {
        Self { first: now, last: now, unfinished: BTreeMap::new() }
    }

    pub(super) fn note(&mut self, file: Option<(FileId, FileState)>, now: Instant) {
        self.last = now;
        let Some((file, state)) = file else { return };
        self.unfinished.remove(&file);
        let patience = match state {
            FileState::Whole => return,
            FileState::BeingWritten => LONGEST_WRITE,
            FileState::GoneOrEmpty => GRACE,
        };
        if self.unfinished.len() < MAX_UNFINISHED_FILES {
            self.unfinished.insert(file, now + patience);
        }
    }

    pub(super) fn end(&self) -> Instant {
        let calm = (self.last + QUIET).min(self.first + LONGEST_BURST);
        self.unfinished.values().copied().fold(calm, Instant::max).min(self.first + LONGEST_WRITE)
    }
}

#[cfg(test)]
mod tests {
    use super::FileState::{BeingWritten, GoneOrEmpty, Whole};
    use super::*;

    #[test]
    fn a_burst_ends_when_it_is_quiet_and_every_file_is_whole() {
        for (changes, end) in [
            (&[(0, "a", BeingWritten), (5, "a", Whole)][..], 255),
            (&[(0, "a", Whole), (200, "a", Whole), (900, "a", Whole)], 1000),
            (&[(0, "a", GoneOrEmpty)], 1000),
            (&[(0, "a", GoneOrEmpty), (500, "a", Whole)], 750),
            (&[(0, "a", BeingWritten), (100, "b", Whole), (5000, "a", BeingWritten)], 10_000),
            (&[(0, "a", BeingWritten), (3000, "a", Whole)], 1000),
        ] {
            let start = Instant::now();
            let mut burst = Burst::new(start);
            for (time, name, state) in changes {
                burst.note(Some(((1, name.into()), *state)), start + Duration::from_millis(*time));
            }
            assert_eq!((burst.end() - start).as_millis(), end, "{changes:?}");
        }
    }
}
