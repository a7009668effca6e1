//! What is known about the node, and how a part of it is brought up to date.

mod inheritance;
mod labels;
mod reads;
mod report;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use nodewise_api_nfd::{Features, NodeFeatureSpec, StringMap};
use nodewise_discovery::{Host, SOURCE_NAMES, scan};
use nodewise_runtime::config::read_text_if_found;

use self::inheritance::Inheritance;
use self::reads::Reads;
pub use self::report::Gauges;
use self::report::Warnings;
use crate::config::{LiveConfig, Settings};
use crate::custom::{CustomRules, read_directory};
use crate::events::Target;
use crate::publish::Description;
use crate::scope::{self, CONFIG, CUSTOM, LOCAL, Scope};

pub struct Survey {
    host: Host,
    /// A host's cache is locked while it is read, so each source has its own, and one that hangs stops no other.
    hosts_by_source: BTreeMap<&'static str, Host>,
    config: LiveConfig,
    /// Shared with a read while that runs, and never copied unless one hangs.
    features: Arc<Features>,
    rules: CustomRules,
    labels: StringMap,
    inheritance: Inheritance,
    next_expiry: Option<SystemTime>,
    /// What went wrong at the last reading of each source, and of the config.
    problems: BTreeMap<&'static str, Vec<String>>,
    reads: Reads,
    warnings: Warnings,
    gauges: Gauges,
}

impl Survey {
    pub fn new(new_host: impl Fn() -> Host, config: LiveConfig, gauges: Gauges) -> Self {
        Self {
            host: new_host(),
            hosts_by_source: SOURCE_NAMES.iter().map(|source| (*source, new_host())).collect(),
            features: Arc::default(),
            rules: CustomRules::new(&config.settings().custom_rules),
            config,
            labels: StringMap::new(),
            inheritance: Inheritance::default(),
            next_expiry: None,
            problems: BTreeMap::new(),
            reads: Reads::default(),
            warnings: Warnings::default(),
            gauges,
        }
    }

    pub fn settings(&self) -> &Settings {
        self.config.settings()
    }

    pub fn into_config(self) -> LiveConfig {
        self.config
    }

    /// When a line of a feature file next runs out.
    pub fn next_expiry(&self) -> Option<SystemTime> {
        self.next_expiry
    }

