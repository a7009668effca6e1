//! A node's NodeFeatures as one.

use std::collections::BTreeSet;

use nodewise_api_nfd::NodeFeatureSpec;
use nodewise_rules::{Claim, Evaluation, Fate, FeatureView};

use crate::Settings;
use crate::inputs::with_inputs;
use crate::store::{FeatureCache, Merged, NotKept, Object};

/// One object that means to the master what these mean together. Its labels have their full keys.
pub fn flatten(settings: &Settings, objects: &[&Object]) -> Result<NodeFeatureSpec, NotKept> {
    let features = objects.iter().flat_map(|object| &object.content.features);
    let names: BTreeSet<_> = features.map(|feature| feature.name.to_string()).collect();
    let (mut spec, mut cache) = (NodeFeatureSpec::default(), FeatureCache::default());
    let merged = Merged::new(&Merged::parts(objects, &names)?, &mut cache);
    for name in &names {
        spec.features.flags.extend(merged.flags(name).map(|set| (name.clone(), set.clone())));
        spec.features.attributes.extend(merged.attributes(name).map(|set| (name.clone(), set.clone())));
        spec.features.instances.extend(merged.instances(name).map(|set| (name.clone(), set.clone())));
    }
    let claims =
        with_inputs(settings, objects, &mut cache, |inputs| settings.policy.claims(inputs, &Evaluation::default()))?;
    for Claim { item, written, fate, .. } in claims {
        // A label that is refused hides no earlier one.
        if !matches!(fate, Fate::Refused(_)) || !spec.labels.contains_key(&item.key) {
            spec.labels.insert(item.key, written);
        }
    }
    Ok(spec)
}
