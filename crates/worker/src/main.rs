//! Describes this node in a NodeFeature.

mod object;
mod publisher;
mod scanner;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use futures::StreamExt;
use nodewise_discovery::Host;
use nodewise_runtime::cluster::{ClusterArgs, retry_delay};
use nodewise_runtime::daemon;
use nodewise_runtime::flags::{self, PortArgs};
use nodewise_runtime::http::{Readiness, Routes, Server};
use nodewise_runtime::log::{LogArgs, chain};
use nodewise_runtime::metrics::Metrics;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use crate::publisher::Publisher;
use crate::scanner::Scanner;

const RESCAN_INTERVAL: Duration = Duration::from_mins(1);
/// If someone else keeps rewriting our object, we answer no faster than this.
const WRITE_INTERVAL: Duration = Duration::from_secs(1);

/// Describes this node in a NodeFeature, from which the master labels it
#[derive(Debug, clap::Parser)]
#[command(version)]
#[command(after_help = "The object is written to $KUBERNETES_NAMESPACE, else to the context's or the pod's namespace.")]
struct Args {
    /// This node's name [default: the host name]
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    node_name: Option<String>,
    /// Read the host's files below this directory [default: /host-sys and the like where they exist, else /]
    #[arg(long, value_name = "DIRECTORY", value_parser = flags::directory)]
    host_root: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    port: PortArgs,
    #[command(flatten)]
    log: LogArgs,
}

fn main() -> ExitCode {
    let args: Args = flags::parse_go_style();
    daemon::run(&args.log, serve(&args))
}

async fn serve(args: &Args) -> anyhow::Result<()> {
    let node_name = nodewise_runtime::node_name(args.node_name.as_deref());
    let (metrics, readiness) = (Metrics::new("nfd_worker_build_info")?, Readiness::default());
    let scanner = Scanner::new(Host::new(node_name.clone(), args.host_root.clone()), &node_name, &metrics)?;
    let publisher = Publisher::new(args.cluster.connect().await?, node_name);
    Server::bind(&args.port.address()).await?.spawn(Routes::new(readiness.clone(), move || metrics.encode()));
    keep_published(scanner, publisher, &readiness).await
}

async fn keep_published(mut scanner: Scanner, mut publisher: Publisher, readiness: &Readiness) -> ! {
    let mut events = publisher.watch();
    let mut rescan = interval(RESCAN_INTERVAL);
    rescan.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut due, mut not_before, mut failures) = (false, Instant::now(), 0_u32);
    loop {
        tokio::select! {
            Some(event) = events.next() => {
                publisher.observe(event);
                due = true;
            }
            // The first scan waits for the published object, whose values stand in for what cannot be read.
            _ = rescan.tick(), if publisher.is_synced() => {
                scanner.scan(publisher.published_features()).await;
                due = true;
            }
            () = sleep_until(not_before), if due && scanner.latest().is_some() => {
                let Some(found) = scanner.latest() else { continue };
                match publisher.publish(found).await {
                    Ok(wrote) => {
                        readiness.set_ready();
                        (due, failures) = (false, 0);
                        not_before = Instant::now() + if wrote { WRITE_INTERVAL } else { Duration::ZERO };
                    }
                    Err(error) => {
                        tracing::warn!(error = chain(error.as_ref()), "cannot publish the features; trying again");
                        failures = failures.saturating_add(1);
                        not_before = Instant::now() + retry_delay(failures).max(WRITE_INTERVAL);
                    }
                }
            }
        }
    }
}