    pub fn description(&self) -> Description<'_> {
        let settings = self.settings();
        Description::new(&self.features, &self.labels, &settings.hidden_features, settings.owners)
    }

    /// The files whose changes matter.
    pub fn targets(&self) -> Vec<Target> {
        let mut targets = vec![
            Target { topic: LOCAL, path: self.host.feature_files_directory(), depth: 1 },
            Target { topic: CUSTOM, path: self.host.custom_rules_directory(), depth: 2 },
        ];
        targets.extend(self.config.path().map(|path| Target { topic: CONFIG, path: path.to_owned(), depth: 0 }));
        targets
    }

    /// The first reading of every source. What is published stands in for whatever fails.
    pub async fn begin(&mut self, published: Option<NodeFeatureSpec>) {
        self.read_rule_files().await;
        if let Some(published) = published {
            // This also gives each rule an earlier output, for the case that it fails on what is read next.
            let explained = labels::derive(self.config.settings(), &mut self.rules, &published.features);
            self.inheritance = Inheritance::new(published.labels, &explained.labels);
            self.features = Arc::new(published.features);
        }
        self.read_sources(&scope::everything()).await;
        self.derive_labels();
    }

    /// Reads `scope` again, or everything if the config has changed, but nothing that is `busy` being written.
    pub async fn refresh(&mut self, scope: &Scope, busy: &Scope) -> Scope {
        let mut scope = scope - busy;
        if scope.contains(CONFIG) && self.read_config().await {
            scope = &scope::everything() - busy;
        }
        if scope.contains(CUSTOM) {
            self.read_rule_files().await;
        }
        self.read_sources(&scope).await;
        self.derive_labels();
        scope
    }

    /// Says whether the settings have changed.
    async fn read_config(&mut self) -> bool {
        let Some(path) = self.config.path().map(Path::to_owned) else { return false };
        let text = self.reads.run(CONFIG, move || read_text_if_found(&path).map_err(|error| error.to_string())).await;
        let changed = text.flatten().and_then(|text| self.config.update(text));
        let problem = changed.as_ref().err().map(|cause| format!("the last good config stays: {cause}"));
        self.problems.insert(CONFIG, problem.into_iter().collect());
        if changed == Ok(true) {
            self.rules.configure(&self.config.settings().custom_rules);
        }
        changed == Ok(true)
    }

    async fn read_rule_files(&mut self) {
        if self.settings().label_sources.contains(CUSTOM) {
            let directory = self.host.custom_rules_directory();
            let listed = directory.clone();
            let texts = self.reads.run(CUSTOM, move || read_directory(&listed)).await;
            self.rules.update_files(texts.unwrap_or_else(|cause| vec![(directory, Err(cause))]));
        }
    }

    async fn read_sources(&mut self, scope: &Scope) {
        let started = Instant::now();
        let enabled = self.settings().feature_sources.clone();
        retain_sources(Arc::make_mut(&mut self.features), |source| enabled.contains(source));
        self.problems.retain(|source, _| *source == CONFIG || enabled.contains(source));
        if scope.contains(LOCAL) {
            self.next_expiry = None;
        }
        for source in SOURCE_NAMES.iter().copied().filter(|source| scope.contains(source) && enabled.contains(source)) {
            let problems = self.read_source(source).await.unwrap_or_else(|cause| vec![cause]);
            self.problems.insert(source, problems);
        }
        self.gauges.duration.observe(started.elapsed().as_secs_f64());
    }

    async fn read_source(&mut self, source: &'static str) -> Result<Vec<String>, String> {
        let host = self.hosts_by_source.get(source).unwrap_or(&self.host).clone();
        let (config, previous) = (self.settings().sources.clone(), self.features.clone());
        let found =
            self.reads.run(source, move || scan(&host, &config, &[source], &previous, SystemTime::now())).await?;
        let features = Arc::make_mut(&mut self.features);
        retain_sources(features, |other| other != source);
        features.flags.extend(found.features.flags);
        features.attributes.extend(found.features.attributes);
        features.instances.extend(found.features.instances);
        if source == LOCAL {
            self.next_expiry = found.next_expiry;
        }
        Ok(found.problems)
    }

    fn derive_labels(&mut self) {
        let settings = self.config.settings();
        let mut derived = labels::derive(settings, &mut self.rules, &self.features);
        let of_rules = if settings.label_sources.contains(CUSTOM) { self.rules.problems() } else { Vec::new() };
        self.problems.retain(|_, problems| !problems.is_empty());
        let failing = self.problems.keys().copied().chain(of_rules.first().map(|_| CUSTOM)).collect();
        let inherited = self.inheritance.add_to(&mut derived.labels, &failing, settings, &self.rules);
        let note =
            (inherited > 0).then(|| format!("published labels that stay until what fails works again: {inherited}"));
        self.gauges.problems.set((self.problems.len() + of_rules.len()).try_into().unwrap_or(i64::MAX));
        let of_sources = self.problems.values().flatten().cloned();
        self.warnings.replace(of_sources.chain(of_rules).chain(derived.refusals).chain(note));
        if self.labels != derived.labels {
            tracing::debug!(labels = ?derived.labels, "the labels have changed");
        }
        self.labels = derived.labels;
    }
}

fn retain_sources(features: &mut Features, keep: impl Fn(&str) -> bool) {
    let keep = |feature: &str| keep(scope::source_of(feature));
    features.flags.retain(|feature, _| keep(feature));
    features.attributes.retain(|feature, _| keep(feature));
    features.instances.retain(|feature, _| keep(feature));
}
