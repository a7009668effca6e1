//! The catalogue, against what the sources give.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use nodewise_api_nfd::Features;
use nodewise_discovery::{CATALOGUE, Elements, FLAG_WITH_VALUE, SOURCE_NAMES, SourceConfig, scan};

use crate::hosts::{EDGE, Root, SERVER, VM};

#[test]
fn it_has_every_feature_and_every_fixed_element() {
    // For each feature, the elements that have a value.
    let mut found: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for root in [SERVER, VM, EDGE].map(Root::new) {
        let all = scan(&root.host(), &SourceConfig::default(), SOURCE_NAMES, &Features::default(), SystemTime::now());
        let Features { flags, attributes, instances } = all.features;
        let instances = instances.into_iter().map(|(name, set)| {
            (name, set.elements.into_iter().flat_map(|instance| instance.attributes).collect::<BTreeMap<_, _>>())
        });
        let flags = flags.into_keys().map(|name| (name, BTreeMap::new()));
        for (name, elements) in
            attributes.into_iter().map(|(name, set)| (name, set.elements)).chain(instances).chain(flags)
        {
            found.entry(name).or_default().extend(elements.into_keys());
        }
    }
    assert_eq!(found.keys().collect::<Vec<_>>(), CATALOGUE.iter().map(|(name, _)| name).collect::<Vec<_>>());
    for (feature, elements) in CATALOGUE {
        for element in &found[*feature] {
            let is_listed = match elements {
                Elements::Any => true,
                Elements::Flags => (*feature, element.as_str()) == FLAG_WITH_VALUE,
                Elements::Fixed(groups) => groups.concat().contains(&element.as_str()),
            };
            assert!(is_listed, "{feature}.{element}");
        }
    }
}
