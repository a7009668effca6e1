//! The requests are put together byte by byte, since no library writes the crooked ones.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::Csr;
use super::claim::{CLIENT_SIGNER, Proviso, SERVING_SIGNER, judge};
use super::request::{Request, Unreadable};

const EXTENSION_REQUEST: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 9, 14];
const CHALLENGE_PASSWORD: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 9, 7];
const PRINTABLE: u8 = 0x13;

fn tagged(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, low @ ..0x80] => vec![low],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [&[tag], &length[..], content].concat()
}

fn sequence(parts: &[Vec<u8>]) -> Vec<u8> {
    tagged(0x30, &parts.concat())
}

fn part(oid: u8, tag: u8, text: &str) -> Vec<u8> {
    sequence(&[tagged(6, &[0x55, 4, oid]), tagged(tag, text.as_bytes())])
}

fn common_name(text: &str) -> Vec<u8> {
    part(3, PRINTABLE, text)
}

fn organisation(text: &str) -> Vec<u8> {
    part(10, PRINTABLE, text)
}

fn extension(oid: u8, items: &[Vec<u8>]) -> Vec<u8> {
    sequence(&[tagged(6, &[0x55, 0x1d, oid]), tagged(4, &sequence(items))])
}

fn attribute(oid: &[u8], values: &[Vec<u8>]) -> Vec<u8> {
    sequence(&[tagged(6, oid), tagged(0x31, &values.concat())])
}

fn dns(name: &str) -> Vec<u8> {
    tagged(0x82, name.as_bytes())
}

fn ip(address: &str) -> Vec<u8> {
    match address.parse().unwrap() {
        IpAddr::V4(address) => tagged(0x87, &address.octets()),
        IpAddr::V6(address) => tagged(0x87, &address.octets()),
    }
}

fn pem(der: &[u8]) -> String {
    format!("-----BEGIN CERTIFICATE REQUEST-----\n{}\n-----END CERTIFICATE REQUEST-----\n", STANDARD.encode(der))
}

#[derive(Default)]
struct Draft {
    name: &'static str,
    user: &'static str,
    group: &'static str,
    signer: &'static str,
    usages: Vec<&'static str>,
    condition: Option<&'static str>,
    subject: Vec<Vec<u8>>,
    names: Vec<Vec<u8>>,
    extensions: Vec<Vec<u8>>,
    attributes: Vec<Vec<u8>>,
}

impl Draft {
    fn client() -> Self {
        Self {
            name: "csr-b4x7k",
            user: "system:node:a",
            group: "system:nodes",
            signer: CLIENT_SIGNER,
            usages: vec!["key encipherment", "digital signature", "client auth"],
            // Go puts all the organisations into one set.
            subject: vec![
                [organisation("system:nodes"), organisation("openyurt:yurthub")].concat(),
                common_name("system:node:a"),
            ],
            ..Self::default()
        }
    }

    fn serving() -> Self {
        let names =
            ["kubernetes.default.svc", "kubernetes", "kubernetes.default", "kubernetes.default.svc.cluster.local"];
        Self {
            signer: SERVING_SIGNER,
            usages: vec!["key encipherment", "digital signature", "server auth"],
            subject: vec![organisation("system:nodes"), common_name("system:node:a")],
            names: [names.map(dns), ["169.254.2.1", "127.0.0.1", "::1", "fd00::2:1"].map(ip)].concat(),
            ..Self::client()
        }
    }

    fn der(&self) -> Vec<u8> {
        let (mut extensions, mut attributes) = (self.extensions.clone(), self.attributes.clone());
        extensions.extend((!self.names.is_empty()).then(|| extension(17, &self.names)));
        attributes.extend((!extensions.is_empty()).then(|| attribute(EXTENSION_REQUEST, &[sequence(&extensions)])));
        let subject: Vec<_> = self.subject.iter().map(|parts| tagged(0x31, parts)).collect();
        let (ed25519, bits) = (sequence(&[tagged(6, &[0x2b, 0x65, 0x70])]), tagged(3, &[0; 33]));
        let key = sequence(&[ed25519.clone(), bits.clone()]);
        let info = sequence(&[tagged(2, &[0]), sequence(&subject), key, tagged(0xa0, &attributes.concat())]);
        sequence(&[info, ed25519, bits])
    }

    fn csr(&self) -> Csr {
        let conditions: Vec<_> = self.condition.iter().map(|name| json!({"type": name, "status": "True"})).collect();
        let spec = json!({
            "request": STANDARD.encode(pem(&self.der())), "signerName": self.signer, "usages": self.usages,
            "username": self.user, "groups": ["system:authenticated", self.group],
        });
        let csr = json!({"metadata": {"name": self.name}, "spec": spec, "status": {"conditions": conditions}});
        serde_json::from_value(csr).unwrap()
    }
}

