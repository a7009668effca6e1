//! Brings one exporter's objects to what its spec asks. A failed step stops only those that depend on it.

use std::collections::BTreeSet;

use kube::api::DynamicObject;

use super::inventory::Inventory;
use super::{credentials, inputs};
use crate::cluster::{Cluster, Key, Kind, Wanted};
use crate::error::{Error, Failure};
use crate::objects::config::{self, Config};
use crate::objects::daemon_set::{self, Secrets};
use crate::objects::{Exporter, is_for, monitors, openshift};
use crate::run::Surroundings;
use crate::status::Verdict;
use crate::takeover;

pub struct Deployment<'a> {
    cluster: &'a mut Cluster,
    inventory: &'a mut Inventory,
    around: &'a Surroundings<'a>,
    exporter: &'a Exporter,
    failure: &'a mut Failure,
    wanted: BTreeSet<Key>,
    outcome: Outcome,
}

/// What the status is to say, besides any failure.
#[derive(Default)]
pub struct Outcome {
    pub monitored: Option<Verdict>,
    pub unknown_keys: Vec<String>,
}

impl<'a> Deployment<'a> {
    pub fn new(
        cluster: &'a mut Cluster,
        inventory: &'a mut Inventory,
        around: &'a Surroundings<'a>,
        exporter: &'a Exporter,
        failure: &'a mut Failure,
    ) -> Self {
        Self { cluster, inventory, around, exporter, failure, wanted: BTreeSet::new(), outcome: Outcome::default() }
    }

    pub async fn run(mut self, internal: &DynamicObject) -> Outcome {
        let result = self.deploy(internal).await;
        self.failure.note(result);
        self.outcome
    }

    async fn deploy(&mut self, internal: &DynamicObject) -> Result<(), Error> {
        let exporter = self.exporter;
        self.inventory.surrender_certificate(self.cluster, exporter).await?;
        // An exporter that is left in an earlier namespace would bill every node twice.
        let is_in_place = |key: &Key| key.namespace.as_ref().is_none_or(|name| name == exporter.namespace());
        self.inventory.prune(self.cluster, internal, is_in_place).await?;
        self.check_place()?;

        self.apply(&exporter.service_account()).await?;
        // Otherwise the Service waits for the pods, lest it name a port that they do not have.
        let asks_for_certificate = exporter.is_protected() && exporter.is_on_openshift;
        let is_service_first = asks_for_certificate || self.inventory.get(&exporter.key(Kind::Service)).is_none();
        if is_service_first {
            self.apply(&exporter.service()).await?;
        }
        if exporter.is_on_openshift {
            self.apply(&openshift::constraints(exporter)).await?;
        }
        let certificate = if exporter.is_protected() { Some(self.certificate(internal).await?) } else { None };
        let has_authority = certificate.as_ref().is_some_and(|secret| inputs::has_key(secret, "ca.crt"));
        let pods = self.pods(certificate).await;
        if pods.is_err() && self.inventory.get(&exporter.key(Kind::DaemonSet)).is_some() {
            return pods;
        }
        if !is_service_first {
            self.apply(&exporter.service()).await?;
        }
        let monitors = self.monitors(has_authority).await;

        // After a failure it is not known what else is wanted.
        let is_whole = pods.is_ok() && monitors.is_ok();
        self.failure.note(pods);
        self.failure.note(monitors);
        self.inventory.prune(self.cluster, internal, |key| !is_whole || self.wanted.contains(key)).await
    }

    fn check_place(&self) -> Result<(), Error> {
        let (namespace, settings) = (self.exporter.namespace(), self.around.settings);
        if !self.around.namespaces.is_usable(namespace) {
            return Err(Error::MissingNamespace(namespace.to_owned()));
        }
        if !settings.namespaces.contains(namespace) {
            return Err(Error::Namespace(namespace.to_owned()));
        }
        self.inventory.check_access(namespace)?;
        let (live, image) =
            (self.inventory.get(&self.exporter.key(Kind::DaemonSet)), &self.exporter.spec.deployment.image);
        if *image != settings.image && live.is_some_and(|live| takeover::runs_upstreams(live, image)) {
            return Err(Error::UpstreamsImage(settings.image.clone()));
        }
        Ok(())
    }

    async fn apply(&mut self, wanted: &Wanted) -> Result<DynamicObject, Error> {
        self.wanted.insert(wanted.key.clone());
        let listed = self.inventory.get(&wanted.key);
        let applied = self.cluster.apply(wanted, listed, |found| is_for(found, &self.exporter.name)).await?;
        self.inventory.insert(wanted.key.clone(), applied.clone());
        Ok(applied)
    }

