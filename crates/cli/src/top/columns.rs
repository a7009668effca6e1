//! The columns for people, in a table and in the live view alike.

use k8s_openapi::jiff::Timestamp;

use super::args::{Query, View};
use super::report::{Extra, Report, Row};
use super::units;
use crate::output::Align;

pub const ENDED: &str = "(ended)";
pub const TOTAL: &str = "TOTAL";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Namespace,
    Name,
    Pods,
    Watts,
    Energy,
    Number(Extra),
    Node,
    Zones,
    Counted,
}

pub fn columns(report: &Report, query: &Query, is_wide: bool) -> Vec<Column> {
    let view = report.view;
    let number = |extra, is_wanted: bool| {
        (Column::Number(extra), is_wanted && report.items.iter().any(|row| row.extras.contains_key(&extra)))
    };
    let all = [
        (Column::Namespace, view.is_namespaced() && query.namespace.is_none()),
        (Column::Name, true),
        (Column::Pods, matches!(view, View::Namespaces | View::Workloads)),
        (Column::Watts, true),
        number(Extra::ActiveWatts, true),
        number(Extra::IdleWatts, true),
        number(Extra::PodWatts, is_wide),
        number(Extra::PlatformWatts, true),
        (Column::Energy, true),
        number(Extra::WatchedJoules, true),
        number(Extra::Cost, true),
        number(Extra::CostPerDay, is_wide),
        number(Extra::Co2eGrams, true),
        number(Extra::Co2eGramsPerDay, is_wide),
        (Column::Counted, is_wide),
        (Column::Zones, is_wide),
        (Column::Node, is_wide && view == View::Pods),
    ];
    all.into_iter().filter_map(|(column, is_shown)| is_shown.then_some(column)).collect()
}

impl Column {
    pub fn heading(self) -> &'static str {
        match self {
            Self::Namespace => "NAMESPACE",
            Self::Name => "NAME",
            Self::Pods => "PODS",
            Self::Watts => "WATTS",
            Self::Energy => "ENERGY",
            Self::Number(Extra::ActiveWatts) => "ACTIVE",
            Self::Number(Extra::IdleWatts) => "IDLE",
            Self::Number(Extra::PodWatts) => "OF-PODS",
            Self::Number(Extra::PlatformWatts) => "PLATFORM",
            Self::Number(Extra::WatchedJoules) => "WATCHED",
            Self::Number(Extra::Cost) => "COST",
            Self::Number(Extra::CostPerDay) => "COST/DAY",
            Self::Number(Extra::Co2eGrams) => "CO2E",
            Self::Number(Extra::Co2eGramsPerDay) => "CO2E/DAY",
            Self::Node => "NODE",
            Self::Zones => "ZONES",
            Self::Counted => "COUNTED",
        }
    }

    pub fn align(self) -> Align {
        if matches!(self, Self::Namespace | Self::Name | Self::Node | Self::Zones) { Align::Left } else { Align::Right }
    }

    /// `label` stands for the name of a row that has none. No cell is empty, so that `awk` can count them.
    pub fn cell(self, row: &Row, label: &str, now: Timestamp) -> String {
        // The platform always has a meter of its own.
        let is_marked = row.estimated && self != Self::Number(Extra::PlatformWatts);
        let marked = |number: String| if is_marked { format!("~{number}") } else { number };
        let text = match self {
            Self::Namespace => row.key.namespace.clone(),
            Self::Name if row.key.name.is_empty() => label.to_owned(),
            Self::Name if row.key.kind.is_empty() => row.key.name.clone(),
            Self::Name => format!("{}/{}", row.key.kind.to_lowercase(), row.key.name),
            Self::Pods => row.pods.map(|count| count.to_string()).unwrap_or_default(),
            Self::Watts => marked(units::power(row.watts)),
            Self::Energy => marked(units::energy(row.joules)),
            Self::Number(extra) => row.extras.get(&extra).map(|value| marked(unit(extra)(*value))).unwrap_or_default(),
            Self::Node => row.key.node.clone(),
            Self::Zones => zones(row),
            Self::Counted => row.counted_since.map(|since| age(since, now)).unwrap_or_default(),
        };
        if text.is_empty() && label != TOTAL { "-".to_owned() } else { text }
    }
}

fn unit(extra: Extra) -> fn(f64) -> String {
    match extra {
        Extra::ActiveWatts | Extra::IdleWatts | Extra::PodWatts | Extra::PlatformWatts => units::power,
        Extra::WatchedJoules => units::energy,
        Extra::Cost | Extra::CostPerDay => units::money,
        Extra::Co2eGrams | Extra::Co2eGramsPerDay => units::mass,
    }
}

pub fn zones(row: &Row) -> String {
    row.zones.iter().map(String::as_str).collect::<Vec<_>>().join("+")
}

pub fn age(since: Timestamp, now: Timestamp) -> String {
    units::span(now.as_second() - since.as_second())
}
