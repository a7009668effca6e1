//! A facade of a user of upstream's operator, and the objects that this operator leaves behind.

use std::fs;

use serde_json::{Value, json};

use crate::operator_lab::lab::{Inventory, basics, documents, inventory};
use crate::operator_lab::others::create_users_objects;
use crate::operator_lab::reader::get;
use crate::operator_lab::resources::{GROUP, create, kepler, power_monitor, resource};
use crate::support::{name, repository, run, run_with};

pub const THEIR_IMAGE: &str = "localhost/theirs:1";

pub struct Installation {
    pub facade: Value,
    pub namespace: &'static str,
    pub users_objects: Inventory,
    /// What ours deploys beyond the basics, where the Prometheus Operator's kinds are served.
    extras: Inventory,
}

impl Installation {
    /// With Redfish. This makes the user's objects, but not the facade.
    pub fn kepler(namespace: &'static str) -> Self {
        let mut facade = kepler();
        facade["spec"]["exporter"]["redfish"] = json!({"secretRef": "mine", "skipSSLVerify": false});
        let extras =
            inventory(["servicemonitor", "prometheusrule"].map(|kind| format!("-n {namespace} {kind} kepler")));
        Self { facade, namespace, users_objects: create_users_objects(namespace), extras }
    }

    /// With no more than v0.17.0 knows.
    pub fn plain_power_monitor(namespace: &'static str) -> Self {
        let extras = inventory([format!("-n {namespace} servicemonitor power-monitor")]);
        Self { facade: power_monitor(), namespace, users_objects: create_users_objects(namespace), extras }
    }

    /// In the mode rbac, for which the user has had to make a certificate.
    pub fn power_monitor(namespace: &'static str) -> Self {
        let mut this = Self::plain_power_monitor(namespace);
        let settings = &mut this.facade["spec"]["kepler"];
        settings["deployment"]["security"] = json!({"mode": "rbac", "allowedSANames": ["monitoring:prometheus"]});
        settings["deployment"]["secrets"] = json!([{"name": "mine", "mountPath": "/etc/mine"}]);
        settings["config"] = json!({"additionalConfigMaps": [{"name": "mine"}]});
        run(&format!(
            "kubectl -n {namespace} create secret generic power-monitor-tls --from-literal tls.crt=a --from-literal tls.key=b"
        ));
        this.users_objects.insert(format!("-n {namespace} secret power-monitor-tls"));
        this.extras.insert("clusterrolebinding nodewise-exporter-tokens".to_owned());
        this
    }

    pub fn name(&self) -> &str {
        name(&self.facade)
    }

    fn kind(&self) -> &str {
        self.facade["kind"].as_str().unwrap()
    }

    /// The facade, as kubectl takes it.
    pub fn what(&self) -> String {
        format!("{} {}", self.kind().to_lowercase(), self.name())
    }

    pub fn daemon_set(&self) -> String {
        format!("-n {} daemonset {}", self.namespace, self.name())
    }

    /// All that there is once ours has taken over.
    pub fn objects_afterwards(&self) -> Inventory {
        let parts =
            [&basics(self.namespace, self.name()), &self.extras, &self.users_objects, &inventory([self.what()])];
        parts.into_iter().flatten().cloned().collect()
    }

    pub fn pod_labels(&self) -> Value {
        let mut labels = self.labels();
        labels["app.kubernetes.io/name"] = format!("{}-exporter", self.name()).into();
        labels
    }

    fn labels(&self) -> Value {
        json!({
            "app.kubernetes.io/managed-by": "kepler-operator",
            "app.kubernetes.io/component": "exporter",
            "app.kubernetes.io/part-of": self.name(),
            "operator.sustainable-computing.io/internal": self.name(),
        })
    }

    /// Makes the facade, and all that upstream's operator would make of it.
    pub fn leave_behind(&self) {
        self.leave_behind_with(&self.pod_labels());
    }

    pub fn leave_behind_with(&self, pod_labels: &Value) {
        let (name, namespace) = (self.name(), self.namespace);
        create(std::slice::from_ref(&self.facade));
        let facade = get(&self.what());
        let mut internal = resource(&format!("{}Internal", self.kind()), name, &self.facade["spec"]);
        let settings = internal["spec"].as_object_mut().unwrap().values_mut().next().unwrap();
        settings["deployment"]["image"] = THEIR_IMAGE.into();
        settings["deployment"]["namespace"] = namespace.into();
        internal["spec"]["openshift"] = json!({"enabled": false, "dashboard": {"enabled": false}});
        internal["metadata"]["ownerReferences"] = owned_by(&facade);
        let internal = apply_as_upstream(&internal);

        let manifest = fs::read_to_string(repository(&format!("e2e/manifests/left-by-{name}.yaml"))).unwrap();
        let mut objects = documents(&manifest);
        objects.push(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}));
        for object in &mut objects {
            object["metadata"]["namespace"] = namespace.into();
            if object["kind"] == "Service" {
                object["spec"]["selector"] = pod_labels.clone();
            } else if object["kind"] == "DaemonSet" {
                object["spec"]["selector"]["matchLabels"] = pod_labels.clone();
                object["spec"]["template"]["metadata"]["labels"] = pod_labels.clone();
            }
        }
        objects.extend(self.rights());
        for object in &mut objects {
            object["metadata"]["labels"] = self.labels();
        }
        let labels = json!({"app.kubernetes.io/managed-by": "kepler-operator", "pod-security.kubernetes.io/enforce": "privileged"});
        objects
            .push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}}));
        for object in &mut objects {
            object["metadata"]["ownerReferences"] = owned_by(&internal);
        }
        // A pod is refused while its account is missing.
        objects.sort_by_key(|object| object["kind"] == "DaemonSet");
        apply_as_upstream(&json!({"apiVersion": "v1", "kind": "List", "items": objects}));

        // It adds these by an update, under the name of its binary.
        let finalizers = json!({"metadata": {"finalizers": [format!("{GROUP}/finalizer")]}});
        run(&format!(
            "kubectl patch {0}/{name} {0}Internal/{name} --field-manager manager --type merge -p {finalizers}",
            self.kind()
        ));
    }

    fn rights(&self) -> [Value; 2] {
        let (version, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": self.name()}));
        let rule = json!({"apiGroups": [""], "resources": ["nodes/proxy", "pods"], "verbs": ["get"]});
        let bound = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": self.name()});
        let account = json!({"kind": "ServiceAccount", "name": self.name(), "namespace": self.namespace});
        [
            json!({"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": [rule]}),
            json!({"apiVersion": version, "kind": "ClusterRoleBinding", "metadata": metadata, "roleRef": bound, "subjects": [account]}),
        ]
    }
}

fn owned_by(owner: &Value) -> Value {
    json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name(owner), "uid": owner["metadata"]["uid"],
        "controller": true, "blockOwnerDeletion": true,
    }])
}

fn apply_as_upstream(object: &Value) -> Value {
    let line = "kubectl apply --server-side --force-conflicts --field-manager kepler-operator -o json -f -";
    serde_json::from_str(&run_with(line, &object.to_string())).unwrap()
}
