//! Names that users and OpenYurt's own programs rely on.

/// The only name of a `YurtCluster`.
pub const CLUSTER: &str = "cluster";

/// The finalizer. It is upstream's, so that either operator can release the other's resource.
pub const FINALIZER: &str = "cluster.operator.openyurt.io";

/// Where OpenYurt's components run, and where the hub looks for its ConfigMap.
pub const SYSTEM_NAMESPACE: &str = "kube-system";

/// The group in a hub's client certificate, beside `system:nodes`.
pub const HUB_GROUP: &str = "openyurt:yurthub";

/// A Node label: `true` on an edge node, `false` on a cloud node.
pub const EDGE_WORKER_LABEL: &str = "openyurt.io/is-edge-worker";

/// A Node label: its NodePool.
pub const POOL_LABEL: &str = "apps.openyurt.io/nodepool";

/// A Node annotation: with `true`, its pods are never evicted because it is cut off.
pub const AUTONOMY_ANNOTATION: &str = "node.beta.openyurt.io/autonomy";

/// An older name of [`AUTONOMY_ANNOTATION`].
pub const BINDING_ANNOTATION: &str = "apps.openyurt.io/binding";

/// A Node annotation: how long its pods stay once it is cut off. Zero or less is for ever.
pub const AUTONOMY_DURATION_ANNOTATION: &str = "node.openyurt.io/autonomy-duration";

/// Each new value runs the convertor again: on that Node or, on the `YurtCluster`, on every node that has failed.
pub const RETRY_ANNOTATION: &str = "operator.openyurt.io/retry";

/// A Node annotation: with `true`, the node is left as it is and nothing waits for it.
pub const ABANDON_ANNOTATION: &str = "operator.openyurt.io/abandon";

/// An annotation on a component's object: with `true`, the object is neither updated nor deleted.
pub const SKIP_RECONCILE_ANNOTATION: &str = "operator.openyurt.io/skip-reconcile";

/// The label that says what one of our objects is.
pub const COMPONENT_LABEL: &str = "app.kubernetes.io/component";

/// [`COMPONENT_LABEL`] of the ConfigMap that records a node's state.
pub const RECORD_COMPONENT: &str = "edge-record";

/// A label on a record: `true` while anything of ours may be on the node, `false` if it only tells of a failure.
pub const CONVERTED_LABEL: &str = "operator.openyurt.io/converted";

/// [`COMPONENT_LABEL`] of the convertor's Jobs and their pods.
pub const CONVERTOR_COMPONENT: &str = "convertor";

/// An annotation on a record, a Job and its pod: the node's name, which may be too long for a label.
pub const NODE_ANNOTATION: &str = "operator.openyurt.io/node";
