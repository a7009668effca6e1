use std::net::SocketAddr;

use bytes::Bytes;

use super::harness::{Log, Site, TLS, ask, bind, connect_from, login, scrape, serve, users};
use crate::http::{Readiness, Routes, Verdict, WebConfig};

/// Any token that gets as far as the check is allowed, unless it names another verdict.
fn routes() -> Routes {
    Routes::new(Readiness::default(), || Bytes::from("up 1\n")).with_token_check(async |_, token| match &*token {
        "invalid" => Verdict::Invalid,
        "forbidden" => Verdict::Forbidden,
        "busy" => Verdict::Busy,
        "unavailable" => Verdict::Unavailable,
        _ => Verdict::Allowed,
    })
}

async fn serve_with(site: &Site, config: &str) -> SocketAddr {
    site.write("web.yaml", config);
    let server = bind().await.secured(WebConfig::load_for_tokens(&site.path("web.yaml")).unwrap());
    let address = server.address();
    server.spawn(routes());
    address
}

fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}\r\n")
}

#[tokio::test]
async fn everything_but_the_probes_needs_a_token() {
    let mut client = connect_from(1, serve(routes()).await).await;
    for request in ["GET /metrics", "GET /", "GET /other", "GET /healthz/../metrics", "POST /metrics"] {
        let answer = ask(&mut client, request, "").await.unwrap();
        assert!(answer.status == 401 && answer.header("www-authenticate").unwrap().starts_with("Bearer"), "{request}");
    }
    for (request, status) in [("GET /healthz", 200), ("GET /readyz", 503)] {
        assert_eq!(ask(&mut client, request, &bearer("invalid")).await.unwrap().status, status);
    }
    for (token, status) in
        [("a.b-c_d~", 200), ("invalid", 401), ("forbidden", 403), ("busy", 429), ("unavailable", 503)]
    {
        let answer = ask(&mut client, "GET /metrics", &bearer(token)).await.unwrap();
        assert_eq!((answer.status, answer.header("www-authenticate").is_some()), (status, status == 401));
    }
    assert_eq!(scrape(&mut client, "authorization: bearer  a \r\n").await, Some(200));
    for malformed in [bearer(""), bearer("a b"), bearer("\"a\""), bearer("é"), bearer(&"a".repeat(8193)), login("a:b")]
    {
        assert_eq!(scrape(&mut client, &malformed).await, Some(401), "{malformed}");
    }
}

#[tokio::test]
async fn refused_tokens_use_none_of_the_rate_limit() {
    let ((log, _guard), site) = (Log::capture(), Site::new());
    let address = serve_with(&site, &format!("{TLS}rate_limit: {{interval: 1h, burst: 1}}")).await;
    let mut client = site.connect(address, None).await.unwrap();
    for (token, status) in [("invalid", 401), ("forbidden", 403), ("good", 200), ("good", 429)] {
        assert_eq!(scrape(&mut client, &bearer(token)).await, Some(status));
    }
    assert_eq!(log.count("WARN"), 0);
}

#[tokio::test]
async fn passwords_are_refused_beside_tokens_and_plain_text_gets_a_warning() {
    let ((log, _guard), site) = (Log::capture(), Site::new());
    let mut client = connect_from(1, serve_with(&site, "{}").await).await;
    site.change("web.yaml", &users("alice", "secret")).await;
    assert_eq!(scrape(&mut client, &bearer("good")).await, Some(200));
    assert_eq!(scrape(&mut client, &login("alice:secret")).await, Some(401));
    assert_eq!([log.count("without TLS"), log.count("basic_auth_users: ")], [1, 1]);
    let error = WebConfig::load_for_tokens(&site.path("web.yaml")).unwrap_err().to_string();
    assert!(error.contains("basic_auth_users: passwords cannot be combined"), "{error}");
}
