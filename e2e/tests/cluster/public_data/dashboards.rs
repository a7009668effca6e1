//! The queries of upstream's dashboards, old and new. `monitoring::live` runs them beside ours.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use super::data;
use crate::monitoring::queries::{Query, without_grafana_functions};

/// The queries of panels, and those that fill the drop-downs.
fn collect_queries(part: &Value, queries: &mut BTreeSet<String>) {
    match part {
        Value::Array(items) => items.iter().for_each(|item| collect_queries(item, queries)),
        Value::Object(fields) => {
            let texts = ["expr", "query", "definition"].iter().filter_map(|key| fields.get(*key)?.as_str());
            queries.extend(texts.filter(|text| text.contains("kepler")).map(|text| text.trim().to_owned()));
            fields.values().for_each(|field| collect_queries(field, queries));
        }
        _ => {}
    }
}

/// What Grafana would ask Prometheus, with "All" in every drop-down.
fn as_promql(text: &str) -> String {
    let mut text = text.replace("$job", "power-monitor").replace("${process}", "1");
    for choice in ["$zone", "$node", "$namespace", "$pod", "$container", "$vm"] {
        text = text.replace(choice, ".+");
    }
    for constant in ["$watt_per_second_to_kWh", "$coal", "$natural_gas", "$petroleum"] {
        text = text.replace(constant, "0.5");
    }
    without_grafana_functions(&text)
}

/// All but those that need recording rules which no operator deploys.
pub fn queries() -> Vec<Query> {
    let mut texts = BTreeSet::new();
    for directory in ["operator/dashboards-old", "operator/dashboards-new"] {
        let files = fs::read_dir(data(directory)).unwrap().map(|entry| entry.unwrap().path());
        for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "json")) {
            collect_queries(&serde_json::from_slice(&fs::read(file).unwrap()).unwrap(), &mut texts);
        }
    }
    // Only the name of a recording rule has a colon, but for the step of a subquery.
    let needs_other_rules = |text: &&String| !text.contains("kepler:kepler:") && text.replace(":1m]", "").contains(':');
    let (left_out, texts): (Vec<_>, Vec<_>) = texts.iter().partition(needs_other_rules);
    println!("{} queries of upstream's, besides {} that need other rules", texts.len(), left_out.len());
    assert!(texts.len() > 70);

    // The process that the test picks may well be asleep, and a machine at full load has no idle power.
    let may_be_zero = |text: &str| text.contains("${process}") || text.contains("kepler_node_cpu_idle");
    let query = |text: &String| Query { promql: as_promql(text), may_be_zero: may_be_zero(text) };
    texts.into_iter().map(query).collect()
}
