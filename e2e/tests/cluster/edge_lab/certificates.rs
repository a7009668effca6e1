//! Which CSRs the operator approves.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::lab::{Lab, declare};
use crate::operator_lab::reader::send;
use crate::operator_lab::resources::{equal, items, soon};
use crate::support::{name, run, run_with};

const CSRS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
const HUB: &str = "/O=openyurt:yurthub/O=system:nodes/CN=system:node:";
const API_NAMES: &str = "DNS:kubernetes,DNS:kubernetes.default,DNS:kubernetes.default.svc";

fn csr(name: &str, signer: &str, purpose: &str, options: &str) -> Value {
    let key = NamedTempFile::new().unwrap();
    let request = run(&format!(
        "openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout {} {options}",
        key.path().display()
    ));
    let usages = ["key encipherment", "digital signature", purpose];
    json!({
        "apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest",
        "metadata": {"name": name, "labels": {"made-up": "yes"}},
        "spec": {"request": STANDARD.encode(request), "signerName": format!("kubernetes.io/{signer}"), "usages": usages},
    })
}

fn client(name: &str, subject: &str) -> Value {
    csr(name, "kube-apiserver-client", "client auth", &format!("-subj {subject}"))
}

fn serving(name: &str, names: &str) -> Value {
    let options = format!("-subj /O=system:nodes/CN=system:node:a -addext subjectAltName={names}");
    csr(name, "kubelet-serving", "server auth", &options)
}

fn ask_as(node: &str, csrs: &[Value]) {
    let line = format!("kubectl create --validate=false --as system:node:{node} --as-group system:nodes -f -");
    run_with(&line, &json!({"apiVersion": "v1", "kind": "List", "items": csrs}).to_string());
}

/// The CSRs that have this in their status, and still have their label.
fn having(field: &str) -> Vec<String> {
    let csrs = send("GET", &format!("{CSRS}?labelSelector=made-up"), &Value::Null).unwrap();
    let found = items(&csrs["items"]).iter().filter(|csr| !csr["status"][field].is_null());
    found.map(|csr| name(csr).to_owned()).collect()
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn only_a_hubs_own_requests_are_approved() {
    let lab = Lab::new(&["a", "b"]);
    send("DELETE", &format!("{CSRS}?labelSelector=made-up"), &Value::Null).unwrap();
    let operator = lab.start();
    let complaints = |about: &str| operator.log().lines().filter(|line| line.contains(about)).count();
    ask_as("b", &[client("no-hub", &format!("{HUB}b")), client("another-node", &format!("{HUB}a"))]);
    ask_as(
        "a",
        &[
            client("another-group", &format!("{HUB}a/O=admins")),
            client("two-names", &format!("{HUB}a/CN=admin")),
            client("authority", &format!("{HUB}a -addext basicConstraints=CA:TRUE")),
            serving("another-address", &format!("{API_NAMES},IP:10.96.0.10")),
            serving("another-name", &format!("{API_NAMES},DNS:example.com")),
            serving("kubelet", "DNS:a,IP:127.0.0.1"),
            client("early", &format!("{HUB}a")),
        ],
    );
    soon(|| equal(&complaints("early"), &1));
    assert_eq!(having("conditions"), [""; 0]);

    declare(&json!({"edgeNodes": {"names": ["a"]}}));
    soon(|| equal(&having("certificate"), &vec!["early".to_owned()]));
    // The operator takes them in order, so it has seen all the others when it approves this one.
    ask_as("a", &[serving("serving", &format!("{API_NAMES},IP:10.96.0.1,IP:169.254.2.1,IP:127.0.0.1"))]);
    soon(|| equal(&having("certificate").contains(&"serving".to_owned()), &true));
    assert_eq!(having("conditions"), ["early", "serving"]);

    let logged = ["no-hub", "another-node", "another-group", "two-names", "authority", "another-name", "10.96.0.10"];
    assert_eq!(logged.map(complaints), [1; 7], "{}", operator.log());
    lab.assert_nothing_was_forbidden();
}
