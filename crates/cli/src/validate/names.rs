//! Which features and elements there are.

use std::collections::{BTreeMap, BTreeSet};

use nodewise_api_nfd::Features;
use nodewise_api_nfd::names::MATCHED_FEATURE;
use nodewise_discovery::{CATALOGUE, Elements, FLAG_WITH_VALUE};

use crate::output::nearest;

#[derive(Default)]
struct Feature {
    /// Nothing if any name may come.
    elements: Option<BTreeSet<String>>,
    has_only_flags: bool,
}

pub struct Names(BTreeMap<String, Feature>);

impl Names {
    pub fn built_in() -> Self {
        let feature = |elements: &Elements| match elements {
            Elements::Any => Feature::default(),
            Elements::Flags => Feature { elements: None, has_only_flags: true },
            Elements::Fixed(groups) => Feature {
                elements: Some(groups.concat().into_iter().map(str::to_owned).collect()),
                has_only_flags: false,
            },
        };
        let all = CATALOGUE.iter().chain(&[(MATCHED_FEATURE, Elements::Any)]);
        Self(all.map(|(name, elements)| ((*name).to_owned(), feature(elements))).collect())
    }

    /// One node shows only some of a third party's elements, so any of those may come.
    pub fn learn(&mut self, features: &Features) {
        let mut add = |name: &String, elements: &mut dyn Iterator<Item = &String>| {
            if let Some(known) = &mut self.0.entry(name.clone()).or_default().elements {
                known.extend(elements.cloned());
            }
        };
        for (name, set) in &features.flags {
            add(name, &mut set.elements.keys());
        }
        for (name, set) in &features.attributes {
            add(name, &mut set.elements.keys());
        }
        for (name, set) in &features.instances {
            add(name, &mut set.elements.iter().flat_map(|instance| instance.attributes.keys()));
        }
    }

    pub fn doubt_feature(&self, feature: &str) -> Option<String> {
        if self.0.contains_key(feature) {
            return None;
        }
        let known = || self.0.keys().map(String::as_str);
        let domain = |name: &str| name.split('.').next().map(str::to_owned);
        let siblings: Vec<_> = known().filter(|name| domain(name) == domain(feature)).collect();
        let advice = match nearest(feature, known()) {
            Some(near) => format!("did you mean {near}?"),
            None if siblings.is_empty() => "if a third party publishes it, give its NodeFeature to --features".into(),
            None => format!("expected one of {}", siblings.join(", ")),
        };
        Some(format!("no source has the feature {feature:?}; {advice}"))
    }

    pub fn doubt_element(&self, feature: &str, element: &str) -> Option<String> {
        let advice = match (feature, &self.0.get(feature)?.elements) {
            (_, Some(known)) if known.contains(element) => return None,
            (_, Some(known)) => {
                let names: Vec<_> = known.iter().map(String::as_str).collect();
                match nearest(element, names.iter().copied()) {
                    Some(near) => format!("did you mean {near}?"),
                    None if names.is_empty() => "it is always empty".to_owned(),
                    None => format!("expected one of {}", names.join(", ")),
                }
            }
            ("cpu.cpuid", _) if element != element.to_uppercase() => {
                format!("did you mean {}?", element.to_uppercase())
            }
            ("kernel.config", _) => format!("did you mean {}?", element.strip_prefix("CONFIG_")?),
            _ => return None,
        };
        Some(format!("{feature} has no element {element:?}; {advice}"))
    }

    /// Whether the element can only be there or not.
    pub fn lacks_value(&self, feature: &str, element: &str) -> bool {
        self.0.get(feature).is_some_and(|known| known.has_only_flags) && (feature, element) != FLAG_WITH_VALUE
    }
}
