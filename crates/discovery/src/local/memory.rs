//! What each feature file last said, which stands in for it while it cannot be read or is half written. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nodewise_api_nfd::{Features, StringMap};

use super::directory::{Content, Listing, MAX_FILES};
use super::parse::{entries, parse};
use super::{LOCAL_FEATURE, LOCAL_LABEL};
use crate::Scan;
use crate::source::Feature;

/// The keys that each file gives, by the file's name.
pub type FileKeys = BTreeMap<String, BTreeSet<String>>;

/// In [`FileKeys`], the name for entries of which nobody recorded the file.
pub const UNKNOWN_FILE: &str = "";

const FEATURES: [&str; 2] = [LOCAL_FEATURE, LOCAL_LABEL];

/// The feature files, from one reading to the next.
#[derive(Debug, Default)]
pub struct FeatureFiles {
    texts: BTreeMap<String, String>,
    /// What the files that have not been read since the start gave before it. It only shrinks.
    inherited: FileKeys,
    /// The elements of [`FEATURES`] before the start, while any are inherited.
    inherited_values: [StringMap; 2],
    keys: FileKeys,
}

impl FeatureFiles {
    /// Goes on from an earlier run's features and [`keys`](Self::keys). Without those, an entry that no file accounts
    /// for may be from any that cannot be read.
    pub fn resume(previous: &Features, keys: Option<FileKeys>) -> Self {
        let values = FEATURES.map(|name| previous.attributes.get(name).map(|set| set.elements.clone()));
        let values = values.map(Option::unwrap_or_default);
        let all =
            || FileKeys::from([(UNKNOWN_FILE.to_owned(), values.iter().flat_map(StringMap::keys).cloned().collect())]);
        let keys = keys.unwrap_or_else(all);
        Self { texts: BTreeMap::new(), inherited: keys.clone(), inherited_values: values, keys }
    }

    /// Which file gives which keys.
    pub fn keys(&self) -> &FileKeys {
        &self.keys
    }

    /// The files that gave something before the start, and have not been read since.
    pub fn unread(&self) -> &FileKeys {
        &self.inherited
    }

    /// The features of the `local` source. What is at or below an `unfinished` path stays as it was.
    pub fn update(&mut self, listing: Listing, unfinished: &BTreeSet<PathBuf>, now: SystemTime) -> Scan {
        let (Listing { path, files }, mut found) = (listing, Scan::default());
        match files {
            _ if unfinished.contains(&path) => {}
            Ok(files) => self.take(&path, files, unfinished, &mut found),
            // Most nodes have no such directory. One that had entries in it has lost a mount.
            Err(error) if error.kind == ErrorKind::NotFound && self.keys.values().all(BTreeSet::is_empty) => {
                self.inherited.remove(UNKNOWN_FILE);
            }
            Err(error) => found.report(format!("the feature files keep their last known entries, if any: {error}")),
        }
        if self.inherited.is_empty() {
            self.inherited_values = Default::default();
        }
        self.merge(&path, now, &mut found);
        found
    }

    fn take(&mut self, path: &Path, files: Vec<(String, Content)>, unfinished: &BTreeSet<PathBuf>, found: &mut Scan) {
        let names = unfinished.iter().filter_map(|file| file.strip_prefix(path).ok());
        let mut unread: BTreeSet<_> = names.map(|name| name.to_string_lossy().into_owned()).collect();
        let mut may_hide_strays = unread.iter().any(|name| !self.texts.contains_key(name));
        let mut texts = BTreeMap::new();
        for (name, content) in files {
            match content {
                _ if unread.contains(&name) => {}
                Content::Text(text) => drop(texts.insert(name, text)),
                Content::Special => {
                    found.report(format!("{} is skipped: it is no regular file", path.join(name).display()));
                }
                Content::Unreadable(error) => {
                    found.report(format!("a feature file keeps its last known entries, if any: {error}"));
                    // Node Feature Discovery, which leaves no record, skips a large file too.
                    may_hide_strays |= error.kind != ErrorKind::FileTooLarge && !self.texts.contains_key(&name);
                    unread.insert(name);
                }
            }
        }
        let room = MAX_FILES.saturating_sub(texts.len());
        texts.extend(unread.iter().filter_map(|name| self.texts.remove_entry(name)).take(room));
        self.texts = texts;
        self.inherited.retain(|name, _| if name == UNKNOWN_FILE { may_hide_strays } else { unread.contains(name) });
        if let Some(strays) = self.inherited.get_mut(UNKNOWN_FILE) {
            for (key, _) in self.texts.values().flat_map(|text| entries(text)) {
                strays.remove(key);
            }
        }
    }

    /// Later files win.
    fn merge(&mut self, path: &Path, now: SystemTime, found: &mut Scan) {
        let mut merged = <[StringMap; 2]>::default();
        self.keys.clone_from(&self.inherited);
        for name in self.texts.keys().chain(self.inherited.keys()).collect::<BTreeSet<_>>() {
            for (merged, values) in merged.iter_mut().zip(&self.inherited_values) {
                let keys = self.inherited.get(name).into_iter().flatten();
                merged.extend(keys.filter_map(|key| Some((key.clone(), values.get(key)?.clone()))));
            }
            let Some(parsed) = self.texts.get(name).map(|text| parse(text, now)) else { continue };
            for (merged, given) in merged.iter_mut().zip([parsed.features, parsed.labels]) {
                for (key, value) in given {
                    merged.insert(key.to_owned(), value.to_owned());
                    self.keys.entry(name.clone()).or_default().insert(key.to_owned());
                }
            }
            found.next_expiry = found.next_expiry.into_iter().chain(parsed.next_expiry).min();
            for (line, fault) in parsed.faults {
                found.report(format!("{}:{line}: {fault}", path.join(name).display()));
            }
        }
        for (name, elements) in FEATURES.into_iter().zip(merged) {
            Feature::Attributes(elements).add_to(&mut found.features, name);
        }
    }
}