    /// The service CA's on OpenShift. Elsewhere the user's, or failing that our own.
    async fn certificate(&mut self, internal: &DynamicObject) -> Result<DynamicObject, Error> {
        let key = self.exporter.tls_secret();
        if self.exporter.is_on_openshift {
            self.inventory.prune(self.cluster, internal, |found| *found != key).await?;
            return inputs::with_keys(self.cluster.get(&key).await?, &key, &["tls.crt", "tls.key"]);
        }
        let live = self.cluster.get(&key).await?;
        // One that has become the user's during this pass is given up in the next, and must not be pruned meanwhile.
        self.wanted.insert(key.clone());
        if live.as_ref().is_some_and(|live| !credentials::is_issued_by_us(self.exporter, live)) {
            return inputs::with_keys(live, &key, &["tls.crt", "tls.key"]);
        }
        let wanted = credentials::certificate(self.exporter, live.as_ref())?;
        self.apply(&wanted).await
    }

    async fn pods(&mut self, certificate: Option<DynamicObject>) -> Result<(), Error> {
        let exporter = self.exporter;
        let config = match inputs::config(self.cluster, exporter).await {
            Ok(config) => config,
            Err(error) => self.last_good_config(error)?,
        };
        let mut secrets: Secrets = certificate.map(|secret| (exporter.tls_secret().name, secret)).into_iter().collect();
        let missing = inputs::read_secrets(self.cluster, exporter, &mut secrets).await?;
        if !missing.is_empty() {
            self.failure.note::<()>(Err(Error::MissingMounts(missing)));
        }

        let live = self.inventory.get(&exporter.key(Kind::DaemonSet));
        let daemon_set = daemon_set::build(exporter, self.around.settings, &config, &secrets, live);
        self.apply(&config.object).await?;
        self.apply(&daemon_set).await?;
        self.outcome.unknown_keys = config.unknown_keys;
        Ok(())
    }

    /// A broken ConfigMap must not keep the door open, so a protected exporter goes on with the file that it has.
    fn last_good_config(&mut self, error: Error) -> Result<Config, Error> {
        let live = self.inventory.get(&self.exporter.key(Kind::ConfigMap));
        let text = live.and_then(|live| live.data["data"][config::KEY].as_str());
        let text = text.filter(|_| self.exporter.is_protected() && !error.needs_retry());
        let Some(Ok(config)) = text.map(|text| config::build(self.exporter, &[("the last good config", text)])) else {
            return Err(error);
        };
        self.failure.note::<()>(Err(error));
        Ok(config)
    }

    async fn monitors(&mut self, has_authority: bool) -> Result<(), Error> {
        let (exporter, platform) = (self.exporter, &self.around.platform);
        if exporter.spec.legacy_metrics && platform.serves(Kind::PrometheusRule) {
            self.apply(&monitors::recording_rules(exporter)).await?;
        }
        let verdict = if platform.serves(Kind::ServiceMonitor) {
            self.service_monitor(has_authority).await?
        } else {
            let message = "The cluster does not serve the kind ServiceMonitor. Install the Prometheus Operator, or \
                           scrape the exporter's Service yourself";
            Verdict::new("False", "PrometheusOperatorNotFound", message)
        };
        // Elsewhere, to have no Prometheus Operator is no fault.
        self.outcome.monitored =
            (exporter.is_on_openshift || exporter.spec.service_monitor.is_some()).then_some(verdict);
        Ok(())
    }

    async fn service_monitor(&mut self, has_authority: bool) -> Result<Verdict, Error> {
        let exporter = self.exporter;
        let mut verdict =
            Verdict::new("True", "ServiceMonitorReady", &format!("There is a {}", exporter.key(Kind::ServiceMonitor)));
        if exporter.is_on_openshift {
            let (account, name) =
                (self.cluster.get(&openshift::prometheus_account()).await?, openshift::prometheus_account_name());
            if account.is_none() {
                let message = "User workload monitoring is off, so the dashboards stay empty. Set enableUserWorkload: \
                               true in the ConfigMap openshift-monitoring/cluster-monitoring-config";
                verdict = Verdict::new("False", "UserWorkloadMonitoringDisabled", message);
            }
            match (exporter.allowed_accounts(), account) {
                (None, _) => {}
                (Some(allowed), _) if !allowed.contains(&name) => {
                    let message = format!("There is no ServiceMonitor, because allowedSANames lacks {name}");
                    return Ok(Verdict::new("False", "PrometheusNotAllowed", &message));
                }
                (Some(_), None) => return Ok(verdict),
                (Some(_), Some(account)) => self.prometheus_credentials(&account).await?,
            }
        }
        self.apply(&monitors::service_monitor(exporter, has_authority)).await?;
        Ok(verdict)
    }

    async fn prometheus_credentials(&mut self, account: &DynamicObject) -> Result<(), Error> {
        let (exporter, key) = (self.exporter, openshift::token_secret(self.exporter));
        let live = self.cluster.get(&key).await?;
        if live.as_ref().is_some_and(|live| !is_for(live, &exporter.name)) {
            return Err(Error::Foreign(key));
        }
        let lifetime = self.around.settings.token_life;
        let token = credentials::token(self.cluster, exporter, account, live.as_ref(), lifetime).await?;
        self.apply(&token).await?;
        self.apply(&openshift::authority(exporter)).await.map(drop)
    }
}
