//! Describes this node in a NodeFeature.
//!
//! [`events`] says what has changed, [`survey`] reads that and derives the labels, and [`publish`] writes the object if
//! it differs. [`cycle`] drives the three.

mod args;
mod config;
mod cycle;
mod events;
mod publish;
mod survey;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;
use nodewise_discovery::Host;
use nodewise_runtime::http::{Readiness, Routes, Server};
use nodewise_runtime::metrics::Metrics;
use nodewise_runtime::{daemon, flags};

use crate::args::Args;
use crate::config::LiveConfig;
use crate::events::Events;
use crate::publish::Publisher;
use crate::survey::{Gauges, Survey};

fn main() -> ExitCode {
    let args: Args = flags::parse_go_style();
    let config = LiveConfig::load(args.config.clone(), args.nfd.options(), args.overrides.clone());
    let klog = config.as_ref().map(|config| config.settings().klog.clone()).unwrap_or_default();
    daemon::run(&args.nfd.log(&klog), async { serve(&args, config?).await })
}

async fn serve(args: &Args, mut config: LiveConfig) -> anyhow::Result<()> {
    config.announce();
    let node_name = nodewise_runtime::node_name(args.node_name.as_deref());
    let new_host = || Host::new(node_name.clone(), args.host_root.clone());
    let (metrics, readiness) = (Metrics::new("nfd_worker_build_info")?, Readiness::default());
    let gauges = Gauges::new(&node_name, &metrics)?;
    if args.oneshot {
        return describe_once(args, &node_name, Survey::new(new_host, config, gauges)).await;
    }
    Server::bind(&args.port.address()).await?.spawn(Routes::new(readiness.clone(), move || metrics.encode()));
    // Each round lasts until `noPublish` changes, so that publishing always starts from the published object.
    loop {
        let mut survey = Survey::new(new_host, config, gauges.clone());
        let publisher = connect(args, &node_name, &survey).await?;
        Box::pin(cycle::run(&mut survey, publisher, &readiness)).await;
        config = survey.into_config();
    }
}

async fn connect(args: &Args, node_name: &str, survey: &Survey) -> anyhow::Result<Option<Publisher>> {
    if survey.settings().no_publish {
        return Ok(None);
    }
    Ok(Some(Publisher::new(args.cluster.connect().await?, node_name.to_owned())))
}

async fn describe_once(args: &Args, node_name: &str, mut survey: Survey) -> anyhow::Result<()> {
    let mut events = Events::new(survey.targets());
    let Some(mut publisher) = connect(args, node_name, &survey).await? else {
        survey.begin(None, &mut events).await;
        let json = publish::preview(node_name, &survey.description())?;
        return writeln!(std::io::stdout(), "{json}").context("cannot print the NodeFeature");
    };
    survey.begin(publisher.read().await.context("cannot read the published features")?, &mut events).await;
    publisher.publish(&survey.description()).await.map(drop).context("cannot publish the features")
}
