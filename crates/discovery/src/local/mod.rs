//! Feature files, which other programs on the node write.

mod directory;
mod parse;

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::Path;

use nodewise_api_nfd::{Features, StringMap};

use self::directory::{Content, MAX_ENTRIES, MAX_FILES};
use self::parse::{entries, parse};
use crate::SourceConfig;
use crate::pass::Pass;
use crate::source::{Feature, Labels, Source};

pub(crate) const SOURCE: Source = Source { read, label };

const FEATURE: &str = "local.feature";
const LABEL: &str = "local.label";

fn label(_: &SourceConfig, features: &Features, labels: &mut Labels) {
    labels.0.extend(elements(features, LABEL).map(|(key, value)| (key.clone(), value.clone())));
}

fn elements<'a>(features: &'a Features, name: &str) -> impl Iterator<Item = (&'a String, &'a String)> + use<'a> {
    features.attributes.get(name).into_iter().flat_map(|set| &set.elements)
}

fn read(pass: &mut Pass) {
    let (path, previous) = (pass.host.feature_files_directory(), pass.previous);
    let (texts, has_unknown) = match directory::read(&path) {
        Ok(files) => texts(pass, &path, files),
        Err(error) => {
            // Most nodes have no such directory. One that had entries in it has lost a mount.
            let had_entries = elements(previous, FEATURE).chain(elements(previous, LABEL)).next().is_some();
            if had_entries || error.kind != ErrorKind::NotFound {
                pass.report(format!("the feature files keep their last known entries, if any: {error}"));
            }
            (pass.cache.feature_files.clone(), true)
        }
    };

    let (mut features, mut labels) = (StringMap::new(), StringMap::new());
    // After a restart we cannot tell which file an entry came from. One that no known file accounts for may be from
    // an unreadable one.
    if has_unknown {
        let known_texts = texts.values().chain(pass.cache.feature_files.values());
        let accounted: BTreeSet<_> = known_texts.flat_map(|text| entries(text)).map(|(key, _)| key).collect();
        for (name, kept) in [(FEATURE, &mut features), (LABEL, &mut labels)] {
            let strays = elements(previous, name).filter(|(key, _)| !accounted.contains(key.as_str()));
            kept.extend(strays.take(MAX_ENTRIES).map(|(key, value)| (key.clone(), value.clone())));
        }
    }
    for (name, text) in &texts {
        let parsed = parse(text, pass.now);
        let owned = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
        features.extend(parsed.features.into_iter().map(owned));
        labels.extend(parsed.labels.into_iter().map(owned));
        pass.found.next_expiry = pass.found.next_expiry.into_iter().chain(parsed.next_expiry).min();
        for (line, fault) in parsed.faults {
            pass.report(format!("{}:{line}: {fault}", path.join(name).display()));
        }
    }
    pass.cache.feature_files = texts;
    pass.add(FEATURE, Feature::Attributes(features));
    pass.add(LABEL, Feature::Attributes(labels));
}

/// The last good text of each file, and whether some file has none.
fn texts(pass: &mut Pass, path: &Path, files: Vec<(String, Content)>) -> (BTreeMap<String, String>, bool) {
    let (mut texts, mut has_unknown) = (BTreeMap::new(), false);
    for (name, content) in files {
        match content {
            Content::Text(text) => drop(texts.insert(name, text)),
            Content::Special => pass.report(format!("{} is skipped: it is no regular file", path.join(name).display())),
            Content::Unreadable(error) => {
                pass.report(format!("a feature file keeps its last known entries, if any: {error}"));
                match pass.cache.feature_files.remove(&name).filter(|_| texts.len() < MAX_FILES) {
                    Some(text) => drop(texts.insert(name, text)),
                    None => has_unknown = true,
                }
            }
        }
    }
    (texts, has_unknown)
}
