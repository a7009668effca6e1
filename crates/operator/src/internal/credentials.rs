//! The Secrets of the mode `rbac` that the operator issues itself. Each is kept until it is due, and then replaced.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DynamicObject, PostParams};
use kube::{Api, ResourceExt};
use nodewise_runtime::cluster::call;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};
use serde_json::{Value, json};

use super::inputs::has_key;
use crate::cluster::{Cluster, Wanted};
use crate::error::Error;
use crate::objects::{Exporter, labels, openshift, short_digest};
use crate::takeover::is_kepler_kind;

/// The host name or the account's UID.
const ISSUED_FOR: &str = "kepler.system.sustainable.computing.io/issued-for";
const RENEW_AT: &str = "kepler.system.sustainable.computing.io/renew-at";
/// Of the authority and the certificate that we made.
const DIGESTS: &str = "kepler.system.sustainable.computing.io/issued-digests";

const DAY: Duration = Duration::from_hours(24);
/// Users copy the authority into scrape configs, where a new one would break them, so it lasts ten years.
const CERTIFICATE_DAYS: u32 = 3650;
const CERTIFICATE_KEYS: [&str; 3] = ["ca.crt", "tls.crt", "tls.key"];

struct Issued {
    data: Value,
    renew_at: Timestamp,
}

impl Issued {
    fn new<'a>(texts: impl IntoIterator<Item = (&'a str, String)>, renew_at: Timestamp) -> Self {
        let data: BTreeMap<_, _> = texts.into_iter().map(|(key, text)| (key, ByteString(text.into_bytes()))).collect();
        Self { data: json!(data), renew_at }
    }

    /// What a Secret holds, if that is whole, for this subject and not yet due.
    fn kept(secret: Option<&DynamicObject>, keys: &[&str], subject: &str, now: Timestamp) -> Option<Self> {
        let secret = secret.filter(|secret| keys.iter().all(|key| has_key(secret, key)))?;
        secret.annotations().get(ISSUED_FOR).filter(|issued_for| *issued_for == subject)?;
        let renew_at = secret.annotations().get(RENEW_AT)?.parse().ok().filter(|renew_at| *renew_at > now)?;
        let data = keys.iter().map(|&key| (key.to_owned(), secret.data["data"][key].clone())).collect();
        Some(Self { data: Value::Object(data), renew_at })
    }

    fn fill(self, mut secret: Wanted, subject: &str) -> Wanted {
        secret.body["data"] = self.data;
        secret.metadata.annotations = Some(labels(&[(ISSUED_FOR, subject), (RENEW_AT, &self.renew_at.to_string())]));
        secret
    }
}

pub fn is_issued_by_us(exporter: &Exporter, secret: &DynamicObject) -> bool {
    secret.annotations().contains_key(ISSUED_FOR) && surrender(exporter, secret).is_none()
}

pub fn certificate(exporter: &Exporter, live: Option<&DynamicObject>) -> Result<Wanted, Error> {
    let (host, now) = (exporter.host_name(), Timestamp::now());
    let issued = match Issued::kept(live, &CERTIFICATE_KEYS, &host, now) {
        Some(kept) => kept,
        None => sign(&host, now).map_err(|error| Error::Invalid(format!("cannot make a certificate: {error}")))?,
    };
    let digests = digests(&issued.data);
    let mut secret = issued.fill(exporter.object(exporter.tls_secret(), json!({"type": "kubernetes.io/tls"})), &host);
    secret.metadata.annotations.get_or_insert_default().insert(DIGESTS.to_owned(), digests.join(" "));
    Ok(secret)
}

fn digests(data: &Value) -> [String; 2] {
    ["ca.crt", "tls.crt"].map(|key| short_digest(&data[key]))
}

/// If someone has put their own certificate in our Secret, the patch that takes all that is ours off it.
pub fn surrender(exporter: &Exporter, secret: &DynamicObject) -> Option<Value> {
    let (our_authority, our_certificate) = secret.annotations().get(DIGESTS)?.split_once(' ')?;
    let [authority, certificate] = digests(&secret.data["data"]);
    if certificate == our_certificate || !has_key(secret, "tls.crt") {
        return None;
    }
    let owners: Vec<_> = secret.owner_references().iter().filter(|owner| !is_kepler_kind(owner)).collect();
    let labels: BTreeMap<_, _> = exporter.labels().into_keys().map(|key| (key, Value::Null)).collect();
    let annotations = json!({ISSUED_FOR: null, RENEW_AT: null, DIGESTS: null});
    let mut patch = json!({"metadata": {"ownerReferences": owners, "labels": labels, "annotations": annotations}});
    if authority == our_authority {
        patch["data"] = json!({"ca.crt": null});
    }
    Some(patch)
}

