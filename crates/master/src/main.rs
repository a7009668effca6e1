//! Labels every node as its NodeFeatures ask.

mod controller;
mod object;
mod queue;
mod sources;
mod update;
mod view;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use nodewise_runtime::cluster::ClusterArgs;
use nodewise_runtime::daemon;
use nodewise_runtime::flags::{self, PortArgs};
use nodewise_runtime::http::{Readiness, Routes, Server};
use nodewise_runtime::log::LogArgs;
use nodewise_runtime::metrics::Metrics;

use crate::controller::Controller;

/// Labels every node as its NodeFeatures ask
#[derive(Debug, clap::Parser)]
#[command(version)]
#[command(after_help = "The workers' namespace is $KUBERNETES_NAMESPACE, else the context's or the pod's.")]
struct Args {
    /// The most nodes to update at once
    #[arg(long = "nfd-api-parallelism", value_name = "COUNT", default_value = "10")]
    parallelism: NonZeroUsize,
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
    let (metrics, readiness) = (Metrics::new("nfd_master_build_info")?, Readiness::default());
    let controller = Controller::new(args.cluster.connect().await?, &metrics)?;
    Server::bind(&args.port.address()).await?.spawn(Routes::new(readiness.clone(), move || metrics.encode()));
    controller.run(args.parallelism.get(), &readiness).await
}
