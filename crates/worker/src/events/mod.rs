//! What has changed on the node, told once the change is complete.

mod debounce;
mod devices;
mod files;
mod interests;

use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Duration;

use nodewise_description::scope::Scope;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::{Instant, sleep, sleep_until};

use self::debounce::{Burst, FileState, LONGEST_WRITE, Unfinished};
use self::devices::DeviceWatcher;
use self::files::FileWatcher;
pub use self::interests::Target;
use self::interests::empty_files;

/// With the pause, this bounds what a storm costs. The kernel drops the excess and says so, and then all is read.
const MAX_EVENTS_AT_ONCE: usize = 1024;
const PAUSE_BETWEEN_BATCHES: Duration = Duration::from_millis(20);

pub struct Events {
    files: FileWatcher,
    devices: DeviceWatcher,
    file_bursts: BTreeMap<&'static str, Burst>,
    unfinished: Unfinished,
    /// One for all sources, since a device shows on several buses in turn.
    device_burst: Option<(Burst, Scope)>,
}

impl Events {
    /// Starts to watch.
    pub fn new(targets: Vec<Target>) -> Self {
        let (mut unfinished, now) = (Unfinished::default(), Instant::now());
        let mut files = FileWatcher::new(targets);
        files.arm();
        // Its writer may have opened it just before we could see that.
        for target in files.targets() {
            for (path, age) in empty_files(target).into_iter().filter(|(_, age)| *age < LONGEST_WRITE) {
                unfinished.note(target.topic, path, FileState::BeingWritten, now.checked_sub(age).unwrap_or(now));
            }
        }
        Self { files, devices: DeviceWatcher::new(), file_bursts: BTreeMap::new(), unfinished, device_burst: None }
    }

    /// Call this before reading files, so that no later change is missed.
    pub fn arm(&mut self) {
        self.files.arm();
    }

    /// The result of reading a topic's files, and the paths at or below which it may have seen something half done.
    /// The topic is told again when those are finished.
    pub async fn during<T>(&mut self, topic: &str, read: impl Future<Output = T>) -> (T, BTreeSet<PathBuf>) {
        self.collect();
        let start = Instant::now();
        let result = read.await;
        self.collect();
        (result, self.unfinished.since(topic, start))
    }

    /// Waits until some changes are complete. Nothing is lost if this is dropped.
    pub async fn settled(&mut self) -> Scope {
        loop {
            self.collect();
            let now = Instant::now();
            let mut scope: Scope =
                self.file_bursts.extract_if(.., |_, burst| burst.end() <= now).map(|(topic, _)| topic).collect();
            scope.extend(self.unfinished.take_overdue(now));
            scope.extend(
                self.device_burst.take_if(|(burst, _)| burst.end() <= now).into_iter().flat_map(|(_, sources)| sources),
            );
            if !scope.is_empty() {
                return scope;
            }
            let bursts = self.file_bursts.values().chain(self.device_burst.iter().map(|(burst, _)| burst));
            tokio::select! {
                () = until(bursts.map(Burst::end).chain(self.unfinished.next_deadline()).min()) => {}
                () = self.files.wait() => sleep(PAUSE_BETWEEN_BATCHES).await,
                () = self.devices.wait() => sleep(PAUSE_BETWEEN_BATCHES).await,
            }
        }
    }

    fn collect(&mut self) {
        let now = Instant::now();
        for (topic, file) in self.files.take() {
            self.file_bursts.entry(topic).or_insert_with(|| Burst::new(now)).note(now);
            if let Some((path, state)) = file {
                self.unfinished.note(topic, path, state, now);
            }
        }
        let sources = self.devices.take();
        if !sources.is_empty() {
            let (burst, concerned) = self.device_burst.get_or_insert_with(|| (Burst::new(now), Scope::new()));
            burst.note(now);
            concerned.extend(sources);
        }
    }
}

/// Sleeps until then, or for ever.
pub async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => pending().await,
    }
}

#[expect(deprecated, reason = "it is unsound only for a type that can change its descriptor; the successor is unsafe")]
fn register(descriptor: OwnedFd) -> std::io::Result<AsyncFd<OwnedFd>> {
    AsyncFd::new(descriptor)
}

/// Reading is left to the caller, who also reads without waiting, so tokio's idea of readiness is checked.
async fn wait_for_input(source: Option<&AsyncFd<OwnedFd>>) {
    let Some(source) = source else { return pending().await };
    while let Ok(mut readiness) = source.ready(Interest::READABLE | Interest::ERROR).await {
        if poll(&mut [PollFd::new(source.get_ref(), PollFlags::IN)], Some(&Timespec::default())) != Ok(0) {
            return;
        }
        readiness.clear_ready();
    }
    pending::<()>().await;
}
