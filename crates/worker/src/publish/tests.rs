use std::sync::{Arc, Mutex};

use hyper::Response;
use kube::client::Body;
use nodewise_api_nfd::{Features, StringMap};
use nodewise_description::settings::HiddenFeatures;
use serde_json::{Value, json};

use super::*;

/// An API server that grants what upstream's role does: no list, no watch and no Nodes.
#[derive(Default)]
struct Server {
    object: Option<Value>,
    /// The methods of the requests for the object.
    requests: Vec<String>,
    refusal: Option<u16>,
}

impl Server {
    fn answer(&mut self, method: &str, path: &str, body: &[u8]) -> Result<Value, u16> {
        if method != "POST" && !path.ends_with("/nodefeatures/n") {
            return Err(403);
        }
        self.requests.push(method.to_owned());
        if method == "GET" {
            return self.object.clone().ok_or(404);
        }
        let mut object: Value = serde_json::from_slice(body).unwrap();
        let version = |object: &Value| object.pointer("/metadata/resourceVersion").cloned();
        if version(&object) != self.object.as_ref().and_then(version) {
            return Err(409);
        }
        object["metadata"]["resourceVersion"] = self.requests.len().to_string().into();
        self.refusal.map_or_else(|| Ok(self.object.insert(object).clone()), Err)
    }
}

struct Fixture(Arc<Mutex<Server>>, Publisher);

impl Fixture {
    fn new(server: Server) -> Self {
        let server = Arc::new(Mutex::new(server));
        let shared = server.clone();
        let service = tower::service_fn(move |request: hyper::Request<Body>| {
            let server = shared.clone();
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect_bytes().await.unwrap();
                let (code, answer) = match server.lock().unwrap().answer(head.method.as_str(), head.uri.path(), &body) {
                    Ok(object) => (200, object),
                    Err(code) => (code, json!({"status": "Failure", "code": code, "message": "the cause"})),
                };
                Response::builder().status(code).body(Body::from(answer.to_string().into_bytes()))
            }
        });
        Self(server, Publisher::new(Client::new(service, "ns"), "n".to_owned()))
    }

    /// The requests that it took to publish this label, and the error if there was one.
    async fn publish(&mut self, label: &str) -> String {
        let (features, labels) = (Features::default(), StringMap::from([(label.to_owned(), "true".to_owned())]));
        let description = Description::new(&features, &labels, &HiddenFeatures::default(), Owners::Node);
        let error = self.1.publish(&description).await.err().map(|error| format!("({error:#})"));
        self.0.lock().unwrap().requests.drain(..).chain(error).collect::<Vec<_>>().join(" ")
    }
}

#[tokio::test(start_paused = true)]
async fn under_upstreams_role_the_object_is_taken_over_and_read_at_each_rescan() {
    let owners = [json!({"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "p"})];
    let metadata = json!({"name": "n", "resourceVersion": "theirs", "ownerReferences": owners});
    let object = json!({"metadata": metadata, "spec": {"labels": {"a": "true"}}});
    let mut fixture = Fixture::new(Server { object: Some(object), ..Server::default() });
    assert!(fixture.1.start().await.unwrap().spec.labels.contains_key("a"));
    assert_eq!(fixture.publish("a").await, "GET PUT");
    assert_eq!(fixture.0.lock().unwrap().object.as_ref().unwrap()["metadata"].get("ownerReferences"), None);
    assert_eq!(fixture.publish("a").await, "");
    fixture.1.doubt_unless_watched();
    assert_eq!(fixture.publish("a").await, "GET");

    fixture.0.lock().unwrap().object = None;
    assert_eq!(fixture.publish("b").await, "PUT (the cause)");
    assert_eq!(fixture.publish("b").await, "GET POST");
}

#[tokio::test(start_paused = true)]
async fn a_refused_object_is_sent_again_only_when_it_has_changed_or_much_later() {
    for code in [413, 422] {
        let mut fixture = Fixture::new(Server { refusal: Some(code), ..Server::default() });
        let first = fixture.publish("a").await;
        assert!(first.starts_with("GET POST (the server refuses") && first.ends_with("the cause)"), "{first}");
        assert_eq!(fixture.publish("a").await, "");
        assert!(fixture.publish("b").await.starts_with("POST ("));
        fixture.0.lock().unwrap().refusal = None;
        sleep(REFUSAL_PAUSE).await;
        assert_eq!(fixture.publish("b").await, "POST");
    }
}

#[tokio::test(start_paused = true)]
async fn the_origins_are_written_when_they_change_and_read_back() {
    let (mut fixture, features, labels) = (Fixture::new(Server::default()), Features::default(), StringMap::new());
    for (origins, is_written) in [(Some("a"), true), (Some("a"), false), (Some("b"), true), (None, true)] {
        let mut description = Description::new(&features, &labels, &HiddenFeatures::default(), Owners::Nobody);
        description.origins = origins;
        assert_eq!(fixture.1.publish(&description).await.unwrap() == Outcome::Written, is_written);
        assert_eq!(fixture.1.read().await.unwrap().unwrap().origins.as_deref(), origins);
    }
}
