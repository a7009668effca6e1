use std::future::{pending, ready};
use std::sync::{Arc, Mutex};

use hyper::{Method, Request, Response};
use k8s_openapi::serde_json::{self, json};
use kube::client::Body;

use super::*;

/// An API server with room for one Lease.
#[derive(Default)]
struct Server {
    lease: Option<Lease>,
    requests: Vec<Method>,
    is_down: bool,
}

impl Server {
    fn answer(&mut self, method: &Method, body: &[u8]) -> Result<Lease, u16> {
        self.requests.push(method.clone());
        if self.is_down {
            return Err(500);
        } else if method == Method::GET {
            return self.lease.clone().ok_or(404);
        }
        let mut lease: Lease = serde_json::from_slice(body).unwrap();
        if lease.resource_version() != self.lease.as_ref().and_then(ResourceExt::resource_version) {
            return Err(409);
        }
        lease.metadata.resource_version = Some(self.requests.len().to_string());
        Ok(self.lease.insert(lease).clone())
    }
}

fn candidate(server: &Arc<Mutex<Server>>, identity: &str) -> Election {
    let server = server.clone();
    let service = tower::service_fn(move |request: Request<Body>| {
        let server = server.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect_bytes().await.unwrap();
            let (code, answer) = match server.lock().unwrap().answer(&head.method, &body) {
                Ok(lease) => (200, json!(lease)),
                Err(code) => (code, json!({"status": "Failure", "code": code})),
            };
            Response::builder().status(code).body(Body::from(answer.to_string().into_bytes()))
        }
    });
    let annotations = BTreeMap::from([("by".to_owned(), identity.to_owned())]);
    Election::new(Client::new(service, "ns"), "lease", identity.to_owned(), Timing::default(), annotations).unwrap()
}

fn seconds(count: u64) -> tokio::time::Sleep {
    sleep(Duration::from_secs(count))
}

#[tokio::test(start_paused = true)]
async fn a_renewal_is_one_request_and_resigning_frees_the_lease_at_once() {
    let server = Arc::default();
    let (first, second) = (candidate(&server, "a"), candidate(&server, "b"));
    assert_eq!(first.lead(async { seconds(5).await }).await, Some(()));
    assert_eq!(server.lock().unwrap().requests, [Method::GET, Method::POST, Method::PUT, Method::PUT]);
    second.resign().await;
    assert_eq!(server.lock().unwrap().lease.as_ref().unwrap().annotations()["by"], "a");
    first.resign().await;
    assert!(server.lock().unwrap().lease.as_ref().unwrap().annotations().is_empty());
    let start = Instant::now();
    assert_eq!(second.lead(async { start.elapsed() }).await, Some(Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn a_standby_takes_over_only_after_the_leader_has_fallen_silent() {
    let (server, start) = (Arc::default(), Instant::now());
    let (first, second) = (candidate(&server, "a"), candidate(&server, "b"));
    let standby = async {
        seconds(1).await;
        second.lead(async { start.elapsed().as_secs() }).await
    };
    let (_, took_over) = tokio::join!(first.lead(seconds(61)), standby);
    assert!((75..=80).contains(&took_over.unwrap()), "{took_over:?}");
}

#[tokio::test(start_paused = true)]
async fn an_outage_ends_the_lead_at_the_deadline_and_it_can_be_taken_again() {
    let (server, start) = (Arc::default(), Instant::now());
    let election = candidate(&server, "a");
    let work = async {
        seconds(3).await;
        server.lock().unwrap().is_down = true;
        pending::<()>().await;
    };
    assert_eq!((election.lead(work).await, start.elapsed().as_secs()), (None, 12));
    server.lock().unwrap().is_down = false;
    assert_eq!((election.lead(ready(1)).await, start.elapsed().as_secs()), (Some(1), 12));
}

#[tokio::test(start_paused = true)]
async fn an_edit_of_the_lease_ends_the_lead_only_if_it_names_another_holder() {
    for (holder, result) in [("a", Some(())), ("b", None)] {
        let server = Arc::<Mutex<Server>>::default();
        let edit = || {
            let mut server = server.lock().unwrap();
            let lease = server.lease.as_mut().unwrap();
            lease.metadata.resource_version = Some("edited".to_owned());
            lease.spec.as_mut().unwrap().holder_identity = Some(holder.to_owned());
        };
        let work = async {
            edit();
            seconds(3).await;
        };
        assert_eq!(candidate(&server, "a").lead(work).await, result);
    }
}

#[test]
fn the_timing_must_leave_room() {
    let check = |milliseconds: [u64; 3]| {
        let [lease_duration, renew_deadline, retry_period] = milliseconds.map(Duration::from_millis);
        Timing { lease_duration, renew_deadline, retry_period }.check()
    };
    assert_eq!(check([1300, 1201, 1000]), Ok(()));
    assert_eq!(check([1300, 1200, 1000]), Err(ElectionError::RenewDeadline));
    assert_eq!(check([1300, 1300, 1000]), Err(ElectionError::LeaseDuration));
    assert_eq!(check([1300, 1200, 0]), Err(ElectionError::RetryPeriod));
}
