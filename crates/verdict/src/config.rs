//! The settings: defaults, then the config file, then `-options`, then flags.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use nodewise_rules::{Policy, Regex};
use nodewise_runtime::config::{Document, NfdDuration, Parsed, read_text_if_found};
use nodewise_runtime::flags::CommaList;
use nodewise_runtime::leader::Timing;
use serde::Deserialize;

use crate::args::Args;
use crate::brake::Limits;

const HOUR: NfdDuration = NfdDuration(Some(Duration::from_hours(1)));
/// The client holds a page three times over, and a NodeFeature has about 100 kB. Upstream takes 200.
const SOURCES_PER_PAGE: u32 = 20;
const PARALLELISM: usize = 10;
/// A shorter interval would only keep the master busy.
const MIN_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    no_publish: bool,
    extra_label_ns: BTreeSet<String>,
    deny_label_ns: BTreeSet<String>,
    label_white_list: String,
    enable_taints: bool,
    resync_period: Option<NfdDuration>,
    nfd_api_parallelism: Option<NonZeroUsize>,
    informer_page_size: Option<u32>,
    leader_election: LeaderElection,
    klog: BTreeMap<String, String>,
    restrictions: Restrictions,
    brake: Limits,
    removal_delay: Option<NfdDuration>,
    gc_interval: Option<NfdDuration>,
    ignore_rivals: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LeaderElection {
    lease_duration: Option<NfdDuration>,
    renew_deadline: Option<NfdDuration>,
    retry_period: Option<NfdDuration>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "they are upstream's switches, and independent")]
struct Restrictions {
    node_feature_namespace_selector: Option<NamespaceSelector>,
    disable_labels: bool,
    disable_annotations: bool,
    disable_extended_resources: bool,
    deny_node_feature_labels: bool,
    allow_overwrite: Option<bool>,
}

/// Upstream's type would skip a misspelt key without a word, and so select every namespace.
#[derive(Debug, Default, Deserialize, serde::Serialize)]
#[serde(default, rename_all = "camelCase")]
struct NamespaceSelector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Requirement>,
}

#[derive(Debug, Default, Deserialize, serde::Serialize)]
#[serde(default)]
struct Requirement {
    key: String,
    operator: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    values: Vec<String>,
}

impl NamespaceSelector {
    fn compile(&self) -> anyhow::Result<Selector> {
        use nodewise_api_nfd::syntax::{check_key, check_value};
        let requirements = self.match_expressions.iter().map(|each| (&each.key, each.values.as_slice()));
        let labels = self.match_labels.iter().map(|(key, value)| (key, std::slice::from_ref(value)));
        for (key, values) in labels.chain(requirements) {
            check_key(key)
                .and_then(|()| values.iter().try_for_each(|value| check_value(value)))
                .context(key.clone())?;
        }
        Ok(serde_json::from_value::<LabelSelector>(serde_json::to_value(self)?)?.try_into()?)
    }
}

/// What a master runs with.
#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent switches")]
pub struct Settings {
    /// What may go on a node.
    pub policy: Policy,
    /// Whether to write to no node.
    pub no_publish: bool,
    /// Whether to write even while another master seems to run.
    pub ignore_rivals: bool,
    /// Whether NodeFeatureGroups are evaluated.
    pub serves_groups: bool,
    /// Whether only the labels of our own workers' objects count.
    pub deny_third_party_labels: bool,
    /// The namespaces whose NodeFeatures count, if not all do.
    pub namespace_selector: Option<Selector>,
    /// The most nodes to update at once.
    pub parallelism: usize,
    /// NodeFeatures to list at a time, if not all.
    pub page_size: Option<u32>,
    /// How often to look at every node anyway.
    pub resync_period: Option<Duration>,
    /// How often to look for NodeFeatures that have no node.
    pub gc_interval: Option<Duration>,
    /// How long something must be unwanted before it goes.
    pub removal_delay: Duration,
    /// When the removal of a label is held.
    pub brake: Limits,
    /// Set if replicas elect a leader.
    pub election: Option<Timing>,
    /// Upstream's settings for logging.
    pub klog: BTreeMap<String, String>,
}

impl Settings {
    /// Reads the config file that the flags name, which may be missing.
    pub fn load(args: &Args) -> anyhow::Result<Parsed<Self>> {
        Self::parse(args, &read_text_if_found(&args.config)?.unwrap_or_default())
    }

    /// Takes the text of that file.
    pub fn parse(args: &Args, text: &str) -> anyhow::Result<Parsed<Self>> {
        let document = Document::parse(&args.config, text)?;
        let Parsed { value: mut file, unknown_keys } = document.decode_under::<File>(args.nfd.options())?;
        if args.nfd.options().is_some() {
            // Upstream's -options adds to these two lists, and replaces everything else.
            let alone = document.decode::<File>()?.value;
            file.extra_label_ns.extend(alone.extra_label_ns);
            file.deny_label_ns.extend(alone.deny_label_ns);
        }
        let place =
            format!("{}{}", args.config.display(), if args.nfd.options().is_some() { " or -options" } else { "" });
        Ok(Parsed { value: Self::new(args, file).context(place)?, unknown_keys })
    }

