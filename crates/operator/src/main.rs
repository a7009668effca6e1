//! Deploys the exporter from Kepler and PowerMonitor resources, converts nodes as a YurtCluster declares, and does the
//! jobs of the chart's hooks.

mod args;
mod cluster;
mod edge;
mod error;
mod facade;
mod hooks;
mod internal;
mod monitoring;
mod objects;
mod platform;
mod rival;
mod run;
mod status;
mod takeover;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::process::ExitCode;

use nodewise_runtime::http::{Readiness, Routes, Server};
use nodewise_runtime::leader::{Election, Timing};
use nodewise_runtime::metrics::Metrics;
use nodewise_runtime::{daemon, flags, node_name};

use crate::args::{Args, Command};
use crate::run::Counters;

fn main() -> ExitCode {
    let args: Args = flags::parse_go_style();
    let election = OnceCell::<Election>::new();
    let work = async {
        match &args.command {
            None => serve(&args, &election).await,
            Some(Command::WriteCrds { directories }) => hooks::crds::write(directories),
            Some(Command::ApplyCrds) => hooks::crds::apply(args.cluster.connect().await?).await,
            Some(Command::Retire(retirement)) => hooks::retire::run(args.cluster.connect().await?, retirement).await,
            Some(Command::RetireEdge(retirement)) => {
                hooks::retire_edge::run(args.cluster.connect().await?, retirement).await
            }
        }
    };
    let resign = async {
        if let Some(election) = election.get() {
            election.resign().await;
        }
    };
    daemon::run_then(&args.log, work, resign)
}

async fn serve(args: &Args, election: &OnceCell<Election>) -> anyhow::Result<()> {
    args.upstreams.check()?;
    let (metrics, readiness) = (Metrics::new("nodewise_operator_build_info")?, Readiness::default());
    let (client, counters) = (args.cluster.connect().await?, Counters::new(&metrics)?);
    let settings = args.settings(client.default_namespace());
    let edge = args.edge.unwrap_or_default().then(|| edge::Gauges::new(&metrics)).transpose()?;

    let routes = Routes::new(readiness.clone(), move || metrics.encode());
    Server::bind(&args.metrics_bind_address).await?.spawn(routes.clone());
    if args.health_probe_bind_address != args.metrics_bind_address {
        Server::bind(&args.health_probe_bind_address).await?.spawn(routes);
    }
    let work = async || {
        let exporters = run::run(&client, &settings, &counters, &readiness);
        let Some(gauges) = &edge else { exporters.await };
        tokio::select! {
            never = exporters => never,
            never = edge::run(&client, &settings, &counters, gauges) => never,
        }
    };
    if !args.leader_elect.unwrap_or_default() {
        work().await;
    }

    let candidate = Election::new(client.clone(), rival::LEASE_NAME, identity(), Timing::default(), BTreeMap::new())?;
    let election = election.get_or_init(|| candidate);
    // A standby watches nothing. A rollout must not wait for it to lead.
    readiness.set_ready();
    loop {
        election.lead(work()).await;
        edge.iter().for_each(edge::Gauges::clear);
    }
}

/// A pod runs one operator at a time, so after a crash the next need not wait for the Lease to run out.
fn identity() -> String {
    let pod = std::env::var("POD_NAME").ok().filter(|name| !name.is_empty());
    pod.unwrap_or_else(|| format!("{}_{:032x}", node_name(None), fastrand::u128(..)))
}
