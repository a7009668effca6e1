//! What is known about the node, and how a part of it is brought up to date.

mod inheritance;
mod origins;
mod reads;
mod report;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use nodewise_api_nfd::{Features, StringMap};
use nodewise_description::custom::{CustomRules, read_directory};
use nodewise_description::labels;
use nodewise_description::scope::{self, CONFIG, CUSTOM, LOCAL, Scope};
use nodewise_description::settings::Settings;
use nodewise_discovery::{FeatureFiles, Host, Listing, SOURCE_NAMES, Scan, scan};
use nodewise_runtime::config::read_text_if_found;

use self::inheritance::{Inheritance, Present, restore_features};
use self::origins::Origins;
use self::reads::Reads;
pub use self::report::Gauges;
use self::report::Warnings;
use crate::config::LiveConfig;
use crate::events::{Events, Target};
use crate::publish::{Description, Legacy};

pub struct Survey {
    host: Host,
    /// A host's cache is locked while it is read, so each source has its own, and one that hangs stops no other.
    hosts_by_source: BTreeMap<&'static str, Host>,
    config: LiveConfig,
    /// Shared with a read while that runs, and never copied unless one hangs.
    features: Arc<Features>,
    files: FeatureFiles,
    rules: CustomRules,
    labels: StringMap,
    origins: Option<String>,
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
            files: FeatureFiles::default(),
            labels: StringMap::new(),
            origins: None,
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
        let mut description =
            Description::new(&self.features, &self.labels, &settings.hidden_features, settings.owners);
        description.origins = self.origins.as_deref();
        description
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
    pub async fn begin(&mut self, published: Option<Legacy>, events: &mut Events) {
        self.read_rule_files(events).await;
        if let Some(Legacy { mut spec, origins }) = published {
            let origins = origins.as_deref().and_then(Origins::decode);
            restore_features(&mut spec, origins.as_ref());
            self.files = FeatureFiles::resume(&spec.features, origins.as_ref().map(|origins| origins.files.clone()));
            // This also gives each rule an earlier output, for the case that it fails on what is read next.
            let explained = labels::derive(self.config.settings(), &mut self.rules, &spec.features);
            self.inheritance = Inheritance::new(&spec, origins, &explained.labels);
            self.features = Arc::new(spec.features);
        }
        self.read_sources(&scope::everything(), events).await;
        self.derive_labels();
    }

    /// Reads `scope` again, or everything if the config has changed. A file that is being written stays as it was.
    pub async fn refresh(&mut self, mut scope: Scope, events: &mut Events) -> Scope {
        if scope.contains(CONFIG) && self.read_config(events).await {
            scope = scope::everything();
        }
        if scope.contains(CUSTOM) {
            self.read_rule_files(events).await;
        }
        self.read_sources(&scope, events).await;
        self.derive_labels();
        scope
    }

    /// Says whether the settings have changed.
    async fn read_config(&mut self, events: &mut Events) -> bool {
        let Some(path) = self.config.path().map(Path::to_owned) else { return false };
        let read = self.reads.run(CONFIG, move || read_text_if_found(&path).map_err(|error| error.to_string()));
        let (text, unfinished) = events.during(CONFIG, read).await;
        if !unfinished.is_empty() {
            return false;
        }
        let changed = text.flatten().and_then(|text| self.config.update(text));
        let problem = changed.as_ref().err().map(|cause| format!("the last good config stays: {cause}"));
        self.problems.insert(CONFIG, problem.into_iter().collect());
        if changed == Ok(true) {
            self.rules.configure(&self.config.settings().custom_rules);
        }
        changed == Ok(true)
    }

    async fn read_rule_files(&mut self, events: &mut Events) {
        if self.settings().label_sources.contains(CUSTOM) {
            let directory = self.host.custom_rules_directory();
            let listed = directory.clone();
            let (texts, unfinished) =
                events.during(CUSTOM, self.reads.run(CUSTOM, move || read_directory(&listed))).await;
            self.rules.update_files(texts.unwrap_or_else(|cause| vec![(directory, Err(cause))]), &unfinished);
        }
    }

    async fn read_sources(&mut self, scope: &Scope, events: &mut Events) {
        let started = Instant::now();
        let enabled = self.settings().feature_sources.clone();
        retain_sources(Arc::make_mut(&mut self.features), |source| enabled.contains(source));
        self.problems.retain(|source, _| *source == CONFIG || enabled.contains(source));
        if !enabled.contains(LOCAL) {
            self.files = FeatureFiles::default();
        }
        if scope.contains(LOCAL) {
            self.next_expiry = None;
        }
        for source in SOURCE_NAMES.iter().copied().filter(|source| scope.contains(source) && enabled.contains(source)) {
            let found =
                if source == LOCAL { self.read_feature_files(events).await } else { self.read_source(source).await };
            let problems = found.map_or_else(|cause| vec![cause], |found| self.take(source, found));
            self.problems.insert(source, problems);
        }
        self.gauges.duration.observe(started.elapsed().as_secs_f64());
    }

    async fn read_feature_files(&mut self, events: &mut Events) -> Result<Scan, String> {
        let host = self.host.clone();
        let (listing, unfinished) = events.during(LOCAL, self.reads.run(LOCAL, move || Listing::read(&host))).await;
        let found = self.files.update(listing?, &unfinished, SystemTime::now());
        self.next_expiry = found.next_expiry;
        Ok(found)
    }

    async fn read_source(&mut self, source: &'static str) -> Result<Scan, String> {
        let host = self.hosts_by_source.get(source).unwrap_or(&self.host).clone();
        let (config, previous) = (self.settings().sources.clone(), self.features.clone());
        self.reads.run(source, move || scan(&host, &config, &[source], &previous, SystemTime::now())).await
    }

    /// Replaces the features of a source, and gives its problems.
    fn take(&mut self, source: &str, found: Scan) -> Vec<String> {
        let features = Arc::make_mut(&mut self.features);
        retain_sources(features, |other| other != source);
        features.flags.extend(found.features.flags);
        features.attributes.extend(found.features.attributes);
        features.instances.extend(found.features.instances);
        found.problems
    }

    fn derive_labels(&mut self) {
        let settings = self.config.settings();
        let mut derived = labels::derive(settings, &mut self.rules, &self.features);
        let of_rules = if settings.label_sources.contains(CUSTOM) { self.rules.problems() } else { Vec::new() };
        self.problems.retain(|_, problems| !problems.is_empty());
        let Self { ref features, ref files, ref rules, ref problems, .. } = *self;
        let present = Present { settings, features, files, rules, problems };
        let inherited = self.inheritance.add_to(&mut derived.labels, &present);
        self.origins = self.inheritance.origins(&derived.labels, &present).encode();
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
