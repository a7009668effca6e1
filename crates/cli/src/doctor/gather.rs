//! Reads the facts, many at once.

use std::collections::BTreeMap;
use std::fmt::Debug;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, ServiceAccount};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::version::Info;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ListParams, PartialObjectMeta};
use kube::{Api, Client, Resource, ResourceExt};
use nodewise_api_kepler::{Kepler, KeplerStatus, PowerMonitor};
use nodewise_api_nfd::NodeFeature;
use nodewise_api_nfd::names::WORKER_VERSION_ANNOTATION;
use nodewise_api_yurt::names::{COMPONENT_LABEL, CONVERTED_LABEL, NODE_ANNOTATION, RECORD_COMPONENT};
use nodewise_rules::Policy;
use nodewise_runtime::cluster::{CallError, call, call_if_found};
use nodewise_verdict::brake::Stored;
use nodewise_verdict::objects::{ObjectName, SlimNode};
use nodewise_verdict::rivals;
use serde::de::DeserializeOwned;

use super::checks::{DEFINITIONS, METRICS, instance};
use super::facts::{Answer, Facts, Nodes, PowerResource, Read, Unread};
use super::workloads::{Component, Member, Workload};
use crate::cluster;
use crate::exporters::{self, Access, Scraper};
use crate::master::ConfigFile;

/// What the chart makes, and what the operator makes.
const COMPONENTS: [&str; 2] = [
    "app.kubernetes.io/name=nodewise,app.kubernetes.io/component in (operator,master,worker)",
    "app.kubernetes.io/managed-by=kepler-operator,app.kubernetes.io/component=exporter",
];
/// The pods of upstream's chart, and of its manifests and operator.
const UPSTREAM_WORKERS: [&str; 2] = ["role=worker", "app=nfd-worker"];

pub async fn version(client: &Client) -> Read<Info> {
    call(client.apiserver_version()).await.map_err(|error| unread(&error.into(), "get /version"))
}

pub async fn facts(client: &Client, scraper: &Scraper, access: &Access) -> Facts {
    let named = |name: &str| [ListParams::default().fields(&format!("metadata.name={name}"))];
    let of_worker = |object: PartialObjectMeta<NodeFeature>| {
        object.annotations().contains_key(WORKER_VERSION_ANNOTATION).then(|| ObjectName::of(&object.metadata))
    };
    let records = format!("{COMPONENT_LABEL}={RECORD_COMPONENT},{CONVERTED_LABEL}=true");
    let node_of = |mut record: PartialObjectMeta<ConfigMap>| record.annotations_mut().remove(NODE_ANNOTATION);
    let account = |account: ServiceAccount| Component::of(&account.metadata);
    let (definitions, (workloads, brakes), members, accounts, power, nodes, answers, published) = tokio::join!(
        stored_definitions(client),
        workloads_and_brakes(client),
        pick(client, labelled(&COMPONENTS), |pod: Pod| Member::of(&pod)),
        pick(client, labelled(&COMPONENTS[..1]), account),
        power(client),
        nodes(client),
        answers(client, scraper, access),
        pick(client, all(), of_worker),
    );
    let policy = policy(client, &workloads).await;
    // The Leases come after the exporters, which may take minutes, so that they are as fresh as the time.
    let now = Timestamp::now();
    let (rules, suspects, master_leases, operator_leases, yurt_clusters, converted) = tokio::join!(
        pick(client, all(), Some),
        pick(client, labelled(&[&rivals::POD_SELECTORS[..], &UPSTREAM_WORKERS[..]].concat()), Some),
        pick(client, named(rivals::LEASE_NAME), Some),
        pick(client, named(nodewise_api_kepler::lease::NAME), Some),
        pick(client, all(), Some),
        pick(client, labelled(&[&records]), node_of),
    );
    Facts {
        now,
        definitions,
        workloads,
        members,
        accounts,
        power,
        nodes,
        answers,
        published: published.map(FromIterator::from_iter),
        rules,
        policy,
        brakes,
        suspects,
        master_leases,
        operator_leases,
        yurt_clusters,
        converted,
    }
}

fn all() -> [ListParams; 1] {
    [ListParams::default()]
}

fn labelled(selectors: &[&str]) -> Vec<ListParams> {
    selectors.iter().map(|selector| ListParams::default().labels(selector)).collect()
}

fn unread(error: &anyhow::Error, right: &str) -> Unread {
    let cause = format!("{error:#}");
    let is_forbidden = error.downcast_ref().is_some_and(CallError::is_forbidden) || cause.contains(" is forbidden: ");
    Unread { cause, right: right.to_owned(), is_forbidden }
}

