//! A node in a directory. Its systemd runs what the unit files said at the last reload, the rollback's commands too.

use std::cell::{Cell, RefCell};
use std::fs::{self, File};
use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::tree::Tree;
use crate::disk::Disk;
use crate::host::{Chore, Host, Process, Reply, Request};
use crate::hub::Places;
use crate::paths::{HUB, HUB_LINK, KUBECONFIG, KUBELET, ROLLBACK_UNIT, TIMER, TIMER_LINK, TIMER_UNIT};
use crate::pflag::CommandLine;
use crate::step::Step;
use crate::systemd::Systemd;
use crate::unit::Service;

const API: &str = "192.0.2.1:6443";
const HUB_PID: u32 = 7;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Daemon {
    /// The content of its program.
    pub program: String,
    pub arguments: Vec<String>,
}

/// What is in memory, and so outlives a convertor but not a reboot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct State {
    pub kubelet: Option<Daemon>,
    /// Its program is `good…`, `crashing`, `unready`, `mute` (it relays nothing) or `forgetful` (its cache stays empty).
    pub hub: Option<Daemon>,
    pub timer: bool,
    /// Where the running kubelet sends its requests, if that is a hub.
    proxy: Option<String>,
    loaded_kubelet: Option<(String, Vec<String>)>,
    loaded_hub: Option<(String, Vec<String>)>,
    loaded_rollback: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Server {
    #[default]
    Up,
    Down,
    RejectsKubelet,
}

type Hook = Box<dyn Fn(&Fake, Step)>;

pub struct Fake {
    pub directory: TempDir,
    pub state: RefCell<State>,
    pub server: Cell<Server>,
    /// By unit, lines that come before the usual ones in `systemctl show`.
    pub properties: RefCell<Vec<(&'static str, &'static str)>>,
    pub foreign_listener: Cell<Option<SocketAddr>>,
    /// The starts of the kubelet and of the hub.
    pub starts: Cell<(u32, u32)>,
    /// If set, it gets the node as it is after each change.
    pub history: RefCell<Option<Vec<(Tree, State)>>>,
    pub after_step: RefCell<Option<Hook>>,
    /// Runs out of room at this write, counted from now.
    pub full_after: Cell<Option<u32>>,
    pub kubelet_age: Cell<Duration>,
    /// Until this time, the convertor's pod reads as pending.
    pub pod_reported: Cell<Duration>,
    clock: Cell<Duration>,
    lease: Cell<u32>,
}

impl State {
    pub fn kubelet_uses_hub(&self) -> bool {
        self.kubelet.is_some() && self.proxy.is_some()
    }

    pub fn hub_works(&self) -> bool {
        self.hub.as_ref().is_some_and(|hub| hub.program.starts_with("good") || hub.program == "forgetful")
    }

    fn places(&self) -> Option<Places> {
        self.hub.as_ref().filter(|hub| hub.program != "crashing").map(|hub| Places::of(&hub.arguments).unwrap())
    }

    pub fn kubelet_works(&self) -> bool {
        let reaches = |proxy: &String| self.hub_works() && self.places().unwrap().proxy.to_string() == *proxy;
        self.kubelet_is_healthy() && self.proxy.as_ref().is_none_or(reaches)
    }

    fn kubelet_is_healthy(&self) -> bool {
        self.kubelet.as_ref().is_some_and(|kubelet| !kubelet.arguments.contains(&"--sick".into()))
    }
}

impl Fake {
    pub fn empty() -> Self {
        Self {
            directory: tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap(),
            state: RefCell::default(),
            server: Cell::default(),
            properties: RefCell::default(),
            foreign_listener: Cell::default(),
            starts: Cell::default(),
            history: RefCell::default(),
            after_step: RefCell::default(),
            full_after: Cell::default(),
            kubelet_age: Cell::default(),
            pod_reported: Cell::default(),
            clock: Cell::default(),
            lease: Cell::default(),
        }
    }

    pub fn restore((tree, state): &(Tree, State)) -> Self {
        let node = Self::empty();
        tree.write(node.root());
        node.state.replace(state.clone());
        node
    }

    pub fn snapshot(&self) -> (Tree, State) {
        (self.tree(), self.state.borrow().clone())
    }

    pub fn tree(&self) -> Tree {
        Tree::read(self.root())
    }

