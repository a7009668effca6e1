//! What the master would set on a node, from files alone.

mod node;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{anyhow, ensure};
use nodewise_api_nfd::{StringMap, Taint};
use nodewise_rules::{Fate, NodeState, RuleSet};
use nodewise_verdict::store::NotKept;
use nodewise_verdict::{Account, Case, Judge, Judgement};
use serde::Serialize;

use crate::cluster::Connection;
use crate::input;
use crate::master::{ConfigFile, Rules, claimant_title, kind_word, rule_title, turned_off};
use crate::output::{self, Format, Table};

/// Show what the master would set on a node with given features, without a cluster
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl nodewise features node-1 -o yaml | kubectl nodewise dryrun -f rules.yaml --features -
  kubectl nodewise dryrun -f rules/ --features all-nodes.yaml --node node-1 -o json
  kubectl nodewise dryrun -f rules.yaml --features node.yaml --config nfd-master.conf")]
pub struct Args {
    /// NodeFeatureRules: a file, a directory, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, value_hint = clap::ValueHint::AnyPath)]
    rules: Vec<PathBuf>,
    /// NodeFeatures, or what `nfd export features` prints. May be repeated
    #[arg(long, value_name = "FILE", required = true, value_hint = clap::ValueHint::AnyPath)]
    features: Vec<PathBuf>,
    /// The node to take, if the features are of several
    #[arg(long, value_name = "NODE")]
    node: Option<String>,
    #[command(flatten)]
    config: ConfigFile,
    /// Output format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer<'a> {
    labels: &'a StringMap,
    annotations: &'a StringMap,
    extended_resources: &'a StringMap,
    taints: &'a [Taint],
}

#[expect(clippy::unused_async, reason = "all commands are called alike")]
pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let from_input = args.rules.iter().chain(&args.features).filter(|path| path.as_os_str() == "-");
    ensure!(from_input.count() < 2, "standard input can be read only once; put the rules or the features in a file");
    let rules = read_rules(&args.rules)?;
    let (key, sources) = node::read(&args.features, args.node.as_deref(), connection.namespace.as_deref())?;
    let settings = &args.config.alone(sources.own_namespace())?.settings;
    if settings.namespace_selector.is_some() {
        output::warn(
            "all NodeFeatures count here, since only a cluster can tell what nodeFeatureNamespaceSelector selects",
        );
    }

    let (mut judge, objects) = (Judge::default(), sources.accepted(&key, |_| false, |_| true));
    judge.load(rules.set(), Vec::new());
    let on_node = &NodeState::default();
    let case = Case { settings, objects: &objects, on_node, earlier: None, had_excess: false, status_of: &|_| None };
    let too_large = |NotKept(feature)| anyhow!("the feature {feature} is too large to keep");
    let (judgement, wanted) = judge.want(case, &|| ()).map_err(too_large)?;
    let account = judge.account(settings, &objects, &judgement).map_err(too_large)?;

    for object in objects.iter().filter(|object| !settings.takes_labels_of(object)) {
        if object.labels().iter().any(|labels| !labels.is_empty()) {
            output::warn(&format!(
                "the labels of NodeFeature {} are left out: denyNodeFeatureLabels is on",
                object.name
            ));
        }
    }
    for refused in &wanted.refused {
        output::warn(&format!(
            "{}: the {} {} is refused: {}",
            refused.origin, refused.kind, refused.key, refused.reason
        ));
    }
    warn_of_kinds(&account);
    warn_of_failures(&rules.set(), &judgement);

    let NodeState { labels, annotations, resources, taints } = &wanted.state;
    let answer = Answer { labels, annotations, extended_resources: resources, taints };
    output::even_if_closed(output::answer(args.output, &answer, |wide| {
        table(&wanted.state, &account, &judgement, wide)
    }))?;
    Ok(if judgement.evaluation.has_failures() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn read_rules(paths: &[PathBuf]) -> anyhow::Result<Rules> {
    let mut rules = Rules::default();
    for manifest in input::read(paths)? {
        match manifest.kind() {
            "NodeFeatureRule" => rules.read(&manifest)?,
            "NodeFeature" => {
                output::warn(&format!("{}: a NodeFeature counts only under --features", manifest.place("")));
            }
            kind => output::warn(&format!("{}: a {kind} sets nothing on a node, and is skipped", manifest.place(""))),
        }
    }
    ensure!(rules.names().next().is_some(), "the files under -f have no NodeFeatureRule");
    Ok(rules)
}

fn warn_of_kinds(account: &Account) {
    let left_out = account.claims.iter().filter(|claim| claim.fate == Fate::TurnedOff);
    for kind in left_out.map(|claim| claim.item.kind).collect::<BTreeSet<_>>() {
        output::warn(&format!("{kind}s are left out, because {}; --config can change that", turned_off(kind)));
    }
}

fn warn_of_failures(rules: &RuleSet, judgement: &Judgement) {
    for outcome in &judgement.evaluation.outcomes {
        if let Some(error) = &outcome.error {
            output::warn(&format!("{} fails: {error}", rule_title(&outcome.object, &outcome.rule)));
        }
    }
    let failing: BTreeSet<_> = judgement.evaluation.failing().collect();
    for object in rules.objects() {
        for fault in object.faults().iter().filter(|fault| !failing.contains(&(object.name(), &*fault.rule))) {
            let rule = rule_title(object.name(), &fault.rule);
            output::warn(&format!("{rule} would fail on other nodes: {}", fault.message));
        }
    }
}

fn table(state: &NodeState, account: &Account, judgement: &Judgement, wide: bool) -> String {
    if state.is_empty() {
        return "The master would set nothing on this node.\n".to_owned();
    }
    let mut table = Table::of(if wide { &["KIND", "KEY", "VALUE", "FROM"] } else { &["KIND", "KEY", "VALUE"] });
    for item in state.missing_from(&NodeState::default()) {
        let mut claims = account.claims.iter().rev();
        let winner = claims.find(|claim| claim.item == item && matches!(claim.fate, Fate::Granted(_)));
        let from = winner.map(|claim| claimant_title(&claim.by, &judgement.evaluation));
        let kind = kind_word(item.kind).to_owned();
        let value = state.get(item.kind, &item.key).unwrap_or_default().to_owned();
        table.add([kind, item.key, value].into_iter().chain(from.filter(|_| wide)));
    }
    table.render()
}
