//! What we have done to the host, or are about to. It is written before each change, and removed last.

use anyhow::{Context, Result, ensure};
use nodewise_api_yurt::Left;
use serde::{Deserialize, Serialize};

use crate::claims::Claims;
use crate::disk::{Disk, SECRET};
use crate::hub::Setup;
use crate::kubelet::Kubelet;
use crate::paths::{DROP_IN, JOURNAL, PREVIOUS_PROGRAM, ROLLBACK_UNIT, STATE, TIMER_LINK, TIMER_UNIT};

const FORMAT: u64 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    format: u64,
    pub node: String,
    pub kubelet: Kubelet,
    pub claims: Claims,
    /// The last hub that passed the proof, to which a rollback returns.
    pub proved: Option<Setup>,
    /// The hub to which the certificates and the cache on the disk belong.
    pub started: Option<Setup>,
    /// An order has begun and not ended.
    pub changing: bool,
    /// The kubelet's files may be newer than its process.
    pub restart_due: bool,
}

impl Journal {
    pub fn new(node: &str, kubelet: Kubelet) -> Self {
        let (node, claims) = (node.to_owned(), Claims::default());
        Self { format: FORMAT, node, kubelet, claims, proved: None, started: None, changing: false, restart_due: false }
    }

    pub fn load(disk: Disk) -> Result<Option<Self>> {
        if disk.exists(JOURNAL) {
            let mut journal = Self::parse(&disk.read(JOURNAL)?).with_context(|| format!("cannot use {JOURNAL}"))?;
            if journal.is_settled(disk) {
                journal.claims.refresh_taken(disk);
            }
            return Ok(Some(journal));
        }
        for path in [DROP_IN, TIMER_UNIT, TIMER_LINK, ROLLBACK_UNIT] {
            ensure!(!disk.exists(path), "{path} exists, but {JOURNAL}, which tells how to undo it, is gone");
        }
        Ok(None)
    }

    fn parse(text: &str) -> Result<Self> {
        let journal: serde_json::Value = serde_json::from_str(text)?;
        let format = journal["format"].as_u64().context("it names no format")?;
        ensure!(format == FORMAT, "it has format {format}, and this convertor knows only {FORMAT}: use a newer one");
        Ok(serde_json::from_value(journal)?)
    }

    pub fn save(&self, disk: Disk) -> Result<()> {
        disk.write(JOURNAL, &(serde_json::to_string_pretty(self)? + "\n"), SECRET)
    }

    pub fn remove(disk: Disk) -> Result<()> {
        disk.remove(PREVIOUS_PROGRAM)?;
        disk.remove(JOURNAL)?;
        disk.remove_if_empty(STATE)
    }

    /// Whether the node is converted, with no change under way.
    pub fn is_settled(&self, disk: Disk) -> bool {
        self.proved.is_some() && !self.changing && disk.exists(DROP_IN) && !disk.exists(TIMER_UNIT)
    }
}

/// What of ours is on the host, going by the disk alone.
pub fn left(disk: Disk) -> Left {
    match Journal::load(disk) {
        Ok(None) => Left::Nothing,
        Ok(Some(journal)) if journal.is_settled(disk) => Left::Hub,
        _ => Left::Parts,
    }
}
