//! Helm's own record of a release.
//!
//! Helm marks a release as being uninstalled or rolled back before it runs the hooks, and leaves the mark if one fails.
//! It then refuses every upgrade.

use std::io::Read;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use nodewise_runtime::cluster::call;
use serde_json::{Value, json};

/// Far more than the megabyte of a Secret unpacks to.
const MAX_RELEASE_BYTES: u64 = 32 << 20;
const DESCRIPTION: &str = "Called off, because edge support could not end";

/// Takes the mark off. Without Helm's Secrets, as under Argo CD, there is nothing to do.
pub async fn call_off(client: &Client, release: &str) -> anyhow::Result<()> {
    let api = Api::<Secret>::default_namespaced(client.clone());
    let params = ListParams::default().labels(&format!("owner=helm,name={release}"));
    let mut revisions = call(api.list_metadata(&params)).await.context("cannot list Helm's Secrets")?.items;
    revisions.sort_by_key(|revision| revision.labels().get("version").and_then(|version| version.parse::<u64>().ok()));
    let statuses: Vec<_> =
        revisions.iter().map(|revision| revision.labels().get("status").map_or("", String::as_str)).collect();
    let (Some(latest), Some(repair)) = (revisions.last(), repair_for(&statuses)) else { return Ok(()) };

    let name = latest.name_any();
    let Repair::SetStatus(status) = repair else {
        let deleted = call(api.delete(&name, &DeleteParams::default())).await;
        return deleted.map(drop).with_context(|| format!("cannot delete the Secret {name}"));
    };
    let secret = call(api.get(&name)).await.with_context(|| format!("cannot read the Secret {name}"))?;
    let stored = secret.data.as_ref().and_then(|data| data.get("release")).map_or(&[][..], |stored| &stored.0);
    let stored =
        with_status(stored, status).with_context(|| format!("the Secret {name} is not a release of Helm's"))?;
    let patch = json!({
        "metadata": {"resourceVersion": latest.resource_version(), "labels": {"status": status}},
        "data": {"release": ByteString(stored)},
    });
    call(api.patch_metadata(&name, &PatchParams::default(), &Patch::Merge(patch)))
        .await
        .with_context(|| format!("cannot update the Secret {name}"))?;
    Ok(())
}

#[derive(Debug, PartialEq, Eq)]
enum Repair {
    SetStatus(&'static str),
    /// Nothing of it was applied, and an uninstall would take its objects for the release's.
    Forget,
}

/// What the last of these revisions needs, if it bears the mark.
fn repair_for(statuses: &[&str]) -> Option<Repair> {
    match statuses.split_last()? {
        (&"uninstalling", earlier) if !earlier.contains(&"deployed") => Some(Repair::SetStatus("deployed")),
        (&"uninstalling", _) => Some(Repair::SetStatus("failed")),
        (&"pending-rollback", [_, ..]) => Some(Repair::Forget),
        _ => None,
    }
}

/// Helm stores a release as JSON, compressed and then in base64.
fn with_status(stored: &[u8], status: &str) -> anyhow::Result<Vec<u8>> {
    let mut text = Vec::new();
    GzDecoder::new(&*BASE64_STANDARD.decode(stored)?).take(MAX_RELEASE_BYTES).read_to_end(&mut text)?;
    let mut release: Value = serde_json::from_slice(&text)?;
    let info = release.get_mut("info").and_then(Value::as_object_mut).context("it has no info")?;
    info.remove("deleted");
    info.extend([("status".to_owned(), status.into()), ("description".to_owned(), DESCRIPTION.into())]);

    let mut packed = Vec::new();
    GzEncoder::new(release.to_string().as_bytes(), Compression::default()).read_to_end(&mut packed)?;
    Ok(BASE64_STANDARD.encode(packed).into_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_marked_revision_changes_and_at_most_one_is_deployed() {
        for (statuses, wanted) in [
            ("superseded uninstalling", Some(Repair::SetStatus("deployed"))),
            ("deployed failed uninstalling", Some(Repair::SetStatus("failed"))),
            ("superseded deployed pending-rollback", Some(Repair::Forget)),
            ("deployed pending-upgrade", None),
            ("uninstalling deployed", None),
            ("", None),
        ] {
            assert_eq!(repair_for(&statuses.split_whitespace().collect::<Vec<_>>()), wanted, "{statuses}");
        }
    }

    #[test]
    fn what_is_not_a_release_is_an_error() {
        for stored in ["", "not base64", "e30="] {
            assert!(with_status(stored.as_bytes(), "deployed").is_err(), "{stored}");
        }
    }
}
