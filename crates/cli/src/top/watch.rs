//! `--watch`: each node is asked on its own, so that a dead one holds up neither the others nor the picture.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IsTerminal};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kube::Client;
use tokio::sync::Semaphore;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, sleep_until};

use super::args::Query;
use super::live::Live;
use super::reading::{METRICS, Reading};
use super::report::{Answer, Report};
use super::survey::Survey;
use super::{notes, now, print};
use crate::exporters::{Exporter, Scraper};
use crate::output;

/// The longest that a picture waits for the slowest node.
const MAX_WAIT: Duration = Duration::from_secs(1);
const MIN_SURVEY_PAUSE: Duration = Duration::from_secs(5);
/// A large cluster's lists take long, and the API server is to spend little of its time on them.
const SURVEY_PAUSE_FACTOR: u32 = 20;

pub async fn run(client: &Client, scraper: &Scraper, query: &Query, mut survey: Survey) -> anyhow::Result<()> {
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    let is_live = query.args.output.is_none() && io::stdout().is_terminal() && !is_dumb;
    let mut sink = if is_live { Sink::Live(Box::new(Live::start()?)) } else { Sink::Plain(None) };
    // Nodes that have failed, or are likely to, queue apart from the rest.
    let lanes = [Semaphore::new(Scraper::CONCURRENCY), Semaphore::new(Scraper::CONCURRENCY / 2)];
    let ask = async |exporter: Exporter, has_failed: bool| {
        let _turn = lanes[usize::from(has_failed)].acquire().await;
        let samples = scraper.scrape(&exporter, METRICS).await;
        (exporter.node, samples.and_then(|samples| Reading::new(&samples, query)))
    };
    let resurvey = async |last_took: Duration| {
        sleep(MIN_SURVEY_PAUSE.max(last_took * SURVEY_PAUSE_FACTOR)).await;
        let start = Instant::now();
        let result = Survey::take(client, query).await;
        // The time that a failure took says nothing about the cluster's size.
        (if result.is_ok() { start.elapsed() } else { Duration::ZERO }, result)
    };

    let (mut answers, mut asked) = (BTreeMap::<String, Answer>::new(), BTreeSet::new());
    let (mut asking, mut surveying) = (FuturesUnordered::new(), Box::pin(resurvey(Duration::ZERO)));
    let (mut ticks, mut picture_at, mut survey_failure) = (interval(query.args.interval), None, None);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            _ = ticks.tick() => {
                for exporter in survey.nodes.values().flatten().filter(|found| asked.insert(found.node.clone())) {
                    let has_failed = answers.get(&exporter.node).is_some_and(|answer| answer.failure.is_some());
                    asking.push(ask(exporter.clone(), has_failed || !exporter.is_ready));
                }
                picture_at.get_or_insert(Instant::now() + MAX_WAIT.min(query.args.interval * 3 / 4));
            }
            Some((node, result)) = asking.next() => {
                asked.remove(&node);
                answers.entry(node).or_default().update(result);
                picture_at = picture_at.map(|later| if asked.is_empty() { Instant::now() } else { later });
            }
            (took, result) = &mut surveying => {
                survey_failure = result.map(|newer| survey = newer).err().map(|error| format!("{error:#}"));
                answers.retain(|node, _| survey.nodes.contains_key(node));
                surveying.set(resurvey(took));
            }
            () = sleep_until(picture_at.unwrap_or_else(Instant::now)), if picture_at.is_some() => {
                picture_at = None;
                if !answers.is_empty() || asked.is_empty() {
                    let report = Report::new(query, &survey, &answers, now());
                    let problems = survey_failure.iter().cloned().chain(notes::problems(&report)).collect();
                    sink.show(report, problems, query)?;
                }
            }
            result = sink.until_quit(query) => return result,
        }
    }
}

enum Sink {
    Live(Box<Live>),
    /// With the problems of the last answer, if there was one.
    Plain(Option<Vec<String>>),
}

impl Sink {
    fn show(&mut self, report: Report, problems: Vec<String>, query: &Query) -> anyhow::Result<()> {
        match self {
            Self::Live(live) => live.show(report, problems, query),
            Self::Plain(told) => {
                print(&report, query, told.is_none())?;
                for problem in problems.iter().filter(|problem| !told.iter().flatten().any(|old| old == *problem)) {
                    output::warn(problem);
                }
                *told = Some(problems);
                Ok(())
            }
        }
    }

    async fn until_quit(&mut self, query: &Query) -> anyhow::Result<()> {
        match self {
            Self::Live(live) => live.until_quit(query).await,
            Self::Plain(_) => std::future::pending().await,
        }
    }
}
