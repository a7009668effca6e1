use serde_json::Value;

use super::{console_dashboards, recording_rules};

fn rules(spec: &Value) -> &[Value] {
    spec["groups"][0]["rules"].as_array().unwrap()
}

#[test]
fn the_rules_have_upstreams_names() {
    let spec = recording_rules("my-kepler.2", "power");
    let names: Vec<_> = rules(&spec).iter().map(|rule| rule["record"].as_str().unwrap()).collect();
    let mut expected = ["all", "by_ns"].map(|by| format!("container_joules_total:consumed:24h:{by}")).to_vec();
    for part in ["package", "dram", "gpu", "other"] {
        expected.push(format!("container_{part}_joules_total:consumed:1h:by_ns"));
        expected.push(format!("container_{part}_watts:1m:by_ns_pod"));
    }
    assert_eq!(names, expected.iter().map(|suffix| format!("kepler:my_kepler_2:{suffix}")).collect::<Vec<_>>());
}

#[test]
fn names_stay_text_in_a_query() {
    for rule in rules(&recording_rules("a\"} or b\\", "c\n")) {
        let expr = rule["expr"].as_str().unwrap();
        assert!(expr.contains(r#"{namespace="c\n", service="a\"} or b\\"}"#), "{expr}");
        assert!(rule["record"].as_str().unwrap().starts_with("kepler:a___or_b_:"));
    }
}

#[test]
fn the_console_can_render_every_panel() {
    let mut titles = Vec::new();
    for (name, text) in [true, false].into_iter().flat_map(console_dashboards) {
        let dashboard: Value = serde_json::from_str(&text).unwrap();
        assert!(!titles.contains(&dashboard["title"]), "{name}");
        titles.push(dashboard["title"].clone());
        let rows = dashboard["rows"].as_array().unwrap();
        for (panel, id) in rows.iter().flat_map(|row| row["panels"].as_array().unwrap()).zip(1..) {
            assert_eq!(panel["id"], id, "{name}");
            assert!(["graph", "singlestat", "table"].contains(&panel["type"].as_str().unwrap()), "{name}: {panel}");
        }
        let has_variable = dashboard["templating"]["list"][0]["name"] == "namespace";
        assert_eq!(text.contains("$namespace"), has_variable, "{name}");
        assert!(!text.replace("$namespace", "").replace("$__range", "").contains('$'), "{name}");
    }
}
