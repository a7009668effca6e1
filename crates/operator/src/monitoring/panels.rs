//! The part of Grafana's old format that OpenShift's console renders. It knows no unit of power, so titles give them.

use serde_json::{Value, json};

pub fn dashboard(title: &str, variables: &[Value], rows: Vec<(&str, Vec<Value>)>) -> Value {
    let mut id = 0;
    let rows = rows.into_iter().map(|(title, mut panels)| {
        for panel in panels.iter_mut().filter_map(Value::as_object_mut) {
            id += 1;
            panel.insert("id".to_owned(), json!(id));
        }
        json!({"title": title, "showTitle": true, "collapse": false, "panels": panels})
    });
    let rows: Vec<_> = rows.collect();
    json!({"title": title, "tags": ["nodewise"], "schemaVersion": 14, "templating": {"list": variables}, "rows": rows})
}

/// A drop-down of a label's values. The console hides it unless `hide` is there and zero.
pub fn variable(name: &str, series: &str, label: &str) -> Value {
    let query = format!("label_values({series}, {label})");
    json!({"name": name, "type": "query", "query": query, "hide": 0})
}

/// One figure, on a quarter of the row.
pub fn figure(title: &str, unit: &str, expr: &str) -> Value {
    let (format, postfix) = if unit == "%" { ("percentunit", String::new()) } else { ("short", format!(" {unit}")) };
    let targets = [json!({"refId": "A", "expr": expr, "instant": true})];
    json!({"type": "singlestat", "title": title, "span": 3, "format": format, "postfix": postfix, "targets": targets})
}

/// Each line is a legend and a query.
pub fn graph(title: &str, stack: bool, lines: &[(&str, &str)]) -> Value {
    let targets = lines.iter().zip('A'..='Z');
    let targets: Vec<_> =
        targets.map(|((legend, expr), id)| json!({"refId": id, "expr": expr, "legendFormat": legend})).collect();
    json!({"type": "graph", "title": title, "span": 6, "stack": stack, "legend": {"show": true}, "targets": targets})
}

/// The columns are headings with a label, and then headings with a query. The console makes one row for each value of
/// the label that comes first in the alphabet, so that one must tell the rows apart.
pub fn table(title: &str, labels: &[(&str, &str)], values: &[(&str, &str)]) -> Value {
    let mut styles: Vec<_> =
        labels.iter().map(|(heading, label)| json!({"alias": heading, "pattern": label, "type": "string"})).collect();
    let mut targets = Vec::new();
    for ((heading, expr), id) in values.iter().zip('A'..='Z') {
        styles.push(json!({"alias": heading, "pattern": format!("Value #{id}"), "type": "number", "unit": "short"}));
        targets.push(json!({"refId": id, "expr": expr, "format": "table", "instant": true}));
    }
    json!({"type": "table", "title": title, "span": 12, "transform": "table", "styles": styles, "targets": targets})
}
