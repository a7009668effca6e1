//! Node Feature Discovery as NVIDIA's GPU operator deploys it.

use std::fs;

use serde_json::{Value, json};

use crate::public_data::{data, read};
use crate::support::{Temporary, apply, attempt, eventually_equal, list, nodes, patch, release, repository, run};

pub const NVIDIAS_VALUES: &str = "features/nvidia-gpu-operator/nfd-subchart-values.yaml";
const CRDS: &str = "features/nfd-crds/nfd-api-crds.yaml";

/// A cluster with upstream's CRDs and NVIDIA's rules, no Nodewise, and no feature labels.
pub struct BareCluster;

impl BareCluster {
    pub fn start() -> Self {
        Self::clear().unwrap();
        for node in nodes::names() {
            let mut keys = nodes::tracked(&node);
            keys.iter_mut().filter(|key| !key.contains('/')).for_each(|key| *key = nodes::feature(key));
            let labels: Value = keys.into_iter().map(|key| (key, Value::Null)).collect();
            let annotations = json!({"nfd.node.kubernetes.io/feature-labels": null});
            patch(&format!("node {node}"), &json!({"metadata": {"labels": labels, "annotations": annotations}}));
        }
        run(&format!("kubectl create -f {}", data(CRDS).display()));
        run(&format!("kubectl wait -f {} --for condition=Established", data(CRDS).display()));
        run(&format!("kubectl create -f {}", data("features/nvidia-gpu-operator/nodefeaturerules.yaml").display()));
        Self
    }

    fn clear() -> Result<String, String> {
        release::uninstall();
        attempt("kubectl wait -n nodewise pods -l app.kubernetes.io/name=nodewise --for delete --timeout 2m", "")?;
        attempt(&format!("kubectl delete -f {} --ignore-not-found --timeout 2m", data(CRDS).display()), "")
    }
}

impl Drop for BareCluster {
    /// Helm installs CRDs only with a new release, so the next test must find none.
    fn drop(&mut self) {
        if let Err(complaint) = Self::clear() {
            assert!(std::thread::panicking(), "{complaint}");
        }
    }
}

/// It is removed when this is dropped, in the order that the manual gives.
pub struct Upstream {
    _objects: [Temporary; 3],
}

impl Upstream {
    pub fn install() -> Self {
        let master = Temporary::new("-n gpu-operator deployment nfd-master --cascade foreground");
        let rights = Temporary::new("clusterrole,clusterrolebinding stock-nfd");
        let upstream = Self { _objects: [master, Temporary::namespace("gpu-operator"), rights] };

        let values = read(data(NVIDIAS_VALUES));
        let as_text = |component: &str| json!(serde_yaml::to_string(&values[component]["config"]).unwrap());
        let mut manifest = fs::read_to_string(repository("e2e/manifests/stock-nfd.yaml")).unwrap();
        for (blank, value) in [
            ("MASTER_CONFIG", &as_text("master")),
            ("WORKER_CONFIG", &as_text("worker")),
            ("PRIORITY_CLASS", &values["priorityClassName"]),
            ("WORKER_TOLERATIONS", &values["worker"]["tolerations"]),
        ] {
            manifest = manifest.replace(blank, &value.to_string());
        }
        apply(&manifest);
        for workload in ["deployment/nfd-master", "daemonset/nfd-worker"] {
            run(&format!("kubectl -n gpu-operator rollout status {workload} --timeout 3m"));
        }
        eventually_equal(|| list("-n gpu-operator nodefeatures").len(), &nodes::names().len());
        upstream
    }
}
