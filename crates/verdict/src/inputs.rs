//! The labels that a node's NodeFeatures ask for, and the attributes that `@` values stand for.

use std::cell::RefCell;

use nodewise_api_nfd::StringMap;
use nodewise_rules::{Inputs, Source};

use crate::Settings;
use crate::store::{FeatureCache, NotKept, Object};

impl Settings {
    /// Whether an object's labels count. Its features do in any case.
    pub fn takes_labels_of(&self, object: &Object) -> bool {
        object.is_own_workers || !self.deny_third_party_labels
    }
}

impl Object {
    /// Its `spec.labels` and its `spec.labelsRequest`.
    pub fn labels(&self) -> [StringMap; 2] {
        [&self.content.labels, &self.content.labels_request].map(|json| {
            json.as_deref().map_or_else(|| Ok(StringMap::new()), serde_json::from_str).unwrap_or_else(|error| {
                tracing::warn!(object = %self.name, %error, "a NodeFeature's labels are malformed, and are left out");
                StringMap::new()
            })
        })
    }
}

/// What `decide` makes of the objects, unless it has asked for a feature that was not kept.
pub fn with_inputs<T>(
    settings: &Settings,
    objects: &[&Object],
    cache: &mut FeatureCache,
    decide: impl FnOnce(&Inputs<'_>) -> T,
) -> Result<T, NotKept> {
    let may_label = objects.iter().filter(|object| settings.takes_labels_of(object));
    let maps: Vec<_> = may_label.map(|object| (object, object.labels())).collect();
    let sources: Vec<_> = maps
        .iter()
        .map(|(object, [labels, labels_request])| Source {
            namespace: &object.name.namespace,
            name: &object.name.name,
            labels,
            labels_request,
        })
        .collect();

    let (cache, not_kept) = (RefCell::new(cache), RefCell::new(None));
    let attribute = |feature: &str, element: &str| {
        let found = cache.borrow_mut().attribute(objects, feature, element);
        found.unwrap_or_else(|error| not_kept.replace(Some(error)).and(None))
    };
    let decision = decide(&Inputs { sources: &sources, attribute: &attribute });
    not_kept.into_inner().map_or(Ok(decision), Err)
}
