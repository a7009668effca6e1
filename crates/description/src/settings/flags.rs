//! The part of the command line that bears on the settings.

use nodewise_runtime::flags::{self, CommaList};

use super::Owners;

/// The flags that win over the config file.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Overrides {
    /// The sources to read, in order; -name takes one away [default: all]
    #[arg(long, value_name = "NAME,...")]
    pub feature_sources: Option<CommaList>,
    /// The sources that give labels, likewise [default: all]
    #[arg(long, value_name = "NAME,...")]
    pub label_sources: Option<CommaList>,
    /// Do not contact a cluster
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub no_publish: Option<bool>,
    /// Features to leave out of the object, such as pci.device or pci.*; they still give labels
    #[arg(long, value_name = "NAME,...")]
    pub no_publish_features: Option<CommaList>,
    /// Any of node, pod and ds makes the Node the object's owner; empty means none [default: node]
    #[arg(long, value_name = "NAME,...")]
    pub owner_refs: Option<Owners>,
    /// The same as --owner-refs=
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub no_owner_refs: Option<bool>,
}
