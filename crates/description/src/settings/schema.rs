//! The config file, as Node Feature Discovery's worker spells it.

use std::str::FromStr;

use nodewise_api_nfd::StringMap;
use nodewise_discovery::{CpuConfig, FakeConfig, KernelConfig, LocalConfig, PciConfig, UsbConfig};
use nodewise_rules::Regex;
use nodewise_runtime::config::NfdDuration;
use nodewise_runtime::flags::CommaList;
use serde::Deserialize;

use crate::custom::CustomRule;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct File {
    pub(super) core: Core,
    pub(super) sources: Sources,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Core {
    pub(super) sleep_interval: Option<NfdDuration>,
    pub(super) feature_sources: Option<Vec<String>>,
    pub(super) label_sources: Option<Vec<String>>,
    /// The old name of `labelSources`.
    pub(super) sources: Option<Vec<String>>,
    pub(super) label_white_list: Option<Pattern>,
    pub(super) no_publish: bool,
    pub(super) no_publish_features: Vec<String>,
    pub(super) owner_refs: Option<Owners>,
    pub(super) no_owner_refs: bool,
    pub(super) klog: StringMap,
}

/// Spelt out, since keys under `#[serde(flatten)]` would be neither checked nor matched in any case.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Sources {
    pub(super) cpu: CpuConfig,
    pub(super) kernel: KernelConfig,
    pub(super) pci: PciConfig,
    pub(super) usb: UsbConfig,
    pub(super) fake: FakeConfig,
    pub(super) local: LocalConfig,
    pub(super) custom: Vec<CustomRule>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Pattern(pub(super) Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Regex::new(&text).map(Self).map_err(|error| error.to_string())
    }
}

/// Who owns the object. A pod or DaemonSet would take the labels with it, so the Node stands in for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub enum Owners {
    /// The object goes when the machine does.
    Node,
    /// The object stays until it is deleted.
    Nobody,
}

impl TryFrom<Vec<String>> for Owners {
    type Error = &'static str;

    fn try_from(names: Vec<String>) -> Result<Self, Self::Error> {
        let known = ["node", "pod", "ds"].into_iter().filter(|known| names.iter().any(|name| name == known)).count();
        match names.len() {
            0 => Ok(Self::Nobody),
            count if count == known => Ok(Self::Node),
            _ => Err("expected any of node, pod and ds, each at most once"),
        }
    }
}

impl FromStr for Owners {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let Ok(CommaList(names)) = text.parse();
        names.try_into()
    }
}
