//! The real host, reached through the namespaces of PID 1.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::param::clock_ticks_per_second;
use rustix::process::{Signal, getpid, kill_process};
use rustix::time::{ClockId, clock_gettime};

use super::{Chore, Host, Process, Reply, Request, command, http, log, sockets};
use crate::paths;
use crate::step::Step;
use crate::wait::{self, Halt};

/// Longer than the 90 s that systemd gives a unit to stop.
const COMMAND_PATIENCE: Duration = Duration::from_mins(2);
const LOCK_PATIENCE: Duration = Duration::from_secs(30);
const DNS_PATIENCE: Duration = Duration::from_secs(5);

pub struct Live {
    started: Instant,
    /// Dropping the sender ends the thread.
    chore: RefCell<Option<(SyncSender<()>, JoinHandle<()>)>>,
}

impl Live {
    /// Must come before any thread is started, since only a lone thread can change its mount namespace.
    pub fn enter() -> Result<Self> {
        let init = fs::read_to_string("/proc/1/comm").context("cannot tell what PID 1 is")?;
        ensure!(init.trim() == "systemd", "PID 1 is {}, and only hosts with systemd are supported", init.trim());
        let mut foreign = Vec::new();
        for kind in ["net", "uts", "mnt"] {
            let namespace = File::open(format!("/proc/1/ns/{kind}")).context("cannot open the namespaces of PID 1")?;
            if namespace.metadata()?.ino() != fs::metadata(format!("/proc/self/ns/{kind}"))?.ino() {
                foreign.push((kind, namespace));
            }
        }
        for (kind, namespace) in foreign {
            rustix::thread::move_into_link_name_space(namespace.as_fd(), None)
                .with_context(|| format!("cannot enter the host's {kind} namespace"))?;
        }
        ensure!(Path::new("/run/systemd/system").is_dir(), "systemd does not manage this host");
        Ok(Self { started: Instant::now(), chore: RefCell::default() })
    }

    /// Keeps other convertors out for as long as the file is open.
    pub fn lock(&self) -> Result<File> {
        let file = fs::create_dir_all(paths::RUNTIME).and_then(|()| File::create(paths::LOCK));
        let file = file.with_context(|| format!("cannot create {}", paths::LOCK))?;
        wait::until(self, LOCK_PATIENCE, || Ok(file.try_lock()?))
            .map_err(|_| Halt::Passing("another convertor is at work on this node".into()))?;
        Ok(file)
    }
}

impl Host for Live {
    fn root(&self) -> &Path {
        Path::new("/")
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        file.sync_all()
    }

    fn run(&self, program: &Path, arguments: &[&str]) -> Result<String> {
        command::run(program, arguments, COMMAND_PATIENCE)
    }

    fn repeat(&self, chore: Option<Chore>) {
        if let Some((sender, thread)) = self.chore.take() {
            drop(sender);
            thread.join().ok();
        }
        let Some(chore) = chore else { return };
        let (sender, ended) = mpsc::sync_channel(0);
        let thread = thread::Builder::new().spawn(move || {
            while ended.recv_timeout(chore.interval) == Err(RecvTimeoutError::Timeout) {
                if let Err(error) = command::run(&chore.program, chore.arguments, COMMAND_PATIENCE) {
                    log(&format!("{error:#}"));
                }
            }
        });
        match thread {
            Ok(thread) => *self.chore.borrow_mut() = Some((sender, thread)),
            Err(error) => log(&format!("cannot start a thread: {error}")),
        }
    }

    fn get(&self, request: &Request) -> Result<Reply> {
        http::get(request)
    }

    fn process(&self, pid: u32) -> Option<Process> {
        let line = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let arguments = String::from_utf8_lossy(&line).split_terminator('\0').skip(1).map(str::to_owned).collect();
        let program = fs::metadata(format!("/proc/{pid}/exe")).ok()?;
        let directory = fs::read_link(format!("/proc/{pid}/cwd")).ok()?;
        Some(Process { pid, arguments, directory, program: (program.dev(), program.ino()), age: age(pid)? })
    }

    fn peers(&self, pid: u32) -> Result<Vec<SocketAddr>> {
        sockets::peers(pid)
    }

    fn listeners(&self) -> Result<Vec<SocketAddr>> {
        sockets::listeners()
    }

    fn resolve(&self, authority: &str) -> Vec<SocketAddr> {
        let (authority, (sender, receiver)) = (authority.to_owned(), mpsc::sync_channel(1));
        let look_up = move || sender.send(authority.to_socket_addrs().into_iter().flatten().collect());
        thread::Builder::new().spawn(look_up).ok();
        receiver.recv_timeout(DNS_PATIENCE).unwrap_or_default()
    }

    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn sleep(&self, time: Duration) {
        thread::sleep(time);
    }

    fn passed(&self, step: Step) {
        self.log(&format!("done: {}", step.name()));
        if fs::read_to_string(paths::PAUSE_AFTER).is_ok_and(|name| name.trim() == step.name()) {
            if let Err(error) = pause() {
                self.log(&format!("cannot pause: {error}"));
            }
            fs::remove_file(paths::PAUSED).ok();
        }
    }

    fn log(&self, message: &str) {
        log(&format!("{:6.1}s {message}", self.now().as_secs_f32()));
    }
}

fn age(pid: u32) -> Option<Duration> {
    /// Counted from the field after the program's name, which may hold spaces.
    const START_TIME: usize = 19;
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let ticks: u64 = String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(START_TIME)?.parse().ok()?;
    let started = Duration::from_millis(ticks.saturating_mul(1000).checked_div(clock_ticks_per_second())?);
    Some(Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?.saturating_sub(started))
}

fn pause() -> io::Result<()> {
    // Whoever waits for the PID must never read half of it.
    fs::write(paths::PAUSE_AFTER, format!("{}\n", std::process::id()))?;
    fs::rename(paths::PAUSE_AFTER, paths::PAUSED)?;
    Ok(kill_process(getpid(), Signal::STOP)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_as_old_as_the_time_since_its_start() {
        let (start, pause, tick) = (Instant::now(), Duration::from_millis(100), Duration::from_millis(10));
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        thread::sleep(pause);
        let age = age(child.id());
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!((pause..=start.elapsed() + tick).contains(&age.unwrap()), "{age:?}");
    }
}