/// A change to a good request, and some words of the outcome.
type Case = (fn(&mut Draft), &'static str);

fn check(good: fn() -> Draft, cases: &[Case]) {
    for (index, (change, expected)) in cases.iter().enumerate() {
        let mut draft = good();
        change(&mut draft);
        let outcome = match judge(&draft.csr()) {
            None => "ignored".to_owned(),
            Some(Ok(_)) => "in order".to_owned(),
            Some(Err(objection)) => objection,
        };
        assert!(outcome.contains(expected), "case {index} of {}: {outcome}", draft.signer);
    }
}

#[test]
fn both_kinds_must_be_a_nodes_own_and_ask_for_nothing_more() {
    let cases: &[Case] = &[
        (|_| {}, "in order"),
        (|it| it.usages.reverse(), "in order"),
        (|it| it.usages.retain(|usage| *usage != "key encipherment"), "in order"),
        (|it| it.subject[1] = part(3, 0x0c, "system:node:a"), "in order"),
        (|it| it.condition = Some("Approved"), "ignored"),
        (|it| it.condition = Some("Denied"), "ignored"),
        (|it| it.condition = Some("Failed"), "ignored"),
        (|it| it.signer = "kubernetes.io/kube-apiserver-client-kubelet", "ignored"),
        (|it| it.name = "other?", "its name"),
        (|it| it.user = "system:node:b", "not the requester's"),
        (|it| it.user = "system:node:", "not a node"),
        (|it| it.user = "system:bootstrap:abcdef", "not a node"),
        (|it| it.group = "openyurt:yurthub", "not a node"),
        (|it| it.usages.push("cert sign"), "usages"),
        (|it| it.usages.truncate(2), "usages"),
        (|it| it.usages = vec!["digital signature", "client auth", "server auth"], "usages"),
        (|it| it.subject.push(organisation("system:masters")), "organisation"),
        (|it| it.subject.push(organisation("system:nodes")), "organisation"),
        (|it| it.subject.push(common_name("admin")), "subject"),
        (|it| it.subject.insert(0, common_name("admin")), "subject"),
        (|it| it.subject[1] = [common_name("admin"), common_name("system:node:a")].concat(), "subject"),
        (|it| it.subject.truncate(1), "subject"),
        (|it| it.subject.push(part(11, PRINTABLE, "unit")), "subject"),
        (|it| it.subject.push(part(10, 0x1e, "\0a\0b")), "subject"),
        (|it| it.subject[1] = part(3, 0x14, "system:node:a"), "subject"),
        (|it| it.subject[1] = part(3, 0x0c, "system:node:a\0"), "subject"),
        (|it| it.extensions.push(extension(19, &[tagged(1, &[0xff])])), "extension"),
        (|it| it.extensions = vec![extension(17, &[dns("a")]), extension(17, &[dns("b")])], "extension"),
        (|it| it.attributes.push(attribute(CHALLENGE_PASSWORD, &[tagged(PRINTABLE, b"a")])), "attribute"),
        (|it| it.attributes.push(attribute(EXTENSION_REQUEST, &[sequence(&[]), sequence(&[dns("a")])])), "attribute"),
        (|it| it.names.push(tagged(0x81, b"a@example.com")), "neither a DNS name"),
        (|it| it.names.push(tagged(0x86, b"spiffe://example.com/a")), "neither a DNS name"),
        (|it| it.names.push(tagged(0x87, &[127, 0, 0, 1, 0])), "neither a DNS name"),
        (|it| it.names.push(tagged(0xa2, &dns("a"))), "DER"),
        (|it| it.names.extend(vec![dns("kubernetes"); 600]), "longer"),
    ];
    check(Draft::client, cases);
    check(Draft::serving, cases);
}

#[test]
fn a_client_certificate_has_the_hubs_groups_and_no_other_name() {
    let cases: &[Case] = &[
        (
            |it| {
                it.subject = vec![organisation("openyurt:yurthub"), organisation("system:nodes"), it.subject.remove(1)];
            },
            "in order",
        ),
        (|it| it.subject[0] = organisation("system:nodes"), "ignored"),
        (|it| it.subject[0] = organisation("openyurt:yurthub"), "organisations"),
        (|it| it.signer = SERVING_SIGNER, "ignored"),
        (|it| it.names.push(dns("a")), "has alternative names"),
        (|it| it.names.push(ip("127.0.0.1")), "has alternative names"),
    ];
    check(Draft::client, cases);
    assert_eq!(judge(&Draft::client().csr()).unwrap().unwrap().provisos, [Proviso::HasHub("a".to_owned())]);
}

#[test]
fn a_serving_certificate_has_the_api_servers_names_and_is_never_the_kubelets() {
    let cases: &[Case] = &[
        (|it| it.names.truncate(1), "in order"),
        (|it| it.names = vec![dns("a"), ip("10.0.0.7")], "ignored"),
        (|it| it.names = vec![dns("kubernetes"), ip("127.0.0.1")], "ignored"),
        (|it| it.signer = CLIENT_SIGNER, "ignored"),
        (|it| it.names.push(dns("a")), "not a name of the Service"),
        (|it| it.names.push(dns("*.default.svc")), "not a name of the Service"),
        (|it| it.subject.push(organisation("openyurt:yurthub")), "organisation"),
    ];
    check(Draft::serving, cases);
}

#[test]
fn every_address_that_is_not_local_must_be_the_services() {
    let others =
        ["10.96.0.1", "0.0.0.0", "169.254.1.1", "169.254.31.7", "169.254.169.254", "fd00::1", "::ffff:10.0.0.7"];
    let mut draft = Draft::serving();
    draft.names.extend(others.map(ip));
    let others = Proviso::AreApiAddresses(others.map(|address| address.parse().unwrap()).to_vec());
    assert_eq!(judge(&draft.csr()).unwrap().unwrap().provisos, [Proviso::HasHub("a".to_owned()), others]);
}

#[test]
fn nothing_may_surround_the_request() {
    let der = Draft::client().der();
    let good = pem(&der);
    assert_eq!(Request::parse(good.replace('\n', "\r\n").as_bytes()).unwrap().common_name, "system:node:a");
    for bad in [good.repeat(2), format!("x\n{good}"), format!("{good}x"), good.replacen('\n', "\nA: b\n\n", 1)] {
        assert_eq!(Request::parse(bad.as_bytes()), Err(Unreadable::Pem), "{bad}");
    }
    assert_eq!(Request::parse(pem(&der.repeat(2)).as_bytes()), Err(Unreadable::Der));
}

#[test]
fn a_damaged_request_never_passes_for_another() {
    let (mut random, der) = (fastrand::Rng::with_seed(7), Draft::client().der());
    let original = Request::parse(pem(&der).as_bytes()).unwrap();
    let mut approved = 0;
    for _ in 0..1000 {
        let (mut damaged, mut csr) = (der.clone(), Draft::client().csr());
        damaged[random.usize(..der.len())] = random.u8(..);
        csr.spec.request.0 = pem(&damaged).into_bytes();
        if let Some(Ok(_)) = judge(&csr) {
            assert_eq!(Request::parse(&csr.spec.request.0).as_ref(), Ok(&original));
            approved += 1;
        }
    }
    // Those are the ones with another key or signature.
    assert!((100..600).contains(&approved), "{approved}");
}

#[test]
fn what_gos_own_library_writes_is_in_order() {
    let client = "-----BEGIN CERTIFICATE REQUEST-----
MIIBBDCBqgIBADBIMS4wEwYDVQQKEwxzeXN0ZW06bm9kZXMwFwYDVQQKExBvcGVu
eXVydDp5dXJ0aHViMRYwFAYDVQQDEw1zeXN0ZW06bm9kZTphMFkwEwYHKoZIzj0C
AQYIKoZIzj0DAQcDQgAEc/zDIQs8WwIrpTmKdw3M33Fzj9N0a9AYXphCv+zvdEXC
fijvwiiCgAYXVh8B3cxPpIG+pT5EwHEhdjvK/5U+iaAAMAoGCCqGSM49BAMCA0kA
MEYCIQDF35LHKkuN34gyz0FoknQQ+kcUm7tlfTo0a+lk5EeDagIhAKOHmJtYQmkm
gwNcKupKxK33bHTu6E06fzm2XLC4tANE
-----END CERTIFICATE REQUEST-----
";
    let serving = "-----BEGIN CERTIFICATE REQUEST-----
MIIBeTCCAR8CAQAwLzEVMBMGA1UEChMMc3lzdGVtOm5vZGVzMRYwFAYDVQQDEw1z
eXN0ZW06bm9kZTphMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEc/zDIQs8WwIr
pTmKdw3M33Fzj9N0a9AYXphCv+zvdEXCfijvwiiCgAYXVh8B3cxPpIG+pT5EwHEh
djvK/5U+iaCBjTCBigYJKoZIhvcNAQkOMX0wezB5BgNVHREEcjBwggprdWJlcm5l
dGVzghJrdWJlcm5ldGVzLmRlZmF1bHSCFmt1YmVybmV0ZXMuZGVmYXVsdC5zdmOC
JGt1YmVybmV0ZXMuZGVmYXVsdC5zdmMuY2x1c3Rlci5sb2NhbIcECmAAAYcEqf4C
AYcEfwAAATAKBggqhkjOPQQDAgNIADBFAiBclCbfsgc32eMz+RmbtYN6uRpi5pqh
E98aWtcmWQmNkAIhANT2706GzJnPt8mYL2HV/egqGzLaB3TkW6zFdRkxAPgm
-----END CERTIFICATE REQUEST-----
";
    let provisos = |draft: Draft, pem: &str| {
        let mut csr = draft.csr();
        csr.spec.request.0 = pem.into();
        judge(&csr).unwrap().unwrap().provisos
    };
    let has_hub = || Proviso::HasHub("a".to_owned());
    assert_eq!(provisos(Draft::client(), client), [has_hub()]);
    assert_eq!(provisos(Draft::serving(), serving), [has_hub(), Proviso::AreApiAddresses(vec![[10, 96, 0, 1].into()])]);
}
