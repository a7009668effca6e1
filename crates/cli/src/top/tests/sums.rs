use super::{Cluster, ESTIMATED, METERED};
use crate::top::notes;
use crate::top::report::{Extra, Row};

fn rows(cluster: &Cluster, show: impl Fn(&Row) -> String) -> String {
    let report = cluster.report();
    let rows =
        report.items.iter().map(|row| (&*row.key.name, row)).chain(report.ended.iter().map(|row| ("ended", row)));
    let rows = rows.chain([("total", &report.total)]).map(|(name, row)| format!("{name} {}", show(row)));
    rows.collect::<Vec<_>>().join(", ")
}

fn usage(cluster: &Cluster) -> String {
    rows(cluster, |row| format!("{}{}/{}", if row.estimated { "~" } else { "" }, row.watts, row.joules))
}

fn watched(cluster: &Cluster) -> String {
    rows(cluster, |row| row.extras[&Extra::WatchedJoules].to_string())
}

#[test]
fn the_views_add_up_alike_and_count_no_zone_twice() {
    for (line, wanted) in [
        ("po -A", "web-1 90/7000, web-2 ~4/360, dns ~0.25/720, ended 0/400, total ~94.25/8480"),
        ("workloads -A", "web ~94/7660, dns ~0.25/720, ended 0/100, total ~94.25/8480"),
        ("ns", "shop ~94/7760, system ~0.25/720, total ~94.25/8480"),
        ("no", "a 180/18000, b ~8/3600, total ~188/21600"),
        ("pods", "web-1 90/7000, web-2 ~4/360, ended 0/400, total ~94/7760"),
        ("pod web-1", "web-1 90/7000, total 90/7000"),
        ("workload deployments/web", "web ~94/7660, total ~94/7660"),
        ("workload job/web", "total 0/0"),
        ("namespace system", "system ~0.25/720, total ~0.25/720"),
        ("ns -l listed", "shop ~94/7360, system ~0.25/720, total ~94.25/8080"),
        ("po -A --sort-by energy", "web-1 90/7000, dns ~0.25/720, web-2 ~4/360, ended 0/400, total ~94.25/8480"),
        ("pods --zone core", "web-1 25/1500, total 25/1500"),
        ("nodes --zone platform", "a 300/36000, total 300/36000"),
    ] {
        assert_eq!(usage(&Cluster::asked(line)), wanted, "{line}");
    }
    assert_eq!(Cluster::asked("nodes").report().total.extras[&Extra::PodWatts].to_string(), "94.25");
}

#[test]
fn a_node_that_is_left_out_is_named_with_the_fix() {
    let mut cluster = Cluster::asked("pods");
    cluster.survey.nodes.extend((10..22).map(|number| (format!("n{number}"), None)));
    cluster.answer("a", &METERED.replace(r#"up{zone="package"} 1"#, r#"up{zone="package"} 0"#));
    cluster.answer("b", &ESTIMATED.replace("kepler_pod", "kepler_vm"));
    let problems = notes::problems(&cluster.report());
    assert!(problems[0].ends_with("n18, n19 and 2 more: no exporter runs there"), "{problems:?}");
    assert!(problems[1].starts_with("left out b: the exporter lacks the metric level `pod`; add it to metricLevels"));
    assert_eq!(problems[2..], ["on a: the meter of package fails, so watts are missing"]);
    assert_eq!(usage(&cluster), "web-1 90/7000, ended 0/400, total 90/7400");

    let problems = notes::problems(&Cluster::asked("pods --zone platform").report());
    assert!(problems[1].ends_with("no zone platform for pods; --zone may be package, core, dram, gpu"), "{problems:?}");
}

#[test]
fn watched_energy_survives_an_end_and_a_restart() {
    let mut cluster = Cluster::asked("pods -A --watch");
    assert_eq!(watched(&cluster), "web-1 0, web-2 0, dns 0, ended 0, total 0");
    let later = ESTIMATED.replace("} 360\n", "} 400\n");
    cluster.answer("b", "");
    cluster.answer("b", &later);
    assert_eq!(watched(&cluster), "web-1 0, web-2 40, dns 0, ended 0, total 40");
    cluster.answer("b", &later.replace(r#""shop",state="running""#, r#""shop",state="terminated""#));
    assert_eq!(watched(&cluster), "web-1 0, dns 0, ended 40, total 40");
    cluster.answer("b", &ESTIMATED.replace("shop", "new").replace("\"3\"", "\"5\"").replace("} 720", "} 5"));
    assert_eq!(watched(&cluster), "web-1 0, web-2 360, dns 5, ended 40, total 405");
}

#[test]
fn the_release_of_a_total_is_not_taken_for_use() {
    for (line, wanted) in [("workloads -w", "web 40, ended 0, total 40"), ("ns shop -w", "shop 40, total 40")] {
        let mut cluster = Cluster::asked(line);
        cluster.answer("b", &ESTIMATED.replace("} 360\n", "} 400\n").replace("} 0\n", "} 400\n"));
        assert_eq!(watched(&cluster), wanted);
    }
}
