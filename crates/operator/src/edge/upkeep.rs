//! Looks after the components when the spec or one of their objects has changed, and not each time a node does.

use kube::Client;
use tokio::time::Instant;

use super::components::{self, Findings, Mode};
use super::resource::Declaration;
use crate::cluster::{Cluster, Watches};
use crate::error::Error;

pub struct Upkeep {
    cluster: Cluster,
    watches: Watches,
    findings: Findings,
    /// What the findings hold for, while they do.
    occasion: Option<Occasion>,
    due: Option<Instant>,
}

#[derive(PartialEq)]
struct Occasion {
    uid: Option<String>,
    generation: Option<i64>,
    hubs_remain: bool,
    mode: Mode,
}

impl Upkeep {
    pub fn new(client: &Client) -> Self {
        let (cluster, watches) = (Cluster::for_edge(client.clone()), Watches::new(client.clone()));
        Self { cluster, watches, findings: Findings::default(), occasion: None, due: None }
    }

    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    /// When it must look again although nothing has changed.
    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// It may be dropped at any time.
    pub async fn changed(&mut self) {
        self.watches.changed().await;
        self.occasion = None;
    }

    /// After an error, the findings have it as a missing prerequisite.
    pub async fn refresh(
        &mut self,
        declared: Option<&Declaration>,
        hubs_remain: bool,
        mode: Mode,
    ) -> anyhow::Result<()> {
        let Some(Declaration { metadata, spec, .. }) = declared else {
            *self = Self::new(&self.cluster.client);
            return Ok(());
        };
        let occasion = Some(Occasion { uid: metadata.uid.clone(), generation: metadata.generation, hubs_remain, mode });
        if occasion == self.occasion && self.due.is_none_or(|due| Instant::now() < due) {
            return Ok(());
        }
        let outcome = Box::pin(components::reconcile(&mut self.cluster, spec, hubs_remain, mode)).await;
        let triggers = self.cluster.end_pass();
        self.watches.start(&triggers.changes_to);
        self.due = triggers.after.and_then(|after| Instant::now().checked_add(after));
        match outcome {
            Ok(findings) => {
                self.watches.stop_all_but(&triggers.changes_to);
                (self.findings, self.occasion) = (findings, occasion);
                Ok(())
            }
            Err(error) => {
                (self.findings.missing, self.occasion) = (vec![error.to_string()], None);
                Err(error.into())
            }
        }
    }

    pub async fn remove(&mut self) -> Result<(), Error> {
        *self = Self::new(&self.cluster.client);
        Box::pin(components::remove(&mut Cluster::for_edge(self.cluster.client.clone()))).await
    }
}
