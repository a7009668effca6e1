//! One node's NodeFeatures, from files.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{bail, ensure};
use kube::ResourceExt;
use nodewise_api_nfd::NodeFeature;
use nodewise_api_nfd::names::{NODE_NAME_LABEL, WORKER_VERSION_ANNOTATION, node_label_value};
use nodewise_verdict::objects::ObjectName;
use nodewise_verdict::store::Sources;

use crate::master::{USUAL_NAMESPACE, slim};
use crate::{input, output};

const MAX_NAMES_SHOWN: usize = 5;

/// The node's key, and its objects. One that names no node is about whichever is taken, and later ones of those win.
pub fn read(paths: &[PathBuf], node: Option<&str>, namespace: Option<&str>) -> anyhow::Result<(String, Sources)> {
    let mut objects = Vec::new();
    for manifest in input::read(paths)? {
        if manifest.kind() == "NodeFeature" {
            objects.push((manifest.place(""), manifest.parse::<NodeFeature>()?));
        } else {
            output::warn(&format!("{}: a {} has no features, and is skipped", manifest.place(""), manifest.kind()));
        }
    }
    ensure!(!objects.is_empty(), "the files under --features have no NodeFeature; `features -o yaml` prints one");
    let key = choose(&objects.iter().filter_map(|(_, object)| node_of(object)).collect(), node)?;
    objects.retain(|(_, object)| node_of(object).is_none_or(|node| node == key));

    // Which namespace is the master's own decides the order of merging, and a worker's object gives it away.
    let of_workers = objects.iter().filter(|(_, object)| object.annotations().contains_key(WORKER_VERSION_ANNOTATION));
    let workers: BTreeSet<_> = of_workers.filter_map(|(_, object)| object.namespace()).collect();
    let guess = workers.first().filter(|_| !workers.contains(USUAL_NAMESPACE)).map(String::as_str);
    let own = namespace.or(guess).unwrap_or(USUAL_NAMESPACE);

    let mut sources = Sources::new(own.to_owned());
    sources.limit_spares(usize::MAX);
    for (number, (place, mut object)) in objects.into_iter().enumerate() {
        object.metadata.namespace.get_or_insert_with(|| own.to_owned());
        if node_of(&object).is_none() {
            if !object.spec.labels.is_empty() || object.name_any() != "features" {
                output::warn(&format!(
                    "{place}: in a cluster, a NodeFeature counts only with the label {NODE_NAME_LABEL}"
                ));
            }
            object.labels_mut().insert(NODE_NAME_LABEL.to_owned(), key.clone());
            // Objects merge in the order of their names, and this one comes after any real one.
            object.metadata.name = Some(format!("~unnamed-{number:04}"));
        }
        if sources.put(ObjectName::of(&object.metadata), &slim(&object)?).is_some() {
            output::warn(&format!(
                "{place}: the NodeFeature {} replaces an earlier one of that name",
                object.name_any()
            ));
        }
    }
    Ok((key, sources))
}

fn node_of(object: &NodeFeature) -> Option<&str> {
    object.labels().get(NODE_NAME_LABEL).map(String::as_str)
}

fn choose(named: &BTreeSet<&str>, asked: Option<&str>) -> anyhow::Result<String> {
    let mut shown: Vec<_> = named.iter().copied().take(MAX_NAMES_SHOWN).collect();
    shown.extend((named.len() > shown.len()).then_some("..."));
    let shown = shown.join(", ");
    match asked.map(node_label_value) {
        Some(key) if named.is_empty() || named.contains(&*key) => Ok(key.into_owned()),
        Some(key) => bail!("the features are not of the node {key}, but of {shown}"),
        None if named.len() > 1 => bail!("the features are of {} nodes ({shown}); pick one with --node", named.len()),
        None => Ok(named.first().copied().unwrap_or("node").to_owned()),
    }
}
