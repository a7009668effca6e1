//! A NodeFeature, for people.

use std::collections::BTreeMap;

use nodewise_api_nfd::names::strip_feature_prefix;
use nodewise_api_nfd::{Features, NodeFeatureSpec, StringMap};
use nodewise_discovery::SOURCE_NAMES;

use crate::output::{Table, printable};

/// With the longest built-in name, a line then fits in 80 columns.
const MAX_SHOWN_CHARS: usize = 46;
const OTHER_LABELS: &str = "<other>";

/// A line for each feature and each family of labels or, if `is_wide`, for each element and each label.
pub fn render(node: &str, spec: &NodeFeatureSpec, is_wide: bool) -> String {
    let elements = elements(&spec.features);
    let (features, labels) = if is_wide {
        let (mut features, mut labels) = (Table::of(&["FEATURE", "ELEMENT"]), Table::of(&["LABEL", "VALUE"]));
        for (name, elements) in &elements {
            for element in elements {
                features.add([name, element.as_str()]);
            }
            if elements.is_empty() {
                features.add([name, "<none>"]);
            }
        }
        spec.labels.iter().for_each(|(key, value)| labels.add([key, value]));
        (features, labels)
    } else {
        let mut families = BTreeMap::<_, Vec<_>>::new();
        for (key, value) in &spec.labels {
            let (family, name) = family(key);
            families.entry(family).or_default().push(if value == "true" {
                name.to_owned()
            } else {
                format!("{name}={value}")
            });
        }
        (counted(["FEATURE", "COUNT", "ELEMENTS"], &elements), counted(["LABELS", "COUNT", "NAMES"], &families))
    };
    format!("Node: {}\n\n{}\n{}", printable(node), features.render(), labels.render())
}

fn elements(features: &Features) -> BTreeMap<&str, Vec<String>> {
    let pairs = |map: &StringMap| map.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>();
    let mut all = BTreeMap::<&str, Vec<String>>::new();
    for (name, set) in &features.flags {
        all.entry(name).or_default().extend(set.elements.keys().cloned());
    }
    for (name, set) in &features.attributes {
        all.entry(name).or_default().extend(pairs(&set.elements));
    }
    for (name, set) in &features.instances {
        let instances = set.elements.iter().map(|instance| format!("{{{}}}", pairs(&instance.attributes).join(" ")));
        all.entry(name).or_default().extend(instances);
    }
    all
}

/// A built-in label is `feature.node.kubernetes.io/<source>-<group>.<name>`. Others go by their prefix.
fn family(key: &str) -> (&str, &str) {
    let Some(name) = strip_feature_prefix(key) else { return key.split_once('/').unwrap_or((OTHER_LABELS, key)) };
    match name.split_once('-').filter(|(source, _)| SOURCE_NAMES.contains(source)) {
        Some(device @ ("pci" | "usb", _)) => device,
        Some(by_source) => name.split_once('.').unwrap_or(by_source),
        None => (OTHER_LABELS, name),
    }
}

fn counted(headings: [&str; 3], groups: &BTreeMap<&str, Vec<String>>) -> Table {
    let mut table = Table::of(&headings);
    for (name, members) in groups {
        let shown = if members.is_empty() { "<none>".to_owned() } else { members.join(" ") };
        table.add([
            name,
            members.len().to_string().as_str(),
            &console::truncate_str(&printable(&shown), MAX_SHOWN_CHARS, "..."),
        ]);
    }
    table
}
