//! Feature files, which other programs on the node write.

mod directory;
mod memory;
mod parse;

use std::collections::BTreeSet;

use nodewise_api_nfd::Features;

pub use self::directory::Listing;
pub use self::memory::{FeatureFiles, FileKeys, UNKNOWN_FILE};
use crate::SourceConfig;
use crate::pass::Pass;
use crate::source::{Labels, Source};

pub(crate) const SOURCE: Source = Source { read, label };

/// The feature with the entries that are for rules.
pub const LOCAL_FEATURE: &str = "local.feature";
/// The feature with the entries that are labels.
pub const LOCAL_LABEL: &str = "local.label";

fn label(_: &SourceConfig, features: &Features, labels: &mut Labels) {
    labels.0.extend(features.attributes.get(LOCAL_LABEL).into_iter().flat_map(|set| set.elements.clone()));
}

fn read(pass: &mut Pass) {
    let files = pass.cache.feature_files.get_or_insert_with(|| FeatureFiles::resume(pass.previous, None));
    let found = files.update(Listing::read(pass.host), &BTreeSet::new(), pass.now);
    pass.found.features.attributes.extend(found.features.attributes);
    pass.found.next_expiry = found.next_expiry;
    found.problems.into_iter().for_each(|problem| pass.report(problem));
}
