//! Our dashboards and rules, and the PromQL in them.

use std::fs;

use serde_json::Value;

use super::operator;
use crate::support::repository;

pub const GRAFANA: &str = "grafana";

/// An expression that must have data.
pub struct Query {
    pub promql: String,
    pub may_be_zero: bool,
}

fn chart_file(name: &str) -> String {
    fs::read_to_string(repository("charts/nodewise/files").join(name)).unwrap()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn rules(spec: &Value) -> impl Iterator<Item = &Value> {
    items(&spec["groups"]).flat_map(|group| items(&group["rules"]))
}

pub fn alerts() -> Value {
    serde_yaml::from_str(&chart_file("alerts.yaml")).unwrap()
}

/// Those of the `Kepler` in the namespace `kepler`.
pub fn recording_rules() -> Value {
    operator::recording_rules("kepler", "kepler")
}

pub struct Dashboard {
    pub name: &'static str,
    pub json: Value,
}

impl Dashboard {
    pub fn all() -> Vec<Self> {
        let texts = [true, false].into_iter().flat_map(operator::console_dashboards);
        let texts = texts.chain([(GRAFANA, chart_file("dashboard.json"))]);
        texts.map(|(name, text)| Self { name, json: serde_json::from_str(&text).unwrap() }).collect()
    }

    pub fn named(name: &str) -> Self {
        Self::all().into_iter().find(|dashboard| dashboard.name == name).unwrap()
    }

    fn panels(&self) -> impl Iterator<Item = &Value> {
        items(&self.json["panels"]).chain(items(&self.json["rows"]).flat_map(|row| items(&row["panels"])))
    }

    /// What is asked of Prometheus about the last hour, with "All" where it is offered, else the namespace `kepler`.
    fn promql(&self, text: &Value) -> String {
        let mut text = text.as_str().unwrap().replace("$__range", "1h").replace("$__rate_interval", "2m");
        for variable in items(&self.json["templating"]["list"]) {
            let name = format!("${}", variable["name"].as_str().unwrap());
            text = text.replace(&name, variable["allValue"].as_str().unwrap_or("kepler"));
        }
        without_grafana_functions(&text)
    }

    /// The queries of one panel.
    pub fn panel(&self, title: &str) -> Vec<String> {
        let panel = self.panels().find(|panel| panel["title"] == title && panel["type"] != "row");
        let panel = panel.unwrap_or_else(|| panic!("{} has no panel {title}", self.name));
        items(&panel["targets"]).map(|target| self.promql(&target["expr"])).collect()
    }

    /// The queries of all panels and drop-downs.
    pub fn queries(&self) -> Vec<String> {
        let of_panels = self.panels().flat_map(|panel| items(&panel["targets"])).map(|target| &target["expr"]);
        let variables = items(&self.json["templating"]["list"]).filter(|variable| variable["type"] == "query");
        of_panels.chain(variables.map(|variable| &variable["query"])).map(|text| self.promql(text)).collect()
    }
}

/// A drop-down's query as PromQL that has data only if the label has values.
pub fn without_grafana_functions(text: &str) -> String {
    let arguments_of = |function| text.strip_prefix(function)?.strip_suffix(')');
    if let Some((series, label)) = arguments_of("label_values(").and_then(|arguments| arguments.rsplit_once(',')) {
        return format!("count by ({label}) ({series}) unless on ({label}) vector(1)");
    }
    arguments_of("query_result(").unwrap_or(text).to_owned()
}

/// The series that an expression reads, each with its matchers.
pub fn operands(mut expression: &str) -> Vec<&str> {
    let is_of_a_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let mut found = Vec::new();
    while let Some(start) = expression.find(is_of_a_name) {
        let rest = &expression[start..];
        let (name, after) = rest.split_at(rest.find(|letter| !is_of_a_name(letter)).unwrap_or(rest.len()));
        let end = name.len() + if after.starts_with('{') { after.find('}').unwrap() + 1 } else { 0 };
        if name == "up" || name.starts_with("kepler_") || name.starts_with("nodewise_") {
            found.push(&rest[..end]);
        }
        expression = &rest[end..];
    }
    found
}
