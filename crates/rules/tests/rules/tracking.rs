//! What is ours on a node, and the change to it.

use nodewise_rules::{NodeFacts, NodeState, Policy};

use crate::support::{apply, map, taints};

fn node(labels: &str, annotations: &str) -> NodeFacts {
    NodeFacts { labels: map(labels), annotations: map(annotations), ..NodeFacts::default() }
}

fn labels(text: &str) -> NodeState {
    NodeState { labels: map(text), ..NodeState::default() }
}

fn after(policy: &Policy, node: &NodeFacts, wanted: &NodeState) -> NodeFacts {
    let mut changed = node.clone();
    apply(&mut changed, policy.change(node, wanted));
    changed
}

fn is_settled(policy: &Policy, node: &NodeFacts, wanted: &NodeState) -> bool {
    policy.is_settled(&policy.owned(node), wanted) && policy.change(node, wanted).is_empty()
}

fn everything() -> NodeState {
    NodeState {
        labels: map("nvidia.com/gpu=1 F/z=1 F/cpu.AVX=1 x.F/a=1"),
        annotations: map("F/note=1"),
        resources: map("F/r=1Ki"),
        taints: taints("F/b=1:NoSchedule F/a:NoExecute"),
    }
}

#[test]
fn the_annotations_are_in_nfds_format_under_the_instances_prefix() {
    for (instance, x) in [("", ""), ("x", "x.")] {
        let policy = Policy { instance: instance.into(), ..Policy::default() };
        let change = policy.change(&NodeFacts::default(), &everything());
        assert_eq!((change.resource_tracking.len(), change.capacity.len(), change.allocatable.len()), (1, 1, 0));
        let expected = format!(
            "{x}N/feature-labels=cpu.AVX,nvidia.com/gpu,x.F/a,z {x}N/feature-annotations=note F/note=1 \
             {x}N/extended-resources=r {x}N/taints=F/b=1:NoSchedule,F/a:NoExecute"
        );
        let node = after(&policy, &NodeFacts::default(), &everything());
        assert_eq!(node.annotations, map(&expected));
        assert_eq!(after(&policy, &node, &NodeState::default()), NodeFacts::default());
    }
}

#[test]
fn a_node_as_nfd_leaves_it_is_settled_and_obsolete_annotations_wait_for_a_change() {
    let policy = Policy::default();
    let mut node = after(&policy, &NodeFacts::default(), &everything());
    node.annotations.extend(map("N/taints=F/a:NoExecute,F/b=0:NoSchedule,F/b=1:NoSchedule N/worker.version=1"));
    node.capacity = map("F/r=1024");
    node.taints[1].time_added = Some("2020-01-01T00:00:00Z".into());
    assert!(is_settled(&policy, &node, &everything()));

    node.labels.pop_first();
    let changed = after(&policy, &node, &everything());
    assert_eq!(changed.annotations, after(&policy, &NodeFacts::default(), &everything()).annotations);
    assert_eq!(changed.taints, node.taints);
}

#[test]
fn a_resource_changes_and_goes_in_capacity_and_allocatable() {
    let before = NodeFacts {
        capacity: map("F/a=1 F/b=1 cpu=2"),
        allocatable: map("F/a=1 F/b=1 cpu=1"),
        ..node("", "N/extended-resources=a,b,cpu")
    };
    let node = after(&Policy::default(), &before, &NodeState { resources: map("F/a=2"), ..NodeState::default() });
    assert_eq!((node.capacity, node.allocatable), (map("F/a=2 cpu=2"), map("F/a=2 cpu=1")));
}

#[test]
fn what_we_could_never_have_set_is_not_removed_and_stays_listed() {
    let foreign = "N/feature-labels=kubernetes.io/hostname N/taints=node.kubernetes.io/a:NoExecute";
    let mut before = node(
        "F/ours=1 denied.com/a=1 F/unlisted=1 kubernetes.io/hostname=n",
        "N/feature-labels=ours,,gone,denied.com/a,kubernetes.io/hostname,kubernetes.io/gone \
         N/taints=nonsense,F/t=stale:NoSchedule,node.kubernetes.io/a:NoExecute",
    );
    before.taints = taints("node.kubernetes.io/a:NoExecute F/t=1:NoSchedule F/t:NoExecute");
    let policy = Policy { deny_label_ns: ["denied.com".to_owned()].into(), ..Policy::default() };
    let left = taints("node.kubernetes.io/a:NoExecute F/t:NoExecute");
    let expected = NodeFacts { taints: left, ..node("F/unlisted=1 kubernetes.io/hostname=n", foreign) };
    assert_eq!(after(&policy, &before, &labels("")), expected);
    assert!(is_settled(&policy, &expected, &labels("")));

    let policy = Policy { extra_label_ns: ["kubernetes.io".to_owned()].into(), ..policy };
    assert_eq!(after(&policy, &before, &labels("")).labels, map("F/unlisted=1"));
}

