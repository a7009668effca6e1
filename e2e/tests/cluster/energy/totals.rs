//! The totals of namespaces and workloads, as `increase()` sees them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::prometheus::{self, Prometheus, first_answer, query};
use crate::support::{Temporary, apply, eventually, eventually_equal, list, release, run};

pub const SERIES: &str = r#"nodewise_namespace_joules_total{pod_namespace="brand-new"}"#;
const JOBS: usize = 20;

fn pod_template(script: &str) -> Value {
    let container = json!({"name": "main", "image": "localhost/nodewise-toolbox:1", "command": ["sh", "-c", script]});
    let spec = json!({"containers": [container], "terminationGracePeriodSeconds": 0});
    json!({"metadata": {"labels": {"app": "test"}}, "spec": spec})
}

fn job(script: &str) -> Value {
    let mut template = pod_template(script);
    template["spec"]["restartPolicy"] = "Never".into();
    json!({"template": template, "ttlSecondsAfterFinished": 0})
}

fn object(version: &str, kind: &str, (namespace, name): (&str, &str), spec: &Value) -> Value {
    json!({"apiVersion": version, "kind": kind, "metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

fn apply_all(objects: &[Value]) {
    apply(&json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
}

/// The exporters' own series of one metric in a namespace, with their values.
fn served(metric: &str, namespace: &str) -> Vec<(String, f64)> {
    let text: String = release::pods("exporter").iter().map(|pod| release::metrics(pod) + "\n").collect();
    let lines = text.lines().filter(|line| line.starts_with(metric) && line.contains(&format!(r#""{namespace}""#)));
    lines
        .filter_map(|line| line.rsplit_once(' '))
        .map(|(series, value)| (series.to_owned(), value.parse().unwrap()))
        .collect()
}

/// Runs twenty Jobs of two seconds, which are deleted as they end, in a new namespace that is deleted too. It gives
/// the exporters' own total once a Prometheus that scrapes every 30 s has seen it.
pub fn run_short_jobs() -> (Prometheus, f64) {
    release::deploy_defaults();
    let prometheus = prometheus::start("nodewise", "kepler", "30s");
    let namespace = Temporary::namespace("brand-new");
    let spec = job("busybox timeout 2 sh -c 'while :; do :; done'; true");
    apply_all(
        &(0..JOBS)
            .map(|index| object("batch/v1", "Job", ("brand-new", &format!("job-{index}")), &spec))
            .collect::<Vec<_>>(),
    );
    eventually_equal(|| list("-n brand-new jobs,pods").len(), &0);
    drop(namespace);

    let sum = |series: &[(String, f64)]| series.iter().map(|(_, value)| value).sum::<f64>();
    let total = eventually(|| {
        let (of_jobs, total) =
            (served("nodewise_workload", "brand-new"), sum(&served("nodewise_namespace", "brand-new")));
        let names: BTreeSet<_> = of_jobs
            .iter()
            // A total shows zero at first, and one node may still be at that when the other is done.
            .filter(|(_, joules)| *joules > 0.0)
            .filter_map(|(series, _)| series.split(r#""Job",workload_name=""#).nth(1)?.split('"').next())
            .collect();
        let is_whole = names.len() == JOBS && total > 0.0 && (sum(&of_jobs) - total).abs() < 1e-4;
        if is_whole { Ok(total) } else { Err(format!("the namespace has {total}, and its Jobs {of_jobs:?}")) }
    });
    first_answer(&format!("sum({SERIES}) > {}", total - 1e-4));
    (prometheus, total)
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn increase_counts_short_jobs_in_a_new_namespace() {
    let (_prometheus, total) = run_short_jobs();
    // Past a series' last sample `increase()` guesses, which is much for one so young. So it is asked at that sample.
    let mut increase = 0.0;
    for (labels, scraped_at) in query(&format!("timestamp({SERIES})")).unwrap() {
        let one = SERIES.replace('}', &format!(", instance={}, zone={}}}", labels["instance"], labels["zone"]));
        increase += first_answer(&format!("increase({one}[1h] @ {scraped_at})")).1;
    }
    println!("the exporters billed {total:.3} J, and increase() gives {increase:.3} J");
    assert!((increase - total).abs() <= 0.05 * total);
}

#[test]
#[ignore = "needs a cluster; run hack/test"]
fn each_kind_of_workload_is_told_from_the_pods_of_its_real_controller() {
    release::deploy_defaults();
    let _namespace = Temporary::namespace("kinds");
    let service = json!({"selector": {"matchLabels": {"app": "test"}}, "template": pod_template("sleep 600")});
    let of_kind = |kind: &str| {
        let name = format!("my-{}", kind.to_lowercase());
        let spec = serde_json::from_str(&service.to_string().replace(r#""test""#, &format!(r#""{name}""#))).unwrap();
        object("apps/v1", kind, ("kinds", &name), &spec)
    };
    let cron = json!({"schedule": "* * * * *", "jobTemplate": {"spec": job("true")}});
    apply_all(&[
        of_kind("DaemonSet"),
        of_kind("Deployment"),
        of_kind("StatefulSet"),
        object("batch/v1", "CronJob", ("kinds", "my-cronjob"), &cron),
        object("batch/v1", "Job", ("kinds", "my-job"), &job("true")),
    ]);
    run(
        "kubectl -n kinds run my-pod --image localhost/nodewise-toolbox:1 --overrides {\"spec\":{\"terminationGracePeriodSeconds\":0}}",
    );

    let wanted = ["CronJob", "DaemonSet", "Deployment", "Job", "Pod", "StatefulSet"];
    let wanted = wanted.map(|kind| format!(r#""{kind}",workload_name="my-{}""#, kind.to_lowercase()));
    let named = || -> BTreeSet<String> {
        let workload = |series: &str| Some(series.split("workload_kind=").nth(1)?.split(",zone").next()?.to_owned());
        served("nodewise_workload", "kinds").iter().filter_map(|(series, _)| workload(series)).collect()
    };
    eventually_equal(named, &wanted.into());
}
