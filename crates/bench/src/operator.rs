//! The operator's memory in a large cluster.

use anyhow::ensure;
use serde_json::{Value, json};

use crate::master::{NODES, hardware};
use crate::report::{Sheet, Target, grouped};
use crate::rig::{Daemon, Rig, Side, eventually};

const KEPLERS: &str = "/apis/kepler.system.sustainable.computing.io/v1alpha1/keplers";
const YURT_CLUSTERS: &str = "/apis/operator.openyurt.io/v1alpha1/yurtclusters";
const DAEMON_SET: &str = "/apis/apps/v1/namespaces/bench/daemonsets/kepler";

pub fn measure(rig: &Rig) -> anyhow::Result<()> {
    let (api, nodes) = (&rig.api, rig.size.operators_nodes);
    let title = format!("Operator: {} nodes, and {} ConfigMaps and Secrets", grouped(nodes), grouped(2 * nodes));
    let mut sheet = Sheet::new("7-operator", title);
    api.create_many(NODES, nodes, |number| hardware::node(&format!("n{number}")))?;
    // In its own namespace, where it does read some.
    for (kind, field) in [("configmaps", "data"), ("secrets", "stringData")] {
        let object =
            |number| json!({"metadata": {"name": format!("other-{number}")}, field: {"text": "x".repeat(1000)}});
        api.create_many(&format!("/api/v1/namespaces/bench/{kind}"), nodes, object)?;
    }
    let version = "kepler.system.sustainable.computing.io/v1alpha1";
    api.create(KEPLERS, &json!({"apiVersion": version, "kind": "Kepler", "metadata": {"name": "kepler"}, "spec": {}}))?;
    let off = json!({"enabled": false});
    let spec = json!({"paused": true, "edgeNodes": {"namePattern": "^n"}, "yurtTunnel": {"server": off, "agent": off}});
    let (version, metadata) = ("operator.openyurt.io/v1alpha1", json!({"name": "cluster"}));
    api.create(
        YURT_CLUSTERS,
        &json!({"apiVersion": version, "kind": "YurtCluster", "metadata": metadata, "spec": spec}),
    )?;

    for (name, has_edge) in [("Peak memory", false), ("Peak memory, planning every node for the edge", true)] {
        for (_, program) in rig.turns("nodewise-operator", None)? {
            api.patch(&format!("{YURT_CLUSTERS}/cluster/status"), &json!({"status": null}))?;
            let flags = [
                "--metrics-bind-address=127.0.0.1:0",
                "--health-probe-bind-address=127.0.0.1:0",
                "--kepler.image=localhost/none",
            ];
            Daemon::run(
                rig,
                program,
                |command| command.args(flags).args(has_edge.then_some("--edge")),
                |daemon| {
                    eventually(|| api.get::<Value>(DAEMON_SET))?;
                    if has_edge {
                        eventually(|| check_plan(rig))?;
                    }
                    std::thread::sleep(rig.size.interval);
                    sheet.add(Side::Ours, name, daemon.peak_memory()?, "MiB", &[Target::AtMost(25.0)]);
                    Ok(())
                },
            )?;
            api.delete(DAEMON_SET)?;
        }
    }
    api.delete_all(NODES)?;
    rig.keep(&sheet)
}

fn check_plan(rig: &Rig) -> anyhow::Result<()> {
    let cluster: Value = rig.api.get(&format!("{YURT_CLUSTERS}/cluster"))?;
    let planned = cluster["status"]["nodeConditions"].as_object().map_or(0, serde_json::Map::len);
    ensure!(planned == rig.size.operators_nodes, "the plan has {planned} nodes");
    Ok(())
}
