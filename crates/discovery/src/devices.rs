//! What the sources of devices share: a device that cannot be read stays as it was, and costs no other anything.

use std::collections::BTreeMap;

use nodewise_api_nfd::StringMap;

use crate::files::{Directory, Result};
use crate::pass::Pass;

/// What could be read of one device.
#[derive(Default)]
pub(crate) struct Device {
    pub attributes: StringMap,
    /// Whether it may have other attributes too, which could not be read.
    pub is_partial: bool,
}

impl Device {
    pub fn unreadable() -> Self {
        Self { is_partial: true, ..Self::default() }
    }

    /// Records an attribute, or the failure to read it.
    pub fn set(&mut self, pass: &mut Pass, name: &str, value: Result<Option<String>>) {
        match value {
            Ok(value) => self.attributes.extend(value.map(|value| (name.to_owned(), value))),
            Err(error) => {
                pass.keeps("a device", &error);
                self.is_partial = true;
            }
        }
    }

    fn could_be(&self, earlier: &StringMap) -> bool {
        self.is_partial && self.attributes.iter().all(|(name, value)| earlier.get(name) == Some(value))
    }
}

/// Gives each partial device the earlier instances that it could be. They carry no address, so in doubt one too many
/// stays. One that was never seen counts if its `required` attributes could be read.
pub(crate) fn complete<'a>(
    devices: Vec<Device>,
    previous: impl Iterator<Item = &'a StringMap>,
    required: &[&str],
) -> Vec<StringMap> {
    if devices.iter().all(|device| !device.is_partial) {
        return devices.into_iter().map(|device| device.attributes).collect();
    }
    let mut whole = BTreeMap::<_, usize>::new();
    for device in devices.iter().filter(|device| !device.is_partial) {
        *whole.entry(&device.attributes).or_default() += 1;
    }
    let is_unclaimed = |earlier: &&StringMap| whole.get_mut(*earlier).filter(|n| **n > 0).map(|n| *n -= 1).is_none();
    let mut unclaimed: Vec<_> = previous.filter(is_unclaimed).collect();

    let mut instances = Vec::new();
    for (place, device) in devices.iter().enumerate() {
        let before = instances.len();
        unclaimed.retain(|earlier| {
            let suits_a_later_one = || devices.iter().skip(place + 1).any(|later| later.could_be(earlier));
            let is_claimed = device.could_be(earlier) && (instances.len() == before || !suits_a_later_one());
            instances.extend(is_claimed.then(|| (*earlier).clone()));
            !is_claimed
        });
        let is_enough = !device.is_partial || required.iter().all(|name| device.attributes.contains_key(*name));
        instances.extend((instances.len() == before && is_enough).then(|| device.attributes.clone()));
    }
    instances
}

/// The instance of a feature that had this name in the last pass.
pub(crate) fn earlier<'a>(pass: &Pass<'a>, feature: &str, name: &str) -> Option<&'a StringMap> {
    crate::source::instances(pass.previous, feature).find(|it| it.get("name").is_some_and(|other| other == name))
}

/// A device that is known by its name in `parent`, or nothing if it has left. Each attribute is named after its file.
pub(crate) fn read_named(
    pass: &mut Pass,
    feature: &str,
    parent: &Directory,
    name: &str,
    files: &[&str],
) -> Option<StringMap> {
    let directory = match parent.child(name) {
        Ok(directory) => directory?,
        Err(error) => {
            pass.keeps(name, &error);
            return earlier(pass, feature, name).cloned();
        }
    };
    let mut attributes = StringMap::new();
    for file in files {
        let key = file.rsplit('/').next().unwrap_or(file);
        let value = directory.read(file).unwrap_or_else(|error| {
            pass.keeps(name, &error);
            earlier(pass, feature, name)?.get(key).cloned()
        });
        attributes.extend(value.map(|value| (key.to_owned(), value)));
    }
    if attributes.is_empty() && matches!(parent.has(name), Ok(false)) {
        return None;
    }
    attributes.insert("name".to_owned(), name.to_owned());
    Some(attributes)
}

/// How the devices of a bus are named in labels.
pub(crate) struct Naming<'a> {
    classes: Vec<String>,
    fields: Vec<&'a str>,
}

impl<'a> Naming<'a> {
    /// The `chosen` fields count in the order of `all`. If none of them is known, the first `default_count` do.
    pub fn new(classes: &[String], chosen: &[String], all: &[&'a str], default_count: usize) -> Self {
        let mut fields: Vec<_> = all.iter().copied().filter(|field| chosen.iter().any(|it| it == field)).collect();
        if fields.is_empty() {
            fields.extend(all.iter().take(default_count));
        }
        Self { classes: classes.iter().map(|class| class.to_lowercase()).collect(), fields }
    }

    /// Nothing if its class gets no labels.
    pub fn name(&self, device: &StringMap) -> Option<String> {
        let value = |field: &str| device.get(field).map_or("", String::as_str);
        let is_labelled = self.classes.iter().any(|class| value("class").starts_with(class));
        is_labelled.then(|| self.fields.iter().map(|field| value(field)).collect::<Vec<_>>().join("_"))
    }
}
