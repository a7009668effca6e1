//! The parts from which every component is built.

use kube::api::ObjectMeta;
use nodewise_api_yurt::names::{EDGE_WORKER_LABEL, SYSTEM_NAMESPACE};
use nodewise_api_yurt::{Component, Flags, command_line};
use serde_json::{Value, json};

use super::pieces::{Care, MANAGED_BY, Piece};
use crate::cluster::{Key, Kind, Wanted};
use crate::objects::{Labels, labels};

const RBAC: &str = "rbac.authorization.k8s.io";
const SCRATCH: &str = "scratch";

/// One of OpenYurt's programs, by the name of its image.
#[derive(Clone, Copy)]
pub struct Program(pub &'static str);

impl Program {
    pub fn piece(self, key: Key, care: Care, body: Value) -> Piece {
        let labels = Some(labels(&[MANAGED_BY, ("app.kubernetes.io/name", self.0)]));
        Piece { wanted: Wanted { key, metadata: ObjectMeta { labels, ..ObjectMeta::default() }, body }, care }
    }

    pub fn local(self, kind: Kind, name: &str, care: Care, body: Value) -> Piece {
        self.piece(kind.at(SYSTEM_NAMESPACE, name), care, body)
    }

    pub fn account(self, name: &str) -> Piece {
        self.local(Kind::ServiceAccount, name, Care::Exact, json!({}))
    }

    pub fn lease(self, name: &str) -> Piece {
        self.local(Kind::Lease, name, Care::Scratch, json!({"spec": {}}))
    }

    /// Grants one of the chart's ClusterRoles, under its own name.
    pub fn cluster_binding(self, role: &str, subjects: &[Value]) -> Piece {
        self.piece(Kind::ClusterRoleBinding.named(role), Care::Exact, binding(role, subjects))
    }

    /// Grants one of the chart's ClusterRoles in the components' namespace alone.
    pub fn local_binding(self, role: &str, subjects: &[Value]) -> Piece {
        self.local(Kind::RoleBinding, role, Care::Exact, binding(role, subjects))
    }

    pub fn pod_labels(self) -> Labels {
        labels(&[MANAGED_BY, ("k8s-app", self.0)])
    }

    pub fn service(self, name: &str, service_type: &str, ports: &Value) -> Piece {
        let spec = json!({"type": service_type, "selector": self.pod_labels(), "ports": ports});
        self.local(Kind::Service, name, Care::Exact, json!({"spec": spec}))
    }

    /// A DaemonSet or a Deployment. A program may have both, so each selects by its kind too.
    pub fn workload(self, kind: Kind, mut spec: Value, mut pod: Value) -> Piece {
        let mut labels = self.pod_labels();
        labels.insert("operator.openyurt.io/workload".to_owned(), kind.to_string());
        pod["serviceAccountName"] = self.0.into();
        pod["enableServiceLinks"] = false.into();
        append(&mut pod["volumes"], json!({"name": SCRATCH, "emptyDir": {}}));
        pod["nodeSelector"]["kubernetes.io/os"] = "linux".into();
        spec["selector"] = json!({"matchLabels": labels});
        spec["template"] = json!({"metadata": {"labels": labels}, "spec": pod});
        self.local(kind, self.0, Care::Exact, json!({"spec": spec}))
    }

    /// It has no privilege, and can write only to `/tmp`, where its keys go.
    pub fn container(self, image: &str, flags: &Flags, requested_memory: &str) -> Value {
        json!({
            "name": self.0,
            "image": image,
            "command": [format!("/usr/local/bin/{}", self.0)],
            "args": command_line(flags),
            "volumeMounts": [{"name": SCRATCH, "mountPath": "/tmp"}],
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "resources": {"requests": {"cpu": "10m", "memory": requested_memory}},
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": 65532,
                "runAsGroup": 65532,
                "readOnlyRootFilesystem": true,
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        })
    }
}

pub fn append(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

fn binding(role: &str, subjects: &[Value]) -> Value {
    json!({"roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}, "subjects": subjects})
}

pub fn account_subject(name: &str) -> Value {
    json!({"kind": "ServiceAccount", "namespace": SYSTEM_NAMESPACE, "name": name})
}

/// A `User` or a `Group`.
pub fn subject(kind: &str, name: &str) -> Value {
    json!({"apiGroup": RBAC, "kind": kind, "name": name})
}

/// The kubelet expands `$(NAME)` in a container's arguments, and turns `$$` into `$`.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// A container's flags. Only the built-in ones can refer to its variables.
pub fn container_flags(component: &Component, built_in: &[(&str, &str)]) -> Flags {
    let extra_args = component.extra_args.iter().map(|(name, value)| (literal(name), literal(value))).collect();
    Component { extra_args, ..Component::default() }.flags(built_in.iter().copied())
}

/// A variable that holds one of the pod's own fields.
pub fn field_variable(name: &str, path: &str) -> Value {
    json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}})
}

/// An affinity for the nodes that meet all of these requirements.
pub fn on_nodes(requirements: &[Value]) -> Value {
    let terms = json!({"nodeSelectorTerms": [{"matchExpressions": requirements}]});
    json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}})
}

pub fn not_at_the_edge() -> Value {
    json!({"key": EDGE_WORKER_LABEL, "operator": "NotIn", "values": ["true"]})
}
