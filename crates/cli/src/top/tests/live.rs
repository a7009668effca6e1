use std::time::Duration;

use console::{measure_text_width, strip_ansi_codes};

use super::{Cluster, ESTIMATED};
use crate::top::live::history::{History, MAX_POINTS};
use crate::top::live::picture::{Scene, Size};
use crate::top::notes;
use crate::top::shares::Key;

fn picture(cluster: &Cluster, history: &History, (width, height): (usize, usize)) -> Vec<String> {
    let report = cluster.report();
    let (problems, watched_for) = (notes::problems(&report), Duration::from_secs(75));
    let scene = Scene { query: &cluster.query, report: &report, problems: &problems, history, watched_for };
    scene.render(Size { width, height }).iter().map(|line| strip_ansi_codes(line).into_owned()).collect()
}

#[test]
fn a_picture_has_bars_history_and_the_missing_node() {
    let (mut cluster, mut history) = (Cluster::asked("pods -A --watch"), History::default());
    cluster.survey.nodes.insert("c".to_owned(), None);
    for watts in [0, 15, 45] {
        cluster.answer("b", &ESTIMATED.replace("} 4\n", &format!("}} {watts}\n")));
        history.record(&cluster.report());
    }
    let lines = picture(&cluster, &history, (79, 24));
    assert!(lines[0].starts_with("top pods in all namespaces · 2 of 3 nodes · watched for 1m15s"), "{lines:#?}");
    let blocks = |line: &String| line.matches('█').count();
    assert!(blocks(&lines[3]) >= 8 && blocks(&lines[4]) == blocks(&lines[3]) / 2, "{lines:#?}");
    assert!(lines[4].contains("~45.0 W") && lines[4].contains(" ▁▃▇ "), "{lines:#?}");
    assert_eq!(lines[21], "left out c: no exporter runs there");
    assert!(picture(&cluster, &history, (79, 6))[3].starts_with("… 3 more"));
}

#[test]
fn a_picture_fits_any_screen() {
    for view in ["nodes", "namespaces", "workloads -A", "pods -A"] {
        let mut cluster = Cluster::asked(&format!("{view} --watch --price 1 --carbon-intensity 1"));
        cluster.answer("b", &ESTIMATED.replace("dns", &"日本\u{1b}[2J".repeat(20)).replace("system", &"s".repeat(63)));
        for size in [0, 1, 9, 20, 39, 79, 159].into_iter().flat_map(|width| [0, 1, 4, 24].map(|height| (width, height)))
        {
            let lines = picture(&cluster, &History::default(), size);
            assert_eq!(lines.len(), size.1);
            assert!(lines.iter().all(|line| measure_text_width(line) <= size.0), "{size:?} {lines:#?}");
            let has_watts = lines.iter().any(|line| line.contains("TOTAL") && line.contains(" W"));
            assert!(has_watts || size.0 < 20 || size.1 < 24, "{size:?} {lines:#?}");
        }
    }
}

#[test]
fn history_is_bounded_and_forgets_rows_that_have_gone() {
    let (mut cluster, mut history) = (Cluster::asked("nodes --watch"), History::default());
    let (key, report) = (Key { name: "b".to_owned(), ..Key::default() }, cluster.report());
    for _ in 0..2 * MAX_POINTS {
        history.record(&report);
    }
    assert_eq!(history.sparkline(&key, 999).trim().chars().count(), MAX_POINTS);
    cluster.survey.nodes.remove("b");
    history.record(&cluster.report());
    assert_eq!(history.sparkline(&key, 3), "   ");
}