    pub fn put(&self, path: impl AsRef<Path>, text: &str) {
        let path = Disk(self).real(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn text(&self, path: &str) -> String {
        Disk(self).read(path).unwrap()
    }

    pub fn edit(&self, path: &str, from: &str, to: &str) {
        assert!(self.text(path).contains(from), "{from} in {path}");
        self.put(path, &self.text(path).replace(from, to));
    }

    pub fn boot(&self) {
        self.state.take();
        self.reload();
        for (link, unit) in [(HUB_LINK, HUB), (TIMER_LINK, TIMER), ("/", KUBELET)] {
            if Disk(self).exists(link) {
                self.start(unit).ok();
            }
        }
    }

    /// Lets the timer elapse, if it runs.
    pub fn fire_timer(&self) {
        let State { timer, loaded_rollback, .. } = self.state.borrow().clone();
        let unit = if timer { loaded_rollback.unwrap() } else { String::new() };
        for command in unit.lines().filter_map(|line| line.strip_prefix("ExecStart=")) {
            let words: Vec<_> = command.trim_start_matches('-').split(' ').collect();
            self.run(Path::new(words[0]), &words[1..]).unwrap();
        }
    }

    fn reload(&self) {
        let load = |unit| {
            let service = Service::read(Systemd(self), &Systemd(self).show(unit).ok()?, None).ok()?;
            Some((service.program(Disk(self)).ok()?.display().to_string(), service.arguments(Systemd(self)).ok()??))
        };
        let loaded = (load(KUBELET), load(HUB), Disk(self).read(ROLLBACK_UNIT).ok());
        let state = &mut *self.state.borrow_mut();
        (state.loaded_kubelet, state.loaded_hub, state.loaded_rollback) = loaded;
    }

    fn start(&self, unit: &str) -> Result<()> {
        let (disk, state, (kubelets, hubs)) = (Disk(self), &mut *self.state.borrow_mut(), self.starts.get());
        let daemon = |loaded: &Option<(String, Vec<String>)>| -> Result<Daemon> {
            let (program, arguments) = loaded.clone().context("no such unit")?;
            Ok(Daemon { program: disk.read(program)?, arguments })
        };
        if unit == KUBELET {
            let kubelet = state.kubelet.insert(daemon(&state.loaded_kubelet)?);
            let ours = CommandLine(&kubelet.arguments).value("kubeconfig") == Some(KUBECONFIG);
            state.proxy =
                ours.then(|| self.text(KUBECONFIG).split("http://").nth(1).unwrap().split('"').next().unwrap().into());
            self.starts.set((kubelets + 1, hubs));
        } else if unit == HUB {
            let hub = state.hub.insert(daemon(&state.loaded_hub)?);
            let places = Places::of(&hub.arguments)?;
            self.put(places.root.join("pki/ca.crt"), "");
            self.put(places.cache.join(if hub.program == "forgetful" { "_internal/a" } else { "yurthub/a" }), "");
            self.starts.set((kubelets, hubs + 1));
        } else {
            ensure!(unit == TIMER && state.loaded_rollback.is_some() && disk.exists(TIMER_UNIT), "no such unit");
            state.timer = true;
        }
        Ok(())
    }

    fn show(&self, unit: &str) -> String {
        let state = self.state.borrow();
        let crashing = state.hub.as_ref().is_some_and(|hub| hub.program == "crashing");
        let (loaded, details) = match unit {
            KUBELET if state.kubelet.is_some() => {
                (true, format!("ActiveState=active\nMainPID={}", 100 + self.starts.get().0))
            }
            KUBELET => (true, String::new()),
            HUB if crashing => (true, "ActiveState=activating\nNRestarts=2\nExecMainCode=1\nExecMainStatus=3".into()),
            HUB if state.hub.is_some() => (true, format!("ActiveState=active\nMainPID={HUB_PID}")),
            HUB => (state.loaded_hub.is_some(), String::new()),
            TIMER if state.timer => (true, "ActiveState=active".into()),
            _ => (false, String::new()),
        };
        let special: Vec<_> =
            self.properties.borrow().iter().filter(|(name, _)| *name == unit).map(|(_, line)| *line).collect();
        let load = if loaded { "loaded" } else { "not-found" };
        format!("{}\n{details}\nId={unit}\nLoadState={load}\nActiveState=inactive\n", special.join("\n"))
    }

    fn changed(&self) {
        if let Some(history) = &mut *self.history.borrow_mut() {
            history.push(self.snapshot());
        }
    }

    fn api_reply(&self, path: &str) -> Result<(u16, String)> {
        ensure!(self.server.get() != Server::Down, "connection refused");
        Ok((
            200,
            if path.contains("/leases/") {
                format!(r#"{{"spec":{{"renewTime":"{}"}}}}"#, self.lease.get())
            } else if path == "/api/v1/namespaces/nodewise/pods/convertor" {
                let phase = if self.now() < self.pod_reported.get() { "Pending" } else { "Running" };
                format!(r#"{{"status":{{"phase":"{phase}"}}}}"#)
            } else {
                "{}".into()
            },
        ))
    }
}

impl Host for Fake {
    fn root(&self) -> &Path {
        self.directory.path()
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        if let Some(room) = self.full_after.get().filter(|_| file.metadata().unwrap().is_file()) {
            self.full_after.set(Some(room.checked_sub(1).ok_or(io::ErrorKind::StorageFull)?));
        }
        self.changed();
        Ok(())
    }

    fn run(&self, program: &Path, arguments: &[&str]) -> Result<String> {
        match (program.to_str().unwrap(), arguments) {
            ("/bin/journalctl", _) => return Ok(format!("E0101 1 a.go:1] bad: {:?}", self.state.borrow().hub)),
            ("/bin/rm", ["-f", path]) => drop(fs::remove_file(Disk(self).real(path))),
            (_, ["show", "--property=UnitPath"]) => {
                return Ok("UnitPath=/etc/systemd/system /usr/lib/systemd/system".into());
            }
            (_, ["show", _, unit]) => return Ok(self.show(unit)),
            (_, ["show-environment"] | ["reset-failed", _] | ["try-restart", TIMER]) => return Ok(String::new()),
            (_, ["daemon-reload"]) => self.reload(),
            (_, ["restart", unit]) => self.start(unit)?,
            (_, ["stop", HUB]) => self.state.borrow_mut().hub = None,
            (_, ["stop", TIMER]) => self.state.borrow_mut().timer = false,
            other => panic!("unexpected: {other:?}"),
        }
        self.changed();
        Ok(String::new())
    }

    fn repeat(&self, _: Option<Chore>) {}

    fn get(&self, request: &Request) -> Result<Reply> {
        let (state, url) = (self.state.borrow(), request.url.split_once("://").unwrap().1);
        let (address, path) = url.split_at(url.find('/').unwrap());
        let at_hub =
            |which: fn(Places) -> SocketAddr| state.places().is_some_and(|places| which(places).to_string() == address);
        let (status, body) = if address == API {
            let is_kubelet = request.tls.unwrap().token.is_none();
            if is_kubelet && self.server.get() == Server::RejectsKubelet {
                (401, "Unauthorized".into())
            } else {
                self.api_reply(path)?
            }
        } else if address == "127.0.0.1:10248" && state.kubelet.is_some() {
            if state.kubelet_is_healthy() { (200, "ok".into()) } else { (500, "syncloop failed".into()) }
        } else if at_hub(|places| places.status) {
            let is_unready = path == "/v1/readyz" && state.hub.as_ref().unwrap().program == "unready";
            if is_unready { (500, "no certificate yet".into()) } else { (200, "OK".into()) }
        } else if at_hub(|places| places.proxy) {
            if state.hub_works() { self.api_reply(path)? } else { (502, "no backend".into()) }
        } else {
            bail!("connection refused")
        };
        Ok(Reply { status, body })
    }

    fn process(&self, pid: u32) -> Option<Process> {
        let state = self.state.borrow();
        let daemon = if pid == HUB_PID { state.hub.as_ref()? } else { state.kubelet.as_ref()? };
        let on_disk = Disk(self).real("/bin/kubelet").metadata().ok()?;
        let inode = if self.text("/bin/kubelet") == daemon.program { on_disk.ino() } else { 0 };
        Some(Process {
            pid,
            arguments: daemon.arguments.clone(),
            directory: "/".into(),
            program: (on_disk.dev(), inode),
            age: self.kubelet_age.get(),
        })
    }

    fn peers(&self, _: u32) -> Result<Vec<SocketAddr>> {
        Ok(vec![self.state.borrow().proxy.as_deref().unwrap_or(API).parse()?])
    }

    fn listeners(&self) -> Result<Vec<SocketAddr>> {
        let own = self.state.borrow().places().map(|places| [places.status, places.proxy]);
        Ok(own.into_iter().flatten().chain(self.foreign_listener.get()).collect())
    }

    fn resolve(&self, authority: &str) -> Vec<SocketAddr> {
        authority.parse().into_iter().collect()
    }

    fn now(&self) -> Duration {
        self.clock.get()
    }

    /// Time flies, to keep the tests short.
    fn sleep(&self, time: Duration) {
        self.clock.set(self.now() + time * 25);
        let state = self.state.borrow();
        let is_admitted =
            self.server.get() == Server::Up || self.server.get() == Server::RejectsKubelet && state.kubelet_uses_hub();
        self.lease.set(self.lease.get() + u32::from(state.kubelet_works() && is_admitted));
    }

    fn passed(&self, step: Step) {
        if let Some(hook) = &*self.after_step.borrow() {
            hook(self, step);
        }
    }

    fn log(&self, _: &str) {}
}
