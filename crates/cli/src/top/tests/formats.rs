use clap::Parser;
use serde_json::json;

use super::{Cluster, ESTIMATED, Line};
use crate::top::{spreadsheet, table};

fn table_of(line: &str) -> String {
    let cluster = Cluster::asked(line);
    console::strip_ansi_codes(&table::render(&cluster.report(), &cluster.query)).into_owned()
}

#[test]
fn a_table_marks_estimates_and_tells_the_period() {
    let wanted = "\
NAME      WATTS    ACTIVE      IDLE   PLATFORM     ENERGY       COST       CO2E
a         180 W     110 W    70.0 W      300 W    5.00 Wh     0.0015     2.00 g
b       ~8.00 W   ~6.00 W   ~2.00 W          -   ~1.00 Wh   ~0.00030    ~400 mg
TOTAL    ~188 W    ~116 W   ~72.0 W              ~6.00 Wh    ~0.0018    ~2.40 g

~ is an estimate, in whole or in part: a node has no power meter.
ENERGY, COST, CO2E: since each node's exporter started, 5m0s to 10m0s ago.
";
    let words =
        |text: &str| text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect::<Vec<_>>();
    assert_eq!(words(&table_of("nodes --price 0.3 --carbon-intensity 400")), words(wanted));
    assert_eq!(words(&table_of("pod web-1 -o wide --no-headers")), ["web-1 90.0 W 1.94 Wh 10m0s dram+gpu+package a"]);
}

#[test]
fn data_is_in_base_units() {
    let report = serde_json::to_value(Cluster::asked("workloads dns -A --price 5 --carbon-intensity 500").report());
    let wanted = json!([{
        "namespace": "system", "kind": "Pod", "name": "dns", "pods": 1, "zones": ["estimate"], "estimated": true,
        "countedSince": "1970-01-01T00:05:00Z", "watts": 0.25, "joules": 720.0,
        "cost": 0.001, "costPerDay": 0.03, "co2eGrams": 0.1, "co2eGramsPerDay": 3.0,
    }]);
    assert_eq!(report.unwrap()["items"], wanted);
}

#[test]
fn no_cell_of_csv_is_a_formula() {
    let mut cluster = Cluster::asked("pods -A --sort-by name");
    for (name, cell) in [
        ("=1", "'=1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        (" @a", "' @a"),
        ("\t1", r"'\t1"),
        ("\r1", r"'\r1"),
        (r#"a,\""#, r#""a,""""#),
    ] {
        cluster.answer("b", &ESTIMATED.replace("dns", name));
        let text = spreadsheet::render(&cluster.report(), &cluster.query, true).unwrap();
        let lines: Vec<_> = text.split_terminator("\r\n").collect();
        assert_eq!(lines[0], "namespace,name,node,watts,joules,estimated,zones,countedSince,time");
        assert_eq!(
            lines[3],
            format!("system,{cell},b,0.25,720,true,estimate,1970-01-01T00:05:00Z,1970-01-01T00:10:00Z")
        );
        assert!(lines[4].starts_with(",(ended),,0,400,false,"), "{text}");
    }
}

#[test]
fn a_rate_must_be_finite_and_not_negative() {
    for flag in ["--price", "--carbon-intensity"] {
        for value in ["-1", "inf", "NaN", "1e999", "0,3", ""] {
            let error = Line::try_parse_from(["top", "pods", flag, value]).err().unwrap();
            assert!(error.to_string().contains("must be a number from 0"), "{error}");
        }
    }
}
