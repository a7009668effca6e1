//! Serves the energy use of this machine and its workloads as Kepler's Prometheus metrics.

mod accounts;
mod args;
mod exposition;
mod identity;
mod labels;
mod monitor;
mod own_metrics;
mod pods;

use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use clap::Parser;
use nodewise_runtime::http::{Readiness, Routes, Server};
use nodewise_runtime::{cluster, daemon};

use crate::args::Args;
use crate::monitor::Monitor;

fn main() -> ExitCode {
    let args = Args::parse();
    daemon::run(&args.log, serve(&args))
}

async fn serve(args: &Args) -> anyhow::Result<()> {
    let mut servers = Vec::new();
    for address in &args.listen_addresses {
        servers.push(Server::bind(address).await?);
    }
    let pods = Arc::default();
    if args.kube_enable {
        let client = cluster::connect(args.kube_config.as_deref()).await?;
        tokio::spawn(pods::follow(client, args.node_name(), Arc::clone(&pods)));
    }

    // Scrapes wait in the sockets' queues until there is a first window to show.
    let monitor = Monitor::start(args, pods)?;
    let (exposition, is_healthy) = (monitor.exposition(), monitor.health());
    std::thread::Builder::new().name("monitor".to_owned()).spawn(|| monitor.run()).context("cannot start a thread")?;

    let readiness = Readiness::default();
    readiness.set_ready();
    let routes = Routes::new(readiness, move || lock(&exposition).body()).with_health(is_healthy);
    for server in servers {
        server.spawn(routes.clone());
    }
    std::future::pending().await
}

/// A release build aborts on a panic, so a lock is never poisoned there.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
