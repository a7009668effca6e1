//! Changes to files, from inotify.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use tokio::io::unix::AsyncFd;

use super::debounce::FileState;
use super::interests::{Interest, Target, interests};
use super::{MAX_EVENTS_AT_ONCE, register, wait_for_input};

/// A topic that has changed, and the file that did it, if its state is known.
pub(super) type FileChange = (&'static str, Option<(PathBuf, FileState)>);

pub(super) struct FileWatcher {
    targets: Vec<Target>,
    inotify: Option<AsyncFd<OwnedFd>>,
    watches: BTreeMap<i32, Watch>,
    has_warned: bool,
}

#[derive(Default)]
struct Watch {
    directory: PathBuf,
    /// Each topic, with the name that matters to it, or `None` for all, and the subject of that interest.
    wanted: BTreeSet<(&'static str, Option<OsString>, PathBuf)>,
}

impl FileWatcher {
    pub(super) fn new(targets: Vec<Target>) -> Self {
        Self { targets, inotify: None, watches: BTreeMap::new(), has_warned: false }
    }

    pub(super) fn targets(&self) -> &[Target] {
        &self.targets
    }

    /// Brings the watches into line with the directories and links that there are now.
    pub(super) fn arm(&mut self) {
        let failure = self.try_to_arm().err();
        if let Some(error) = failure.as_ref().filter(|_| !self.has_warned) {
            tracing::warn!(%error, "cannot watch files with inotify; some changes will wait for the next rescan");
        }
        self.has_warned = failure.is_some();
    }

    fn try_to_arm(&mut self) -> io::Result<()> {
        let inotify = match &mut self.inotify {
            Some(inotify) => inotify,
            none => none.insert(register(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?)?),
        };
        let of_names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MOVE_SELF;
        let flags =
            of_names | WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB | WatchFlags::EXCL_UNLINK;
        let (earlier, mut result) = (std::mem::take(&mut self.watches), Ok(()));
        for target in &self.targets {
            for Interest { directory, name, subject } in interests(target) {
                match inotify::add_watch(inotify.get_ref(), &directory, flags | WatchFlags::ONLYDIR) {
                    Ok(id) => {
                        let watch = self.watches.entry(id).or_default();
                        watch.directory = directory;
                        watch.wanted.insert((target.topic, name, subject));
                    }
                    Err(Errno::NOENT | Errno::NOTDIR) => {}
                    Err(error) => result = Err(io::Error::other(format!("{}: {error}", directory.display()))),
                }
            }
        }
        for id in earlier.keys().filter(|id| !self.watches.contains_key(id)) {
            // It fails if the directory is gone, and the watch with it.
            let _ = inotify::remove_watch(inotify.get_ref(), *id);
        }
        result
    }

    pub(super) async fn wait(&self) {
        wait_for_input(self.inotify.as_ref()).await;
    }

    /// The changes that are waiting.
    pub(super) fn take(&mut self) -> Vec<FileChange> {
        let Some(inotify) = &self.inotify else { return Vec::new() };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(inotify.get_ref(), &mut buffer);
        let (mut changes, mut must_arm, mut count) = (Vec::new(), false, 0);
        while count < MAX_EVENTS_AT_ONCE || !reader.is_buffer_empty() {
            let Ok(event) = reader.next() else { break };
            count += 1;
            let (flags, name) = (event.events(), event.file_name().map(|name| OsStr::from_bytes(name.to_bytes())));
            let before = changes.len();
            if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                changes.extend(self.targets.iter().map(|target| (target.topic, None)));
            } else if let Some(watch) = self.watches.get(&event.wd()) {
                for (topic, wanted, subject) in &watch.wanted {
                    match (wanted, name) {
                        (Some(wanted), Some(name)) if wanted != name => {}
                        (None, Some(name)) if name.as_bytes().starts_with(b".") => changes.push((*topic, None)),
                        (_, Some(name)) => {
                            let state = state_after(flags, &watch.directory.join(name));
                            let path = if wanted.is_some() { subject.clone() } else { subject.join(name) };
                            changes.push((*topic, state.map(|state| (path, state))));
                        }
                        (_, None) => changes.push((*topic, None)),
                    }
                }
            }
            must_arm |= changes.len() > before && flags.contains(ReadFlags::ISDIR);
        }
        // Files may be written in a new directory at once.
        if must_arm {
            self.arm();
        }
        changes
    }
}

fn state_after(flags: ReadFlags, path: &Path) -> Option<FileState> {
    let is_empty = || path.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() == 0);
    if flags.contains(ReadFlags::ATTRIB) {
        None
    } else if flags.contains(ReadFlags::MODIFY) || (flags.contains(ReadFlags::CREATE) && is_empty()) {
        Some(FileState::BeingWritten)
    } else if flags.intersects(ReadFlags::DELETE | ReadFlags::MOVED_FROM) || is_empty() {
        Some(FileState::GoneOrEmpty)
    } else {
        Some(FileState::Whole)
    }
}
