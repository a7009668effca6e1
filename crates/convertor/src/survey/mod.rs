//! The look around before a conversion. It changes nothing, and fails with the reason to refuse.

mod footprint;

use std::fs::File;
use std::io::Seek;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nodewise_api_yurt::{Flags, Hub, Role, command_line};

use crate::api::{self, Api};
use crate::disk::{self, Disk};
use crate::host::{Host, Process};
use crate::hub::{self, Places, Setup};
use crate::journal::{self, Journal};
use crate::kubelet::service::{self, KubeletService};
use crate::kubelet::{self, Kubelet, redirect};
use crate::paths::{HUB, HUB_BOOTSTRAP, HUB_UNIT, KUBELET};
use crate::pflag::CommandLine;
use crate::systemd::Systemd;
use crate::{timer, unit, wait};

/// For a kubelet that has only just been started.
const HEALTH_PATIENCE: Duration = Duration::from_secs(5);

/// A conversion that may go ahead.
pub struct Plan {
    /// Not yet saved.
    pub journal: Journal,
    pub setup: Setup,
}

pub fn is_object_name(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b".-".contains(&byte);
    name.len() <= 253 && name.starts_with(|first: char| first.is_ascii_alphanumeric()) && name.bytes().all(allowed)
}

/// The running kubelet, which must be that of this Node.
pub fn own_kubelet(host: &dyn Host, node: &str) -> Result<Process> {
    let process = running_kubelet(host)?;
    let found = kubelet::node_name(Disk(host), &process.arguments)?;
    ensure!(found == node, "the order is for the node {node}, but the kubelet here is that of {found}");
    Ok(process)
}

fn running_kubelet(host: &dyn Host) -> Result<Process> {
    let process = service::find(host)?.pid().and_then(|pid| host.process(pid));
    process.with_context(|| format!("{KUBELET} is not running"))
}

/// The kubelet as its owner has it now, in a journal that is new or carries on the old one.
pub fn kubelet(host: &dyn Host, node: &str, old: Option<Journal>) -> Result<Journal> {
    let (disk, unit) = (Disk(host), service::find(host)?);
    let service = KubeletService::read(host, &unit)?;
    service::check_containers_survive(disk, &unit)?;
    let Some(mut journal) = old else {
        let process = own_kubelet(host, node)?;
        service.check_unchanged(disk, &process)?;
        let kubelet = Kubelet::read(disk, &service.command, &process.arguments, &process.directory)?;
        wait::until(host, HEALTH_PATIENCE, || kubelet.check_health(host))
            .context("the kubelet was unwell beforehand")?;
        return Ok(Journal::new(node, kubelet));
    };
    // Our own unfinished work may have left the kubelet in any state, so neither a process nor health is required.
    let process = unit.pid().and_then(|pid| host.process(pid));
    if let Some(process) = process.as_ref().filter(|process| !redirect::applies_to(process)) {
        service.check_unchanged(disk, process)?;
    }
    if let Some(arguments) = &service.arguments {
        let name = kubelet::node_name(disk, arguments)?;
        ensure!(name == node, "after a restart the kubelet would be that of {name}, not of {node}");
    }
    let directory = process.as_ref().map_or(Path::new("/"), |process| &process.directory);
    journal.kubelet = match service.arguments.as_deref().or(process.as_ref().map(redirect::own_arguments)) {
        Some(arguments) => match Kubelet::read(disk, &service.command, arguments, directory) {
            Err(_) if process.is_none() => Kubelet { command: service.command, ..journal.kubelet },
            kubelet => kubelet?,
        },
        None => Kubelet { command: service.command, ..journal.kubelet },
    };
    Ok(journal)
}

pub fn plan(host: &dyn Host, journal: Journal, hub: &Hub, program: Option<&File>) -> Result<Plan> {
    let digest = if let Some(mut file) = program {
        file.rewind().and_then(|()| disk::digest(file)).context("cannot read the hub's program")?
    } else {
        let same = journal.proved.as_ref().filter(|proved| proved.image == hub.image);
        let installed = same.and_then(|proved| hub::installed_digest(Disk(host), &proved.program));
        let intact = installed.filter(|digest| same.is_some_and(|proved| proved.program_digest == *digest));
        intact.with_context(|| format!("no --hub-program was given, and that of {} is not on the host", hub.image))?
    };
    plan_with(host, journal, hub, digest)
}

