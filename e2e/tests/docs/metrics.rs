//! The names of metrics in the manual, against those in the code.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::{assert_same, code_spans, expand, files, pages, program, read};

const PREFIXES: [&str; 3] = ["kepler_", "nfd_", "nodewise_"];

fn is_name(word: &str) -> bool {
    PREFIXES.iter().any(|prefix| word.starts_with(prefix))
        && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

/// The exporter composes its names, so a test of its own writes them down from a page that has them all.
fn of_exporter() -> Vec<String> {
    let reference = read("docs/reference/metrics.md");
    code_spans(&reference).into_iter().filter(|span| is_name(span)).map(str::to_owned).collect()
}

/// The operator and the worker spell their names out. Some have no series until there is a cluster.
fn spelled_out(daemon: &str) -> Vec<String> {
    let sources: String = files(&format!("crates/{daemon}/src"), "rs").iter().map(read).collect();
    let is_own = |text: &&str| is_name(text) && text.split('_').nth(1) == Some(daemon);
    sources.split('"').filter(is_own).map(str::to_owned).collect()
}

/// The master serves all of its metrics from the start, even if the API server never answers.
fn of_master() -> Vec<String> {
    let (silent, kubeconfig) = (TcpListener::bind("127.0.0.1:0").unwrap(), NamedTempFile::new().unwrap());
    let config = json!({
        "current-context": "silent",
        "contexts": [{"name": "silent", "context": {"cluster": "silent"}}],
        "clusters": [{"name": "silent", "cluster": {"server": format!("http://{}", silent.local_addr().unwrap())}}],
    });
    serde_json::to_writer(&kubeconfig, &config).unwrap();
    let mut master = program("nodewise-master")
        .args(["--web.listen-address=127.0.0.1:0", "--log.format=json", "--kubeconfig"])
        .arg(kubeconfig.path())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(master.stderr.take().unwrap()).lines().map_while(Result::ok);
    let address = log.find_map(|line| Some(line.split_once(r#""address":""#)?.1.split_once('"')?.0.to_owned()));
    let page = address.map(|address| scrape(&address));
    master.kill().unwrap();
    master.wait().unwrap();
    let page = page.expect("the master did not start").unwrap();
    page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()).map(str::to_owned).collect()
}

fn scrape(address: &str) -> std::io::Result<String> {
    let (mut stream, mut page) = (TcpStream::connect(address)?, String::new());
    stream.set_read_timeout(Some(Duration::from_mins(1)))?;
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
    stream.read_to_string(&mut page)?;
    Ok(page)
}

/// Braces at the end that do not follow `_` hold labels.
fn without_labels(span: &str) -> &str {
    span.rsplit_once('{')
        .filter(|(name, _)| span.ends_with('}') && !name.ends_with(['_', '}']))
        .map_or(span, |(name, _)| name)
}

#[test]
fn the_manual_names_every_metric_and_no_other() {
    let served = [of_exporter(), of_master(), spelled_out("operator"), spelled_out("worker")].concat();
    let mut named = BTreeSet::new();
    for (_, page) in pages().iter().filter(|(path, _)| !path.starts_with("docs/reference")) {
        named.extend(code_spans(page).into_iter().map(without_labels).flat_map(expand).filter(|name| is_name(name)));
        let queries = page.split("```promql").skip(1).filter_map(|rest| rest.split("```").next());
        let words = queries.flat_map(|query| query.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
        named.extend(words.filter(|word| is_name(word)).map(str::to_owned));
    }
    named.retain(|name| !PREFIXES.contains(&name.as_str()));
    assert_same("the manual's list of metrics", &named, &served.into_iter().collect());
}
