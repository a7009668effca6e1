//! Gives every node what its NodeFeatures and the rules call for.

mod controller;
mod meters;
mod queue;
mod rivals;
mod store;
mod view;
mod write;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::process::ExitCode;
use std::rc::Rc;

use nodewise_runtime::config::Parsed;
use nodewise_runtime::http::{Readiness, Routes, Server};
use nodewise_runtime::leader::Election;
use nodewise_runtime::metrics::Metrics;
use nodewise_runtime::{daemon, flags, node_name};
use nodewise_verdict::{Args, Settings};

use crate::controller::Controller;
use crate::meters::Meters;
use crate::rivals::{INSTANCE_ANNOTATION, LEASE_NAME};

fn main() -> ExitCode {
    let args: Args = flags::parse_go_style();
    let settings = Settings::load(&args);
    let log = args.nfd.log(settings.as_ref().map_or(&BTreeMap::new(), |settings| &settings.value.klog));
    let election = OnceCell::<Election>::new();
    let resign = async {
        if let Some(election) = election.get() {
            election.resign().await;
        }
    };
    daemon::run_then(&log, async { serve(&args, settings?, &election).await }, resign)
}

async fn serve(args: &Args, settings: Parsed<Settings>, election: &OnceCell<Election>) -> anyhow::Result<()> {
    for key in &settings.unknown_keys {
        tracing::warn!(key, "the config has a key that means nothing to the master");
    }
    let (settings, client) = (Rc::new(settings.value), args.cluster.connect().await?);
    if args.prune.unwrap_or_default() {
        return write::prune(client, &settings).await;
    }
    let (metrics, readiness) = (Metrics::new("nfd_master_build_info")?, Readiness::default());
    let meters = Meters::new(&metrics)?;
    Server::bind(&args.port.address()).await?.spawn(Routes::new(readiness.clone(), move || metrics.encode()));

    let [pod, node] = ["POD_NAME", "NODE_NAME"].map(|name| node_name(std::env::var(name).ok().as_deref()));
    let control = async || {
        meters.leading.set(1);
        Controller::new(client.clone(), Rc::clone(&settings), meters.clone(), &pod).run(&readiness).await
    };
    let Some(timing) = settings.election else { control().await };

    let identity = format!("{node}_{:032x}", fastrand::u128(..));
    let annotations = [(INSTANCE_ANNOTATION.to_owned(), args.instance.clone())].into();
    let candidate = Election::new(client.clone(), LEASE_NAME, identity, timing, annotations)?;
    let election = election.get_or_init(|| candidate);
    // A standby watches nothing and keeps nothing. A rollout must not wait for it to lead.
    readiness.set_ready();
    loop {
        election.lead(control()).await;
        meters.stand_by();
    }
}