    fn new(args: &Args, file: File) -> anyhow::Result<Self> {
        let restrictions = file.restrictions;
        let list =
            |flag: &Option<CommaList>, of_file| flag.as_ref().map_or(of_file, |list| list.0.iter().cloned().collect());
        let whitelist = Some(&file.label_white_list).filter(|pattern| !pattern.is_empty());
        let whitelist = whitelist.map(|pattern| Regex::new(pattern)).transpose().context("labelWhiteList")?;
        let selector = restrictions.node_feature_namespace_selector.as_ref().map(NamespaceSelector::compile);
        ensure!(file.brake.percent <= 100, "brake.percent: expected a number from 0 to 100");
        let interval = |flag: Option<NfdDuration>, of_file| {
            flag.or(of_file).unwrap_or(HOUR).0.map(|interval| interval.max(MIN_INTERVAL))
        };
        let election = args.enable_leader_election.unwrap_or_default().then(|| file.leader_election.timing());
        election.as_ref().map(Timing::check).transpose().context("leaderElection")?;
        Ok(Self {
            policy: Policy {
                instance: args.instance.clone(),
                auto_prefix: !args.nfd.gates().disable_auto_prefix,
                extra_label_ns: list(&args.extra_label_ns, file.extra_label_ns),
                deny_label_ns: list(&args.deny_label_ns, file.deny_label_ns),
                label_whitelist: args.label_whitelist.clone().or(whitelist),
                enable_taints: args.enable_taints.unwrap_or(file.enable_taints),
                disable_labels: restrictions.disable_labels,
                disable_annotations: restrictions.disable_annotations,
                disable_extended_resources: restrictions.disable_extended_resources,
                allow_overwrite: restrictions.allow_overwrite.unwrap_or(true),
            },
            no_publish: args.no_publish.unwrap_or(file.no_publish),
            ignore_rivals: args.ignore_rivals.unwrap_or(file.ignore_rivals),
            serves_groups: args.nfd.gates().node_feature_group_api,
            deny_third_party_labels: restrictions.deny_node_feature_labels,
            namespace_selector: selector.transpose().context("restrictions.nodeFeatureNamespaceSelector")?,
            parallelism: args.nfd_api_parallelism.or(file.nfd_api_parallelism).map_or(PARALLELISM, NonZeroUsize::get),
            page_size: Some(args.informer_page_size.or(file.informer_page_size).unwrap_or(SOURCES_PER_PAGE))
                .filter(|size| *size > 0),
            resync_period: interval(args.resync_period, file.resync_period),
            gc_interval: interval(args.gc_interval, file.gc_interval),
            removal_delay: args.removal_delay.or(file.removal_delay).and_then(|delay| delay.0).unwrap_or_default(),
            brake: Limits {
                percent: args.brake_percent.unwrap_or(file.brake.percent),
                nodes: args.brake_nodes.unwrap_or(file.brake.nodes),
            },
            election,
            klog: file.klog,
        })
    }
}

impl LeaderElection {
    fn timing(&self) -> Timing {
        let usual = Timing::default();
        let or = |given: Option<NfdDuration>, usual| given.map_or(usual, |given| given.0.unwrap_or_default());
        Timing {
            lease_duration: or(self.lease_duration, usual.lease_duration),
            renew_deadline: or(self.renew_deadline, usual.renew_deadline),
            retry_period: or(self.retry_period, usual.retry_period),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn settings(text: &str, flags: &[&str]) -> anyhow::Result<Settings> {
        Ok(Settings::parse(&Args::try_parse_from(["master"].iter().chain(flags))?, text)?.value)
    }

    #[test]
    fn options_lie_over_the_file_and_flags_over_both() {
        let text = "ENABLETAINTS: yes\nextraLabelNs: [a.io]\ndenyLabelNs: [b.io]\nresyncPeriod: 2h\nbrake: {nodes: 3}";
        let options = "--options={extraLabelNs: [c.io], resyncPeriod: 0, brake: {percent: 50}}";
        let found = settings(text, &[options, "--deny-label-ns=d.io,e.io", "--enable-taints=false"]).unwrap();
        assert_eq!(Vec::from_iter(found.policy.extra_label_ns), ["a.io", "c.io"]);
        assert_eq!(Vec::from_iter(found.policy.deny_label_ns), ["d.io", "e.io"]);
        assert_eq!((found.policy.enable_taints, found.resync_period), (false, None));
        assert_eq!(found.brake, Limits { percent: 50, nodes: 3 });
        assert!(settings(text, &[]).unwrap().policy.enable_taints);
    }

    #[test]
    fn a_namespace_selector_becomes_that_of_a_watch() {
        let text = "restrictions:\n  nodeFeatureNamespaceSelector:\n    matchLabels: {tier: 1}\n    \
                    matchExpressions: [{key: a, operator: In, values: [b]}, {key: c, operator: Exists}]";
        assert_eq!(settings(text, &[]).unwrap().namespace_selector.unwrap().to_string(), "tier=1,a in (b),c");
    }

    #[test]
    fn a_mistake_is_named_by_its_key() {
        let selector = "restrictions: {nodeFeatureNamespaceSelector: ";
        for (text, key) in [
            ("labelWhiteList: '('".to_owned(), "labelWhiteList"),
            ("nfdApiParallelism: 0".to_owned(), "nfdApiParallelism"),
            ("resyncPeriod: soon".to_owned(), "resyncPeriod"),
            ("brake: {percent: 101}".to_owned(), "brake.percent"),
            ("leaderElection: {leaseDuration: 1s}".to_owned(), "leaseDuration"),
            (format!("{selector}{{matchLabels: {{a: 'b,c'}}}}}}"), "nodeFeatureNamespaceSelector"),
            (format!("{selector}{{matchExpressions: [{{key: a, operator: Is}}]}}}}"), "nodeFeatureNamespaceSelector"),
        ] {
            let message = format!("{:#}", settings(&text, &["--enable-leader-election"]).unwrap_err());
            assert!(message.starts_with('/') && message.contains(key), "{message}");
        }
    }
}
