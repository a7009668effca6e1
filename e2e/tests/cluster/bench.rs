//! The benchmarks still run, and their checks of our daemons' output hold. No figure is judged.

use crate::support::run;

#[test]
#[ignore = "needs root and eBPF, and makes a cluster of its own; run hack/test"]
fn every_benchmark_runs_at_a_tiny_size() {
    let table = run("hack/bench --built --tiny");
    println!("{table}");
    assert_eq!(table.lines().filter(|line| line.starts_with("| **")).count(), 9);
}
