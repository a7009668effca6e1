# shellcheck shell=bash
# The kind provider: nodes are containers of Docker or Podman. kubeadm turns NodeRestriction on.

PROVIDER_TOOLS=(kind kubectl)
PROVIDER_NEEDS_ROOT=false

run_kind() {
  local engine
  engine=$(container_engine) || die "kind needs Docker or Podman, and neither is running"
  KIND_EXPERIMENTAL_PROVIDER=$engine KUBECONFIG=$KIND_STATE/kubeconfig kind "$@" --name "$NODEWISE_CLUSTER"
}

cluster_has_ebpf() {
  ! "$(container_engine)" info | grep -E '^ *rootless(: true)?$' >/dev/null
}

cluster_is_up() {
  [[ -f $KIND_STATE/kubeconfig ]] && cluster_run kubectl get --raw /readyz --request-timeout 10s &>/dev/null
}

cluster_create() {
  local n nodes='{role: control-plane}'
  for ((n = 1; n < $1; n++)); do nodes+=', {role: worker}'; done
  # A cluster of this name that we did not make must not come to look like ours, and be deleted.
  [[ -z $(run_kind get nodes 2>/dev/null) ]] || die "kind has a cluster $NODEWISE_CLUSTER; set NODEWISE_CLUSTER to another name"
  mkdir -p "$KIND_STATE"
  run_kind create cluster --wait 5m --config - <<<"{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4, nodes: [$nodes]}" ||
    { rm -r "$KIND_STATE" && die "kind could not make the cluster; NODEWISE_PROVIDER=local needs no container engine"; }
}

cluster_delete() {
  [[ ! -d $KIND_STATE ]] || run_kind delete cluster
  rm -rf "$KIND_STATE"
}

cluster_load() {
  run_kind load image-archive "$1"
}

cluster_run() {
  with_cluster_config "$KIND_STATE" "$@"
}

cluster_node() {
  "$(container_engine)" exec --interactive "$@"
}

# The kubelet starts it again.
cluster_crash_api() {
  local node=$NODEWISE_CLUSTER-control-plane
  cluster_node "$node" ctr -n k8s.io tasks kill --signal SIGKILL "$(cluster_node "$node" crictl ps --quiet --name kube-apiserver)"
  wait_until 300 cluster_is_up || die "the API server did not come back"
}

# A container that is disconnected or restarted may come back with another address, which a real node would not.
refuse_outage() {
  die "kind cannot cut off or reboot a node; use NODEWISE_PROVIDER=local"
}
cluster_cut() { refuse_outage; }
cluster_reconnect() { refuse_outage; }
cluster_reboot() { refuse_outage; }
