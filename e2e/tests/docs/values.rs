//! The chart's values, against their table in `docs/install.md`.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{assert_same, code_spans, expand, read};

/// The values that the chart accepts. Kubernetes' own types are references in the schema, and so are not opened.
fn leaves(path: &str, schema: &Value) -> Vec<String> {
    match schema["properties"].as_object() {
        Some(properties) => {
            properties.iter().flat_map(|(key, inner)| leaves(&format!("{path}.{key}"), inner)).collect()
        }
        None => vec![path.trim_start_matches('.').to_owned()],
    }
}

#[test]
fn the_table_has_every_value_and_no_other() {
    let schema = serde_json::from_str(&read("charts/nodewise/values.schema.json")).unwrap();
    let page = read("docs/install.md");
    let rows = page.lines().skip_while(|line| !line.starts_with("| Value |")).take_while(|line| !line.is_empty());
    let first_cells = rows.filter_map(|row| row.split('|').nth(1));
    let listed: BTreeSet<_> = first_cells.flat_map(code_spans).flat_map(expand).collect();
    assert_same("the table of values in docs/install.md", &listed, &leaves("", &schema).into_iter().collect());
}
