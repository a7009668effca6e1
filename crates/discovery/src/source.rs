//! What every source is made of.

use nodewise_api_nfd::{AttributeSet, Features, FlagSet, Instance, InstanceSet, StringMap};

use crate::SourceConfig;
use crate::pass::Pass;

pub(crate) struct Source {
    pub read: fn(&mut Pass),
    pub label: fn(&SourceConfig, &Features, &mut Labels),
}

pub(crate) enum Feature {
    /// The machine is known not to have it.
    Absent,
    Flags(FlagSet),
    Attributes(StringMap),
    Instances(Vec<StringMap>),
}

impl Feature {
    /// The attributes that have a value.
    pub fn attributes<'a>(elements: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Self {
        Self::Attributes(elements.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect())
    }

    /// One attribute, `enabled`.
    pub fn enabled(enabled: bool) -> Self {
        Self::attributes([("enabled", Some(enabled.to_string()))])
    }

    pub fn add_to(self, features: &mut Features, name: &str) {
        let name = name.to_owned();
        match self {
            Self::Absent => {}
            Self::Flags(flags) => drop(features.flags.insert(name, flags)),
            Self::Attributes(elements) => drop(features.attributes.insert(name, AttributeSet { elements })),
            Self::Instances(list) => {
                let elements = list.into_iter().map(|attributes| Instance { attributes }).collect();
                features.instances.insert(name, InstanceSet { elements });
            }
        }
    }
}

/// The value of an element that is either `true` or absent.
pub(crate) fn true_if(present: bool) -> Option<String> {
    present.then(|| "true".to_owned())
}

/// One source's labels, without the prefix and the source's name.
#[derive(Default)]
pub(crate) struct Labels(pub StringMap);

impl Labels {
    pub fn set(&mut self, name: impl Into<String>, value: &str) {
        self.0.insert(name.into(), value.to_owned());
    }

    /// Sets the label `name` to `true` if that element is.
    pub fn set_if_true(&mut self, name: &str, features: &Features, feature: &str, element: &str) {
        if features.attribute(feature, element) == Some("true") {
            self.set(name, "true");
        }
    }

    /// Sets `<group>.<element>` for each element of a feature that is `wanted`.
    pub fn copy(&mut self, group: &str, features: &Features, feature: &str, wanted: impl Fn(&str) -> bool) {
        let elements = features.attributes.get(feature).into_iter().flat_map(|set| &set.elements);
        for (element, value) in elements.filter(|(element, _)| wanted(element)) {
            self.set(format!("{group}.{element}"), value);
        }
    }
}

/// The attributes of each instance of a feature.
pub(crate) fn instances<'a>(features: &'a Features, feature: &str) -> impl Iterator<Item = &'a StringMap> + use<'a> {
    features.instances.get(feature).into_iter().flat_map(|set| &set.elements).map(|instance| &instance.attributes)
}