/// What `digest` keeps of each object that a query finds, in any namespace. A kind that is not served has none.
async fn pick<K, T>(
    client: &Client,
    queries: impl IntoIterator<Item = ListParams>,
    digest: impl Fn(K) -> Option<T>,
) -> Read<Vec<T>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    let (api, plural, mut kept) = (Api::<K>::all(client.clone()), K::plural(&()), Vec::new());
    for query in queries {
        let listed = cluster::for_each(&api, query, &plural, |object| kept.extend(digest(object))).await;
        if let Some(error) = listed.err().filter(|error| !cluster::is_not_served(error)) {
            let kind = format!("{plural}.{}", K::group(&()));
            return Err(unread(&error, &format!("list {} in the whole cluster", kind.trim_end_matches('.'))));
        }
    }
    Ok(kept)
}

async fn stored_definitions(client: &Client) -> Read<BTreeMap<String, CustomResourceDefinition>> {
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    let names: Vec<_> = DEFINITIONS.iter().map(ResourceExt::name_any).collect();
    let found = try_join_all(names.iter().map(|name| call_if_found(api.get(name)))).await;
    let found = found.map_err(|error| unread(&error.into(), "get customresourcedefinitions"))?;
    Ok(found.into_iter().flatten().map(|definition| (definition.name_any(), definition)).collect())
}

async fn workloads_and_brakes(client: &Client) -> (Read<Vec<Workload>>, Read<Vec<(ObjectName, Stored)>>) {
    let workloads = tokio::try_join!(
        pick(client, labelled(&COMPONENTS[..1]), Workload::of_deployment),
        pick(client, labelled(&COMPONENTS), Workload::of_daemon_set),
    );
    let workloads = workloads.map(|(deployments, sets)| [deployments, sets].concat());
    let brakes = async {
        let mut brakes = Vec::new();
        for master in workloads.as_ref()?.iter().filter(|workload| workload.component == Component::Master) {
            let name = ObjectName { namespace: master.namespace.clone(), name: Stored::name(&instance(master)) };
            let api = Api::<ConfigMap>::namespaced(client.clone(), &name.namespace);
            let found = call_if_found(api.get(&name.name)).await;
            let found = found.map_err(|error| unread(&error.into(), &format!("get the ConfigMap {name}")))?;
            brakes.extend(found.map(|map| (name, Stored::from(map))));
        }
        Ok::<_, Unread>(brakes)
    };
    let brakes = brakes.await;
    (workloads, brakes)
}

async fn policy(client: &Client, workloads: &Read<Vec<Workload>>) -> Read<Option<Policy>> {
    let master = workloads.as_ref()?.iter().find(|workload| workload.component == Component::Master);
    let Some(Workload { namespace, .. }) = master else { return Ok(None) };
    match ConfigFile::default().in_cluster(client, Some(namespace)).await {
        Ok(installed) => Ok(Some(installed.settings.policy)),
        Err(error) => Err(Unread {
            // The outer message advises flags that this command lacks.
            cause: format!("cannot read the master's settings: {}", error.root_cause()),
            ..unread(&error, &format!("get the master's ConfigMap in {namespace}"))
        }),
    }
}

async fn power(client: &Client) -> Read<Vec<PowerResource>> {
    fn resource(kind: &str, object: &impl Resource, status: Option<&KeplerStatus>) -> PowerResource {
        let conditions = status.map(|status| status.conditions.clone()).unwrap_or_default();
        PowerResource {
            name: format!("{kind}/{}", object.name_any()),
            generation: object.meta().generation,
            conditions,
        }
    }
    let (keplers, monitors) = tokio::try_join!(
        pick(client, all(), |kepler: Kepler| Some(resource("kepler", &kepler, kepler.status.as_ref()))),
        pick(client, all(), |monitor: PowerMonitor| {
            Some(resource("powermonitor", &monitor, monitor.status.as_ref().map(|status| &status.common)))
        }),
    )?;
    Ok(keplers.into_iter().chain(monitors).collect())
}

async fn nodes(client: &Client) -> Read<Nodes> {
    let digest = |node: SlimNode| {
        let is_linux = node.labels().get("kubernetes.io/os").is_none_or(|system| system == "linux");
        Some((is_linux.then(|| node.name_any()), node.written_by_upstream()))
    };
    let nodes = pick(client, all(), digest).await?;
    let last_written_by_upstream = nodes.iter().filter_map(|(_, time)| *time).max();
    Ok(Nodes { linux: nodes.into_iter().filter_map(|(name, _)| name).collect(), last_written_by_upstream })
}

async fn answers(client: &Client, scraper: &Scraper, access: &Access) -> Read<Vec<Answer>> {
    let found = exporters::find(client, access).await.map_err(|error| unread(&error, "list the exporters' pods"))?;
    let answers = scraper.scrape_all(&found, &METRICS, |samples| samples).await;
    Ok(found.into_iter().zip(answers).collect())
}
