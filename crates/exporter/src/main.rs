//! Serves the energy use of this machine and its workloads as Kepler's Prometheus metrics.

mod accounts;
mod auth;
mod config;
mod exposition;
mod identity;
mod labels;
mod monitor;
mod own_metrics;
mod pods;

use std::io::Write;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nodewise_runtime::http::{Readiness, Routes, Server, WebConfig};
use nodewise_runtime::{cluster, daemon};

use crate::config::{Config, Flags, Web};
use crate::exposition::View;
use crate::monitor::{Handle, Running};

const TABLE_INTERVAL: Duration = Duration::from_secs(2);

fn main() -> ExitCode {
    let flags = Flags::parse_from(std::env::args_os()).unwrap_or_else(|error| error.exit());
    let (log, config) = Config::load(flags);
    daemon::run(&log, async { serve(config?).await })
}

async fn serve(config: Config) -> anyhow::Result<()> {
    tracing::debug!(settings = config.summary, "starting");
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let has_tokens = config.kube.as_ref().is_some_and(|kube| kube.auth.is_some());
    let servers = bind(&config.web, has_tokens).await?;
    let pods = Arc::default();
    let mut protection = None;
    if let Some(kube) = config.kube {
        let client = cluster::connect(kube.config_file.as_deref()).await?;
        protection = kube.auth.map(|settings| (client.clone(), settings));
        tokio::spawn(pods::follow(client, config.books.node_name.clone(), Arc::clone(&pods)));
    }

    // Scrapes wait in the sockets' queues until there is a first window to show.
    let monitor = monitor::start(config.sampling, config.books, pods)?;
    let mut routes = routes(&monitor, config.web.serves_metrics);
    if let Some((client, settings)) = protection {
        routes = auth::protect(routes, client, settings);
    }
    for server in servers {
        server.spawn(routes.clone());
    }
    if config.prints_table {
        print_tables(&monitor.handle).await;
    }
    std::future::pending().await
}

async fn bind(web: &Web, has_tokens: bool) -> anyhow::Result<Vec<Server>> {
    let load = if has_tokens { WebConfig::load_for_tokens } else { WebConfig::load };
    let security = web.config_file.as_deref().map(load).transpose()?;
    let mut servers = Vec::new();
    for address in &web.addresses {
        let server = Server::bind(address).await?;
        servers.push(if let Some(security) = &security { server.secured(security.clone()) } else { server });
    }
    Ok(servers)
}

fn routes(monitor: &Running, serves_metrics: bool) -> Routes {
    let readiness = Readiness::default();
    readiness.set_ready();
    let (handle, own_metrics) = (monitor.handle.clone(), monitor.own_metrics.clone());
    let metrics = move |wanted| {
        let (handle, own_metrics) = (handle.clone(), own_metrics.clone());
        async move {
            let answer = handle.ask(View::Metrics(wanted)).await;
            answer.unwrap_or_else(|| exposition::without_accounts(&own_metrics, wanted))
        }
    };
    let routes =
        if serves_metrics { Routes::negotiated(readiness, metrics) } else { Routes::without_metrics(readiness) };
    let handle = monitor.handle.clone();
    routes.with_health(move || handle.is_healthy())
}

/// Prints until standard output is closed. A reader that is slow holds up only the tables.
async fn print_tables(monitor: &Handle) {
    loop {
        tokio::time::sleep(TABLE_INTERVAL).await;
        let table = monitor.ask(View::Table).await.unwrap_or_default();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || std::io::stdout().write_all(&table)).await {
            tracing::warn!(%error, "cannot print the table, and will not try again");
            return;
        }
    }
}

/// A release build aborts on a panic, so a lock is never poisoned there.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
