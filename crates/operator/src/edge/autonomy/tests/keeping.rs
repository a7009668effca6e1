//! The loop, against an API server whose watches stay silent and whose patches take a second.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::{Method, Request, Response};
use kube::Client;
use kube::client::Body;
use nodewise_edge::Autonomy;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;

use super::{both, merge, pod};
use crate::edge::autonomy::{restore, run};
use crate::edge::fleet::{Fleet, Member};

#[derive(Default)]
struct Server {
    pods: Vec<Value>,
    requests: usize,
    /// The pod whose patches are refused.
    guarded: &'static str,
}

impl Server {
    fn list(&self, query: &str) -> Value {
        let is_selected = |pod: &&Value| {
            let node = pod["spec"]["nodeName"].as_str().unwrap();
            !query.contains("nodeName%3D") || query.contains(&format!("nodeName%3D{node}%2C"))
        };
        json!({"metadata": {"resourceVersion": "1"}, "items": self.pods.iter().filter(is_selected).collect::<Vec<_>>()})
    }

    fn patch(&mut self, name: &str, patch: &Value) -> Result<Value, u16> {
        let pod = self.pods.iter_mut().find(|pod| pod["metadata"]["name"] == name).unwrap();
        if name == self.guarded {
            return Err(403);
        } else if pod["metadata"]["resourceVersion"] != patch["metadata"]["resourceVersion"] {
            return Err(409);
        }
        merge(pod, patch);
        pod["metadata"]["resourceVersion"] = json!(format!("1{}", self.requests));
        Ok(pod.clone())
    }
}

async fn answer(server: Arc<Mutex<Server>>, request: Request<Body>) -> Result<Response<Body>, Infallible> {
    let (head, body) = request.into_parts();
    let query = head.uri.query().unwrap_or_default();
    if query.contains("watch=true") {
        std::future::pending::<()>().await;
    }
    server.lock().unwrap().requests += 1;
    let answer = if head.method == Method::PATCH {
        let patch = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap();
        sleep(Duration::from_secs(1)).await;
        server.lock().unwrap().patch(head.uri.path().rsplit('/').next().unwrap(), &patch)
    } else {
        Ok(server.lock().unwrap().list(query))
    };
    let (code, body) =
        answer.map_or_else(|code| (code, json!({"status": "Failure", "code": code})), |body| (200, body));
    Ok(Response::builder().status(code).body(Body::from(body.to_string().into_bytes())).unwrap())
}

/// One test, since the clock that it pauses is its own, and the lock on writing is everyone's.
#[tokio::test(start_paused = true)]
async fn the_pods_follow_the_fleet() {
    let pods = [("a", "edge"), ("b", "edge"), ("c", "plain")].map(|(name, node)| pod(name, node, &both(Some(300))));
    let server = Arc::new(Mutex::new(Server { pods: pods.to_vec(), guarded: "a", requests: 0 }));
    let shared = server.clone();
    let client = Client::new(tower::service_fn(move |request| answer(shared.clone(), request)), "nodewise");
    let (sender, updates) = watch::channel(None);
    let publish = |autonomy, manager_runs| {
        let members = [("edge".to_owned(), Member { has_hub: true, autonomy })].into();
        sender.send_replace(Some(Fleet { members, manager_runs }));
    };
    let seconds_later = async || {
        sleep(Duration::from_mins(2)).await;
        let seconds = |pod: &Value| pod["spec"]["tolerations"][0]["tolerationSeconds"].as_i64();
        server.lock().unwrap().pods.iter().map(seconds).collect::<Vec<_>>()
    };
    let requests = || std::mem::take(&mut server.lock().unwrap().requests);

    let story = async {
        assert_eq!((seconds_later().await, requests()), (vec![Some(300); 3], 0));
        publish(Some(Autonomy::Unlimited), false);
        assert_eq!(seconds_later().await, [Some(300), None, Some(300)], "a refusal holds up no other pod");
        assert!(requests() < 30, "the retries slow down");
        server.lock().unwrap().guarded = "";
        assert_eq!(seconds_later().await, [None, None, Some(300)]);

        requests();
        publish(Some(Autonomy::Unlimited), false);
        assert_eq!((seconds_later().await, requests()), (vec![None, None, Some(300)], 0));
        publish(Some(Autonomy::Seconds(60)), true);
        assert_eq!((seconds_later().await, requests()), (vec![None, None, Some(300)], 0));
        publish(Some(Autonomy::Seconds(60)), false);
        assert_eq!(seconds_later().await, [Some(60), Some(60), Some(300)]);
        publish(None, true);
        assert_eq!(seconds_later().await, [Some(300); 3]);

        // The node leaves the fleet while the first patch is under way.
        publish(Some(Autonomy::Unlimited), false);
        sleep(Duration::from_millis(500)).await;
        sender.send_replace(Some(Fleet::default()));
        requests();
        restore(&client, "edge").await.unwrap();
        assert_eq!((seconds_later().await, requests()), (vec![Some(300); 3], 2));
    };
    tokio::select! {
        () = story => {}
        _ = run(&client, updates) => {}
    }
}
