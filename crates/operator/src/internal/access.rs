//! The exporters' right to watch pods.
//!
//! All exporters share one role and one binding. Their name is fixed, so the operator can be given rights over these
//! two alone, and not over the cluster's RBAC.

use std::sync::Arc;

use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, RoleRef, Subject};
use kube::api::ObjectMeta;
use kube::{Api, Resource, ResourceExt};
use nodewise_api_kepler::KeplerInternal;

use super::objects::{MANAGED_BY, strings};
use crate::context::{Context, Error, apply, delete};

pub const NAME: &str = "nodewise-exporter";

pub async fn reconcile(all: &[Arc<KeplerInternal>], context: &Context) -> Result<(), Error> {
    let (roles, bindings) = (Api::all(context.client.clone()), Api::all(context.client.clone()));
    let mut deployed: Vec<&KeplerInternal> = all.iter().map(AsRef::as_ref).collect();
    deployed.retain(|internal| {
        internal.metadata.deletion_timestamp.is_none()
            && context.settings.namespaces.contains(&internal.spec.exporter.deployment.namespace)
    });
    deployed.sort_by_key(|internal| &internal.metadata.name);

    if deployed.is_empty() {
        delete(&bindings, NAME, is_still_owned).await?;
        delete(&roles, NAME, is_still_owned).await?;
    } else {
        apply(&roles, &role(&deployed), is_ours).await?;
        apply(&bindings, &binding(&deployed), is_ours).await?;
    }
    Ok(())
}

fn is_ours<K: Resource>(object: &K) -> bool {
    object.labels().get(MANAGED_BY.0).is_some_and(|manager| manager == MANAGED_BY.1)
}

/// One with no owner was orphaned on purpose, together with an exporter that still needs it.
fn is_still_owned<K: Resource>(object: &K) -> bool {
    is_ours(object) && !object.owner_references().is_empty()
}

fn metadata(owners: &[&KeplerInternal]) -> ObjectMeta {
    ObjectMeta {
        name: Some(NAME.to_owned()),
        labels: Some([(MANAGED_BY.0.to_owned(), MANAGED_BY.1.to_owned())].into()),
        owner_references: owners.iter().map(|owner| owner.owner_ref(&())).collect(),
        ..ObjectMeta::default()
    }
}

fn role(owners: &[&KeplerInternal]) -> ClusterRole {
    let rule = PolicyRule {
        api_groups: Some(strings(&[""])),
        resources: Some(strings(&["pods"])),
        verbs: strings(&["list", "watch"]),
        ..PolicyRule::default()
    };
    ClusterRole { metadata: metadata(owners), rules: Some(vec![rule]), aggregation_rule: None }
}

fn binding(owners: &[&KeplerInternal]) -> ClusterRoleBinding {
    let account = |owner: &&KeplerInternal| Subject {
        kind: "ServiceAccount".to_owned(),
        name: owner.name_any(),
        namespace: Some(owner.spec.exporter.deployment.namespace.clone()),
        api_group: None,
    };
    ClusterRoleBinding {
        metadata: metadata(owners),
        role_ref: RoleRef {
            api_group: "rbac.authorization.k8s.io".to_owned(),
            kind: "ClusterRole".to_owned(),
            name: NAME.to_owned(),
        },
        subjects: Some(owners.iter().map(account).collect()),
    }
}
