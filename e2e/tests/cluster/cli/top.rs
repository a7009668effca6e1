//! `kubectl nodewise top`, against the real exporters.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Temporary, apply, eventually, list, name, nodes, release, run};

const NAMESPACE: &str = "top";

/// Whether it succeeded, and what it wrote to standard output and to standard error.
pub fn top(line: &str) -> (bool, String, String) {
    let program = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("kubectl-nodewise");
    let output = Command::new(program).arg("top").args(line.split_whitespace()).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

/// The report, if every node has answered.
fn report(line: &str) -> Result<Value, String> {
    match top(&format!("{line} -o json")) {
        (true, answer, complaint) if complaint.is_empty() => Ok(serde_json::from_str(&answer).unwrap()),
        (_, _, complaint) => Err(complaint),
    }
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// The sum of a metric's series that have the label, in the row's zones, as kubectl gets them.
fn scraped(metric: &str, label: &str, row: &Value) -> f64 {
    let zones: Vec<_> = row["zones"].as_array().unwrap().iter().map(|zone| format!("zone={zone}")).collect();
    let pages: String = release::pods("exporter").iter().map(|pod| release::metrics(pod) + "\n").collect();
    let series = pages.lines().filter(|line| line.starts_with(metric) && line.contains(label));
    let series = series.filter(|line| zones.iter().any(|zone| line.contains(zone)));
    series.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum()
}

/// A pod whose process is stopped until this is dropped.
struct Frozen<'a>(&'a Value);

impl<'a> Frozen<'a> {
    fn new(pod: &'a Value) -> Self {
        let frozen = Self(pod);
        frozen.signal("SIGSTOP");
        frozen
    }

    fn signal(&self, signal: &str) {
        let id = self.0["status"]["containerStatuses"][0]["containerID"].as_str().unwrap();
        let line = format!("ctr -n k8s.io tasks kill -s {signal} {}", id.trim_start_matches("containerd://"));
        nodes::run_in(self.0["spec"]["nodeName"].as_str().unwrap(), &line);
    }
}

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        self.signal("SIGCONT");
    }
}

fn deploy(name: &str, script: &str) {
    let container = json!({"name": "main", "image": "localhost/nodewise-toolbox:1", "command": ["sh", "-c", script]});
    let (labels, pod) = (json!({"app": name}), json!({"terminationGracePeriodSeconds": 0, "containers": [container]}));
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": NAMESPACE, "name": name},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    });
    apply(&deployment.to_string());
}

/// The pods stand still, so all answers must have the same joules, whenever they are taken.
fn views_agree_with_a_scrape(busy: &Value) -> Result<(), String> {
    let pods = report("pods -n top")?;
    let wanted = scraped("kepler_pod_cpu_joules_total", r#"pod_namespace="top""#, &pods["total"]);
    let (workloads, namespaces) = (report("workloads -n top --sort-by energy")?, report("ns top")?);
    let totals = [&pods, &workloads, &namespaces].map(|report| number(&report["total"]["joules"]));
    let of_busy = [&workloads, &report("po -n top -l app=busy")?].map(|report| report["items"][0].clone());
    let csv = top(&format!("pod {} -n top -o csv --price 3600000", name(busy))).1;
    let rows: Vec<Vec<_>> = csv.split_terminator("\r\n").map(|line| line.split(',').collect()).collect();
    let [headings, cells] = &rows[..] else { return Err(csv) };
    assert_eq!(headings[..6], ["namespace", "name", "node", "watts", "joules", "cost"]);
    assert_eq!(cells[..3], [NAMESPACE, name(busy), busy["spec"]["nodeName"].as_str().unwrap()]);

    let alike = [number(&of_busy[1]["joules"]), cells[4].parse().unwrap(), cells[5].parse().unwrap()];
    let are_near = |found: &[f64], wanted: f64| wanted > 0.0 && found.iter().all(|one| (one - wanted).abs() < 1e-4);
    if !are_near(&totals, wanted) || !are_near(&alike, number(&of_busy[0]["joules"])) {
        return Err(format!("{totals:?} are not {wanted}, or {alike:?} are not as in {workloads}"));
    }
    assert_eq!([&of_busy[0]["kind"], &of_busy[0]["name"], &of_busy[1]["name"]], ["Deployment", "busy", name(busy)]);
    Ok(())
}

fn assert_nodes_agree_with_a_scrape() {
    let first = eventually(|| report("nodes"));
    let between = scraped("kepler_node_cpu_joules_total", "", &first["total"]);
    let second = eventually(|| report("nodes"));
    let [before, after] = [&first, &second].map(|report| number(&report["total"]["joules"]));
    assert!((before - 1e-4..=after + 1e-4).contains(&between), "{before} {between} {after}");
    assert_eq!(second["items"].as_array().unwrap().len(), nodes::names().len());
    let [all, active, idle, of_pods] =
        ["watts", "activeWatts", "idleWatts", "podWatts"].map(|field| number(&second["total"][field]));
    assert!((all - active - idle).abs() < 1e-3 && of_pods <= active + 1e-3, "{second}");
}

fn assert_a_silent_node_is_named_and_left_out() {
    let exporters = release::pods("exporter");
    let [silent, other] = [0, 1].map(|index| exporters[index]["spec"]["nodeName"].as_str().unwrap());
    let _frozen = Frozen::new(&exporters[0]);
    let (answer, complaint) = eventually(|| match top("nodes --timeout 1s -o json") {
        (true, answer, complaint) => Ok((serde_json::from_str::<Value>(&answer).unwrap(), complaint)),
        (false, _, complaint) => Err(complaint),
    });
    assert_eq!([&answer["items"][0]["name"], &answer["unanswered"][0]["node"]], [other, silent]);
    assert!(complaint.contains(&format!("left out {silent}: no answer within 1s")), "{complaint}");
    let (has_succeeded, _, complaint) = top(&format!("node {silent} --timeout 100ms"));
    assert!(!has_succeeded && complaint.contains("no node gave its numbers"), "{complaint}");
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn the_busy_pod_leads_the_views_agree_and_a_silent_node_is_named() {
    release::deploy_defaults();
    let _namespace = Temporary::namespace(NAMESPACE);
    deploy("asleep", "exec sleep 3600");
    deploy("busy", "while :; do :; done");
    run("kubectl -n top wait deployment --all --for condition=Available --timeout 3m");
    let busy = &list("-n top pods -l app=busy")[0];
    eventually(|| {
        let table = top("pods -A").1;
        let leader: Vec<_> = table.lines().nth(1).unwrap_or_default().split_whitespace().collect();
        if leader.starts_with(&[NAMESPACE, name(busy)]) { Ok(()) } else { Err(table) }
    });

    let _frozen = Frozen::new(busy);
    eventually(|| views_agree_with_a_scrape(busy));
    assert_nodes_agree_with_a_scrape();
    assert_a_silent_node_is_named_and_left_out();
}
