//! The command line: upstream's flags, and a few of ours.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use nodewise_rules::Regex;
use nodewise_runtime::cluster::ClusterArgs;
use nodewise_runtime::config::NfdDuration;
use nodewise_runtime::flags::{self, CommaList, PortArgs};
use nodewise_runtime::nfd::NfdArgs;

/// Gives every node the labels, annotations, taints and resources that its features and the rules call for
#[derive(Debug, clap::Parser)]
#[command(name = "nodewise-master", version)]
#[command(after_help = "The workers' namespace is $KUBERNETES_NAMESPACE, else the context's or the pod's.")]
#[expect(missing_docs, reason = "clap would show a comment on a flattened field in the help")]
pub struct Args {
    /// The config file, which may be missing. Flags override it
    #[arg(long, value_name = "FILE", default_value = "/etc/kubernetes/node-feature-discovery/nfd-master.conf")]
    #[arg(value_parser = flags::path)]
    pub config: PathBuf,
    /// Track what is ours under this name, to share nodes with another master
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true, value_parser = instance)]
    pub instance: String,
    /// Remove all that a master has put on the nodes, and exit
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = flags::boolean)]
    pub prune: Option<bool>,
    /// Stand by unless this replica holds the Lease
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = flags::boolean)]
    pub enable_leader_election: Option<bool>,
    /// Write to no node, and delete nothing
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = flags::boolean)]
    pub no_publish: Option<bool>,
    /// Let rules taint nodes
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = flags::boolean)]
    pub enable_taints: Option<bool>,
    /// Label prefixes that are allowed whatever else denies them
    #[arg(long, value_name = "PREFIX,...")]
    pub extra_label_ns: Option<CommaList>,
    /// Label prefixes to refuse; *.example.com stands for its subdomains
    #[arg(long, value_name = "PREFIX,...")]
    pub deny_label_ns: Option<CommaList>,
    /// Set only labels whose name, after the slash, matches this
    #[arg(long, value_name = "REGEX", value_parser = Regex::new)]
    pub label_whitelist: Option<Regex>,
    /// How often to look at every node even if nothing has changed; 0 for never [default: 1h]
    #[arg(long, value_name = "DURATION")]
    pub resync_period: Option<NfdDuration>,
    /// The most nodes to update at once [default: 10]
    #[arg(long, value_name = "COUNT")]
    pub nfd_api_parallelism: Option<NonZeroUsize>,
    /// NodeFeatures to list at a time; 0 for all [default: 20]
    #[arg(long, value_name = "COUNT")]
    pub informer_page_size: Option<u32>,
    /// Hold back a label's removal from more than this share of the nodes; 100 for never [default: 20]
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(..=100))]
    pub brake_percent: Option<u8>,
    /// But only if they are at least this many [default: 10]
    #[arg(long, value_name = "COUNT")]
    pub brake_nodes: Option<usize>,
    /// Remove nothing from a node until it has been unwanted for this long [default: 0]
    #[arg(long, value_name = "DURATION")]
    pub removal_delay: Option<NfdDuration>,
    /// How often to delete NodeFeatures for nodes that do not exist; 0 for only when a node is deleted [default: 1h]
    #[arg(long, value_name = "DURATION")]
    pub gc_interval: Option<NfdDuration>,
    /// Write even while another master seems to run
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = flags::boolean)]
    pub ignore_rivals: Option<bool>,
    #[command(flatten)]
    pub nfd: NfdArgs,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    #[command(flatten)]
    pub port: PortArgs,
}

/// It becomes the start of an annotation's key. Kubernetes checks such a key in lower case, and allows no `_` there.
fn instance(text: &str) -> Result<String, &'static str> {
    let is_valid =
        text.is_empty() || nodewise_api_nfd::syntax::check_key(&format!("{}/a", text.to_lowercase())).is_ok();
    if is_valid && text.len() <= 200 && !text.contains('/') {
        Ok(text.to_owned())
    } else {
        Err("expected up to 200 letters, digits, '-' or '.', with a letter or digit at each end")
    }
}
