//! Deploys the exporter from Kepler resources, and does the jobs of the chart's hooks.

mod args;
mod conditions;
mod context;
mod controllers;
mod facade;
mod hooks;
mod internal;

use std::process::ExitCode;

use nodewise_runtime::http::{Readiness, Routes, Server};
use nodewise_runtime::metrics::Metrics;
use nodewise_runtime::{daemon, flags};

use crate::args::{Args, Command};
use crate::context::Context;

fn main() -> ExitCode {
    let args: Args = flags::parse_go_style();
    daemon::run(&args.log, async {
        match &args.command {
            None => serve(&args).await,
            Some(Command::WriteCrds { directories }) => hooks::crds::write(directories),
            Some(Command::ApplyCrds) => hooks::crds::apply(args.cluster.connect().await?).await,
            Some(Command::Retire(retirement)) => hooks::retire::run(args.cluster.connect().await?, retirement).await,
        }
    })
}

async fn serve(args: &Args) -> anyhow::Result<()> {
    let (metrics, readiness) = (Metrics::new("nodewise_operator_build_info")?, Readiness::default());
    let client = args.cluster.connect().await?;
    let context = Context::new(args.settings(client.default_namespace()), client, &metrics)?;

    let routes = Routes::new(readiness.clone(), move || metrics.encode());
    Server::bind(&args.metrics_bind_address).await?.spawn(routes.clone());
    if args.health_probe_bind_address != args.metrics_bind_address {
        Server::bind(&args.health_probe_bind_address).await?.spawn(routes);
    }
    controllers::run(context, &readiness).await
}
