//! What one node adds to each row of a view.

use std::collections::{BTreeMap, HashMap};

use nodewise_runtime::workload::Workload;
use serde::Serialize;

use super::args::{Query, View};
use super::reading::{Reading, Usage};

/// What a row stands for. Parts that its view lacks are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Key {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub node: String,
}

impl Key {
    fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    fn of_workload(namespace: &str, Workload { kind, name }: &Workload) -> Self {
        Self { namespace: namespace.to_owned(), kind: kind.clone(), ..Self::named(name) }
    }

    fn is_called(&self, asked: &str) -> bool {
        let is_kind = |kind: &str| {
            [Some(kind), kind.strip_suffix('s')].into_iter().flatten().any(|kind| kind.eq_ignore_ascii_case(&self.kind))
        };
        asked.split_once('/').map_or(asked == self.name, |(kind, name)| name == self.name && is_kind(kind))
    }
}

#[derive(Clone, Copy, Default)]
pub struct Share {
    pub usage: Usage,
    pub running_pods: usize,
}

/// The share without a key is that of pods that have ended. With it, every view of pods has the same total.
pub fn shares(
    node: &str,
    reading: &Reading,
    query: &Query,
    listed: Option<&HashMap<String, Workload>>,
) -> BTreeMap<Option<Key>, Share> {
    let view = query.args.view;
    if view == View::Nodes {
        return [(Some(Key::named(node)), Share { usage: reading.node, running_pods: 0 })].into();
    }
    let is_selective = query.args.selector.is_some();
    let mut shares = BTreeMap::<Option<Key>, Share>::new();
    for (uid, pod) in &reading.pods {
        let workload = listed.and_then(|listed| listed.get(uid));
        let key = match view {
            _ if is_selective && workload.is_none() => continue,
            View::Workloads => workload.map(|workload| Key::of_workload(&pod.namespace, workload)),
            View::Pods => pod.is_running.then(|| Key {
                namespace: pod.namespace.clone(),
                node: node.to_owned(),
                ..Key::named(&pod.name)
            }),
            View::Nodes | View::Namespaces => Some(Key::named(&pod.namespace)),
        };
        let share = shares.entry(key).or_default();
        share.usage.add(pod.usage);
        share.running_pods += usize::from(pod.is_running);
    }
    // The totals cannot tell which of their pods had the labels.
    if !is_selective {
        add_what_has_ended(&mut shares, reading, view);
    }
    if let Some(asked) = &query.args.name {
        shares.retain(|key, _| key.as_ref().is_some_and(|key| key.is_called(asked)));
    }
    shares
}

fn add_what_has_ended(shares: &mut BTreeMap<Option<Key>, Share>, reading: &Reading, view: View) {
    let namespaces = reading.namespaces.iter().filter(|_| view == View::Namespaces);
    let workloads = reading.workloads.iter();
    let totals = (namespaces.map(|(name, total)| (Key::named(name), total)))
        .chain(workloads.map(|((namespace, workload), total)| (Key::of_workload(namespace, workload), total)));
    // One that is held back, and has no pod left, would be a row of zeros.
    for (key, total) in totals.filter(|(_, total)| total.joules > 0.0) {
        let share = shares.entry(Some(key)).or_default();
        share.usage = share.usage.combine(*total, f64::max);
    }

    let (mut whole, mut shown) = (Usage { watched: reading.forgotten, ..Usage::default() }, Usage::default());
    for total in reading.namespaces.values() {
        whole.add(*total);
    }
    for (_, share) in shares.iter().filter(|(key, _)| key.is_some()) {
        shown.add(share.usage);
    }
    shares.entry(None).or_default().usage = whole.combine(shown, |whole, shown| (whole - shown).max(0.0));
}