/// The authority's key is dropped, so it can never sign anything else.
fn sign(host: &str, now: Timestamp) -> Result<Issued, rcgen::Error> {
    let today = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(now.as_second().unsigned_abs());
    let dated = |mut params: CertificateParams, name: &str| {
        // From a day back, for clients whose clocks are behind.
        (params.not_before, params.not_after) = (today - DAY, today + DAY * CERTIFICATE_DAYS);
        params.distinguished_name.push(DnType::CommonName, name);
        params
    };
    let mut authority = dated(CertificateParams::default(), "Nodewise exporter authority");
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![rcgen::KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    let (mut server, key) =
        (dated(CertificateParams::new([host.to_owned()])?, "Nodewise exporter"), KeyPair::generate()?);
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    server.use_authority_key_identifier_extension = true;
    let texts = [authority.pem(), server.signed_by(&key, &authority)?.pem(), key.serialize_pem()];
    let renew_at = now.checked_add(DAY * (CERTIFICATE_DAYS - 90)).unwrap_or(Timestamp::MAX);
    Ok(Issued::new(CERTIFICATE_KEYS.into_iter().zip(texts), renew_at))
}

/// A token of OpenShift's Prometheus that is good for this exporter alone.
pub async fn token(
    cluster: &mut Cluster,
    exporter: &Exporter,
    account: &DynamicObject,
    live: Option<&DynamicObject>,
    lifetime: Duration,
) -> Result<Wanted, Error> {
    let (uid, now) = (account.uid().unwrap_or_default(), Timestamp::now());
    let issued = match Issued::kept(live, &[openshift::TOKEN_KEY], &uid, now) {
        Some(kept) => kept,
        None => request_token(cluster, exporter, lifetime, now).await?,
    };
    cluster.recheck_in(issued.renew_at.duration_since(now).unsigned_abs());
    Ok(issued.fill(exporter.object(openshift::token_secret(exporter), json!({})), &uid))
}

async fn request_token(
    cluster: &Cluster,
    exporter: &Exporter,
    lifetime: Duration,
    now: Timestamp,
) -> Result<Issued, Error> {
    let account = openshift::prometheus_account();
    let api =
        Api::<ServiceAccount>::namespaced(cluster.client.clone(), account.namespace.as_deref().unwrap_or_default());
    let spec = TokenRequestSpec {
        audiences: vec![exporter.host_name()],
        expiration_seconds: lifetime.as_secs().try_into().ok(),
        bound_object_ref: None,
    };
    let request = TokenRequest { spec, ..TokenRequest::default() };
    let answer = call(api.create_token_request(&account.name, &PostParams::default(), &request)).await;
    let status = answer.map_err(Error::of("get a token for", &account))?.status;
    let status = status.ok_or_else(|| Error::Invalid(format!("the API server gave no token for the {account}")))?;
    // The server may grant less than was asked, but never under ten minutes, whatever our clock makes of it.
    let granted = Duration::try_from(status.expiration_timestamp.0.duration_since(now)).unwrap_or_default();
    let renew_at = now.checked_add(granted.max(Duration::from_mins(10)) / 2).unwrap_or(Timestamp::MAX);
    Ok(Issued::new([(openshift::TOKEN_KEY, status.token)], renew_at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_kept_until_it_is_due_incomplete_or_for_someone_else() {
        let at = |seconds| Timestamp::from_second(seconds).unwrap();
        let issued = sign("host", at(0)).unwrap();
        let due = issued.renew_at.as_second();
        assert_eq!(due / 86_400, 3560);
        let annotations = json!({ISSUED_FOR: "host", RENEW_AT: issued.renew_at.to_string()});
        let secret = json!({"metadata": {"annotations": annotations}, "data": issued.data});
        let secret: DynamicObject = serde_json::from_value(secret).unwrap();

        let kept = |keys: &[&str], host, now| Issued::kept(Some(&secret), keys, host, at(now)).map(|kept| kept.data);
        assert_eq!(kept(&CERTIFICATE_KEYS, "host", due - 1), Some(issued.data));
        assert_eq!(kept(&CERTIFICATE_KEYS, "host", due), None);
        assert_eq!(kept(&CERTIFICATE_KEYS, "other", 0), None);
        assert_eq!(kept(&["tls.crt", "gone"], "host", 0), None);
    }
}