fn plan_with(host: &dyn Host, mut journal: Journal, hub: &Hub, program_digest: String) -> Result<Plan> {
    let (disk, kubelet) = (Disk(host), &journal.kubelet);
    let mut flags = hub.flags.clone();
    flags.entry("server-addr".into()).or_insert_with(|| kubelet.server.clone());
    flags.entry("bootstrap-file".into()).or_insert_with(|| HUB_BOOTSTRAP.into());
    let arguments = command_line(&flags);
    if let Some(odd) = arguments.iter().flat_map(|argument| argument.chars()).find(|&one| !unit::can_hold(one)) {
        bail!("a flag of the hub holds the character U+{:04X}, which systemd cannot pass on", u32::from(odd));
    }
    let places = Places::of(&arguments)?;

    check_servers(host, kubelet, &arguments, &places)?;
    check_no_other_hub(host, &journal, &places)?;
    timer::service_text(disk)?;
    let access = kubelet.access(disk)?;
    let setup = Setup {
        role: hub.role,
        image: hub.image.clone(),
        program: footprint::program_path(disk, &journal).into(),
        program_digest,
        arguments,
        authority_digest: disk::digest(&*access.tls(disk)?.authority)?,
        kubelet_command: kubelet.command.clone(),
    };
    access.for_hub(disk, &setup.server())?;
    footprint::claim(disk, &mut journal, &setup, &places)?;
    Api::new(host, &journal).renewal()?;
    Ok(Plan { journal, setup })
}

fn check_servers(host: &dyn Host, kubelet: &Kubelet, arguments: &[String], places: &Places) -> Result<()> {
    let is_hub = |server: &str| -> Result<bool> {
        let is_local = |ip: std::net::IpAddr| {
            let is_dummy = ip == std::net::Ipv4Addr::new(169, 254, 2, 1);
            ip.is_loopback() || ip.is_unspecified() || is_dummy || [places.proxy.ip(), places.status.ip()].contains(&ip)
        };
        let is_hub_port = |port| places.ports.contains(&port) || [10261, 10268].contains(&port);
        Ok(api::addresses(host, server)?.iter().any(|address| is_local(address.ip()) && is_hub_port(address.port())))
    };
    let server = &kubelet.server;
    ensure!(!is_hub(server)?, "the kubelet already goes through a hub that is not ours, at {server}");
    ensure!(server.starts_with("https://"), "the kubelet's server, {server}, is not https");
    for server in CommandLine(arguments).value("server-addr").unwrap_or_default().split(',') {
        ensure!(!is_hub(server)?, "the hub's server-addr, {server}, is the hub itself");
        ensure!(
            server.starts_with("https://") || !server.contains("://"),
            "the hub's server-addr, {server}, is not https"
        );
    }
    Ok(())
}

fn check_no_other_hub(host: &dyn Host, journal: &Journal, places: &Places) -> Result<()> {
    let disk = Disk(host);
    let is_ours = journal.claims.covers(HUB_UNIT);
    let exists = Systemd(host).show(HUB)?.exists() || disk.exists(HUB_UNIT);
    ensure!(is_ours || !exists, "the host has a {HUB} that is not ours");
    for manifest in
        journal.kubelet.static_pods.iter().flat_map(|path| disk.list(path).into_iter().chain([path.clone()]))
    {
        let is_hidden = manifest.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let runs_hub = |line: &str| line.contains("image") && (line.contains("yurthub") || line.contains("yurt-hub"));
        let is_hub = !is_hidden && disk.read(&manifest).is_ok_and(|text| text.lines().any(runs_hub));
        ensure!(!is_hub, "the static pod {} is a hub that is not ours", manifest.display());
    }
    let running = Systemd(host).main_process(HUB)?.map(|process| process.arguments);
    let known = running.iter().chain(journal.started.iter().map(|setup| &setup.arguments));
    let own: Vec<_> =
        known.filter_map(|arguments| Places::of(arguments).ok()).flat_map(|places| places.ports).collect();
    let mut listeners = host.listeners()?.into_iter();
    if let Some(busy) = listeners.find(|socket| places.ports.contains(&socket.port()) && !own.contains(&socket.port()))
    {
        bail!("another program listens on {busy}, and the hub needs that port");
    }
    Ok(())
}

/// Prints the findings, and fails if a hub with the default flags would be refused.
pub fn describe(host: &dyn Host, print: &mut dyn FnMut(&str)) -> Result<()> {
    let disk = Disk(host);
    print(&format!("of ours on the host: {:?}", journal::left(disk)));
    let old = Journal::load(disk)?;
    if let Some(proved) = old.as_ref().and_then(|journal| journal.proved.as_ref()) {
        print(&format!("hub: {} as {}, in {}", proved.image, proved.role, proved.program));
    }
    let node = match &old {
        Some(journal) => journal.node.clone(),
        None => kubelet::node_name(disk, &running_kubelet(host)?.arguments)?,
    };
    print(&format!("node: {node}"));
    let journal = kubelet(host, &node, old)?;
    let Kubelet { command, server, kubeconfig, healthz, .. } = &journal.kubelet;
    print(&format!("ExecStart: {command}\nkubeconfig: {}\nserver: {server}", kubeconfig.display()));
    print(&format!("healthz: {}", healthz.map_or_else(|| "off".into(), |address| address.to_string())));
    let hub = Hub { role: Role::Edge, image: String::new(), flags: Flags::new() };
    plan_with(host, journal, &hub, String::new()).map(drop)
}
