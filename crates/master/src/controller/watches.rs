//! Everything that the master watches.

use futures::StreamExt;
use futures::stream::{self, LocalBoxStream};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client, ResourceExt};
use nodewise_api_nfd::names::NODE_NAME_LABEL;
use nodewise_runtime::watch::{watch, watch_if_possible};
use nodewise_verdict::Settings;
use nodewise_verdict::brake::Stored;
use nodewise_verdict::objects::{RawGroup, RawRule, SlimNode, SlimNodeFeature};

use crate::rivals::{LEASE_NAME, POD_SELECTORS, SlimPod};

/// The client holds a page three times over, and a Node may have 30 kB.
const NODES_PER_PAGE: u32 = 100;

pub enum Observation {
    Node(Event<SlimNode>),
    Rule(Event<RawRule>),
    Group(Event<RawGroup>),
    Namespace(Event<String>),
    Pod(usize, Event<SlimPod>),
    Lease(Box<Event<Lease>>),
    Brake(Event<Stored>),
}

pub fn sources(client: &Client, settings: &Settings) -> LocalBoxStream<'static, Event<SlimNodeFeature>> {
    let config = Config { page_size: settings.page_size, ..Config::default().labels(NODE_NAME_LABEL) };
    watch(Api::all(client.clone()), config).boxed_local()
}

pub fn required(client: &Client, settings: &Settings) -> Vec<LocalBoxStream<'static, Observation>> {
    let all = Config::default;
    let mut streams = vec![
        watch(Api::all(client.clone()), all().page_size(NODES_PER_PAGE)).map(Observation::Node).boxed_local(),
        watch(Api::all(client.clone()), all()).map(Observation::Rule).boxed_local(),
    ];
    if let Some(selector) = &settings.namespace_selector {
        let events = watch(Api::<PartialObjectMeta<Namespace>>::all(client.clone()), all().labels_from(selector));
        streams.push(events.map(|event| Observation::Namespace(map(event, |each| each.name_any()))).boxed_local());
    }
    streams
}

/// Upstream's role allows only the first, and an older installation lacks its CRD. The master works without them.
pub fn optional(client: &Client, settings: &Settings) -> Vec<LocalBoxStream<'static, Observation>> {
    let all = Config::default;
    let named = |name: &str| all().fields(&format!("metadata.name={name}"));
    let mut streams = vec![if settings.serves_groups {
        watch_if_possible(Api::default_namespaced(client.clone()), all()).map(Observation::Group).boxed_local()
    } else {
        stream::iter([Event::Init, Event::InitDone]).map(Observation::Group).boxed_local()
    }];
    for (place, selector) in POD_SELECTORS.into_iter().enumerate() {
        // From the server's cache: before 1.31, a consistent list would read every pod of the cluster from etcd.
        let events = watch_if_possible(Api::all(client.clone()), all().labels(selector).any_semantic());
        streams.push(events.map(move |event| Observation::Pod(place, event)).boxed_local());
    }
    let leases = watch_if_possible(Api::all(client.clone()), named(LEASE_NAME).any_semantic());
    streams.push(leases.map(|event| Observation::Lease(Box::new(event))).boxed_local());
    let api = Api::<ConfigMap>::default_namespaced(client.clone());
    let records = watch_if_possible(api, named(&Stored::name(&settings.policy.instance)));
    streams.push(records.map(|event| Observation::Brake(map(event, Stored::from))).boxed_local());
    streams
}

fn map<K, T>(event: Event<K>, convert: impl FnOnce(K) -> T) -> Event<T> {
    match event {
        Event::Apply(object) => Event::Apply(convert(object)),
        Event::Delete(object) => Event::Delete(convert(object)),
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(convert(object)),
        Event::InitDone => Event::InitDone,
    }
}
