use bytes::Bytes;
use flate2::read::GzDecoder;

use super::harness::{Site, ask, bind, connect_from, scrape, serve};
use crate::http::{BodyWriter, Readiness, Routes, Server};
use crate::metrics::Format;

const OPEN_METRICS: &str = "Accept: application/openmetrics-text;version=1.0.0,text/plain;q=0.5\r\n";
const GZIP: &str = "Accept-Encoding: gzip\r\n";

fn unzip(body: &[u8]) -> String {
    std::io::read_to_string(GzDecoder::new(body)).unwrap()
}

#[tokio::test]
async fn routes_answer_and_readiness_follows_the_daemon() {
    let readiness = Readiness::default();
    let mut client = connect_from(1, serve(Routes::new(readiness.clone(), || Bytes::from("up 1\n"))).await).await;
    for (request, status) in
        [("GET /healthz", 200), ("GET /readyz", 503), ("GET /", 200), ("GET /other", 404), ("POST /metrics", 405)]
    {
        assert_eq!(ask(&mut client, request, "").await.unwrap().status, status, "{request}");
    }
    assert_eq!(ask(&mut client, "GET /metrics?x=1", "").await.unwrap().body, b"up 1\n");
    readiness.set_ready();
    assert_eq!(ask(&mut client, "GET /readyz", "").await.unwrap().status, 200);
}

#[tokio::test]
async fn a_daemon_can_have_probes_alone() {
    let mut client = connect_from(1, serve(Routes::without_metrics(Readiness::default())).await).await;
    assert_eq!(scrape(&mut client, "").await, Some(404));
    assert_eq!(ask(&mut client, "GET /healthz", "").await.unwrap().status, 200);
}

#[tokio::test]
async fn a_daemon_with_one_format_never_claims_the_other() {
    let mut client = connect_from(1, serve(Routes::new(Readiness::default(), || Bytes::from("up 1\n"))).await).await;
    let answer = ask(&mut client, "GET /metrics", &format!("{OPEN_METRICS}{GZIP}")).await.unwrap();
    assert_eq!(answer.header("content-type"), Some("text/plain; version=0.0.4; charset=utf-8"));
    assert_eq!(unzip(&answer.body), "up 1\n");
}

#[tokio::test]
async fn format_and_encoding_follow_the_request() {
    let body = |format: Format| format!("{format:?}\n").repeat(20_000);
    let routes = Routes::negotiated(Readiness::default(), move |wanted| async move {
        let mut writer = BodyWriter::new(wanted.is_gzipped, 0);
        writer.tail().push_str(&body(wanted.format));
        writer.finish()
    });
    let mut client = connect_from(1, serve(routes).await).await;
    for (accept, format, content_type) in
        [("", Format::Text, "text/plain;"), (OPEN_METRICS, Format::OpenMetrics, "application/openmetrics-text;")]
    {
        let plain = ask(&mut client, "GET /metrics", accept).await.unwrap();
        let zipped = ask(&mut client, "GET /metrics", &format!("{accept}{GZIP}")).await.unwrap();
        assert!(plain.body == body(format).as_bytes() && unzip(&zipped.body) == body(format));
        assert_eq!([plain.header("content-encoding"), zipped.header("content-encoding")], [None, Some("gzip")]);
        for answer in [plain, zipped] {
            assert!(answer.header("content-type").unwrap().starts_with(content_type));
            assert_eq!(answer.header("vary"), Some("Accept, Accept-Encoding"));
        }
    }
}

#[tokio::test]
async fn headers_are_on_every_reply_and_the_rate_limit_spares_probes() {
    let config = "http_server_config:\n  headers:\n    X-Frame-Options: deny\nrate_limit: {interval: 1h, burst: 1}";
    let site = Site::new();
    let mut client = connect_from(1, site.serve(config).await).await;
    for (request, status) in [("GET /metrics", 200), ("GET /metrics", 429), ("GET /healthz", 200)] {
        let answer = ask(&mut client, request, "").await.unwrap();
        assert_eq!((answer.status, answer.header("x-frame-options")), (status, Some("deny")));
    }
}

#[tokio::test]
async fn a_taken_port_is_named() {
    let first = bind().await;
    let error = Server::bind(&first.address().to_string().parse().unwrap()).await.err().unwrap();
    assert_eq!(error.to_string(), format!("cannot listen on {}", first.address()));
}