#[test]
fn bare_keys_are_removed_only_if_we_recorded_them() {
    let policy = Policy { auto_prefix: false, ..Policy::default() };
    let admins = node("a=admin F/b=admin", "");
    let labelled = after(&policy, &admins, &labels("F/a=1 b=1"));
    assert_eq!(labelled.annotations, map("N/feature-labels=a,b N/unprefixed-labels=b"));
    assert_eq!(after(&policy, &labelled, &labels("")), admins);
    assert_eq!(after(&Policy::default(), &labelled, &labels("")), admins);
    // Someone has deleted F/a, so the entry could pass for the bare key.
    assert_eq!(after(&policy, &node("a=admin", "N/feature-labels=a"), &labels("")), node("a=admin", ""));
}

#[test]
fn a_bare_key_from_nfd_is_recorded_with_the_next_write() {
    let policy = Policy { auto_prefix: false, allow_overwrite: false, ..Policy::default() };
    let from_nfd = node("a=1", "N/feature-labels=a");
    assert!(is_settled(&policy, &from_nfd, &labels("a=1")));
    let written = after(&policy, &from_nfd, &labels("a=2"));
    assert_eq!((&written.labels, after(&policy, &written, &labels(""))), (&map("a=2"), node("", "")));
}

#[test]
fn an_instance_adopts_the_shared_taints_that_it_wants_and_leaves_the_rest() {
    let policy = Policy { instance: "x".into(), ..Policy::default() };
    let shared = "N/taints=F/ours:NoSchedule,F/theirs:NoSchedule";
    let from_nfd = NodeFacts { taints: taints("F/ours:NoSchedule F/theirs:NoSchedule"), ..node("", shared) };
    let wanted = NodeState { taints: taints("F/ours:NoSchedule"), ..NodeState::default() };
    assert!(is_settled(&policy, &from_nfd, &wanted));
    let written = after(&policy, &from_nfd, &NodeState { labels: map("F/a=1"), ..wanted });
    let expected = NodeFacts { taints: taints("F/theirs:NoSchedule"), ..node("", shared) };
    assert_eq!(after(&policy, &written, &labels("")), expected);
}

#[test]
fn others_keys_are_taken_over_only_with_allow_overwrite() {
    let before = node("F/ours=old F/theirs=old F/same=new", "N/feature-labels=ours");
    let wanted = labels("F/ours=new F/theirs=new F/same=new");
    let taken = node("F/ours=new F/theirs=new F/same=new", "N/feature-labels=ours,same,theirs");
    assert_eq!(after(&Policy::default(), &before, &wanted), taken);
    let spared = node("F/ours=new F/theirs=old F/same=new", "N/feature-labels=ours");
    assert_eq!(after(&Policy { allow_overwrite: false, ..Policy::default() }, &before, &wanted), spared);
}

#[test]
fn a_prune_takes_all_of_one_instance() {
    let others = node("F/other=1", "x.N/feature-labels=other a.com/b=1");
    let mut node = after(&Policy::default(), &others, &everything());
    node.annotations.extend(map("N/master.version=1"));
    let change = Policy::default().prune(&node);
    assert_eq!(change.resource_tracking.len(), 1);
    apply(&mut node, change);
    assert_eq!(node, others);
}

#[test]
fn items_that_would_go_can_be_kept() {
    let mut wanted = labels("F/z=2");
    let missing = everything().missing_from(&wanted);
    assert_eq!(missing.len(), 7);
    for item in &missing {
        wanted.keep(item, &everything());
    }
    let mut expected = everything();
    expected.labels.extend(map("F/z=2"));
    assert_eq!(wanted, expected);
}
