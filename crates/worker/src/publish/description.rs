//! The spec of a NodeFeature, borrowed. It is written and compared without a copy of the features.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::io;

use nodewise_api_nfd::{AttributeSet, Features, FlagSet, InstanceSet, NodeFeatureSpec, StringMap};
use nodewise_description::settings::{HiddenFeatures, Owners};
use serde::Serialize;

/// What the worker before us has published.
pub struct Legacy {
    pub spec: NodeFeatureSpec,
    /// Its record of where the labels came from.
    pub origins: Option<String>,
}

#[derive(Serialize)]
pub struct Description<'a> {
    features: VisibleFeatures<'a>,
    pub(super) labels: &'a StringMap,
    #[serde(skip)]
    pub(super) owners: Owners,
    #[serde(skip)]
    pub origins: Option<&'a str>,
}

#[derive(Serialize)]
struct VisibleFeatures<'a> {
    flags: BTreeMap<&'a str, &'a FlagSet>,
    attributes: BTreeMap<&'a str, &'a AttributeSet>,
    instances: BTreeMap<&'a str, &'a InstanceSet>,
}

impl<'a> Description<'a> {
    pub fn new(features: &'a Features, labels: &'a StringMap, hidden: &HiddenFeatures, owners: Owners) -> Self {
        let features = VisibleFeatures {
            flags: visible(&features.flags, hidden),
            attributes: visible(&features.attributes, hidden),
            instances: visible(&features.instances, hidden),
        };
        Self { features, labels, owners, origins: None }
    }

    /// Equal for equal specs, within this process.
    pub(super) fn digest(&self) -> Option<u64> {
        let mut digest = Digest(DefaultHasher::new());
        serde_json::to_writer(&mut digest, self).ok().map(|()| digest.0.finish())
    }
}

/// `None` for a spec that we would never write.
pub(super) fn digest_of(spec: &NodeFeatureSpec) -> Option<u64> {
    let description = Description::new(&spec.features, &spec.labels, &HiddenFeatures::default(), Owners::Nobody);
    description.digest().filter(|_| spec.labels_request.is_empty())
}

fn visible<'a, T>(sets: &'a BTreeMap<String, T>, hidden: &HiddenFeatures) -> BTreeMap<&'a str, &'a T> {
    sets.iter().filter(|(name, _)| !hidden.hides(name)).map(|(name, set)| (name.as_str(), set)).collect()
}

struct Digest(DefaultHasher);

impl io::Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
