# shellcheck shell=bash
# The local provider: the real Kubernetes binaries and containerd, with no container engine and no registry.
#
# The control plane and each node have a network namespace with no route out. A node is a small machine as in kind:
# systemd is its PID 1, and it has its own PID, mount and cgroup namespaces over this machine's read-only /usr.

# shellcheck source-path=SCRIPTDIR
source "$ROOT/hack/providers/local/control-plane.sh"
source "$ROOT/hack/providers/local/system.sh"
source "$ROOT/hack/providers/local/kubelet.sh"
source "$ROOT/hack/providers/local/node.sh"

PROVIDER_TOOLS=(
  etcd kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet kubectl
  containerd runc cni-plugins busybox cc readelf openssl ip iptables pgrep systemctl
)
PROVIDER_NEEDS_ROOT=true

# The names of our network namespaces and cgroups start with this. No cluster's name has a dot.
readonly PREFIX=$NODEWISE_CLUSTER.nodewise

node_names() {
  find "$LOCAL_STATE/nodes" -mindepth 1 -maxdepth 1 -printf '%f\n' 2>/dev/null | sort
}

await() {
  wait_until 120 "${@:2}" && return
  find "$LOCAL_STATE" -maxdepth 6 -name '*.log' -size +0 -exec tail --verbose --lines 5 {} + >&2
  die "$1 did not come up; see the logs under $LOCAL_STATE, and then run: $DOWN_COMMAND"
}

cluster_has_ebpf() {
  true
}

cluster_is_up() {
  [[ -f $LOCAL_STATE/ready && -e /run/netns/$PREFIX.control ]]
}

cluster_create() {
  local n nodes=${1/bare/0}
  # Only the real root of cgroup v2 lacks this file, and only that may both hold processes and give out controllers.
  if ((nodes > 0)) && [[ -e /sys/fs/cgroup/cgroup.type && -n $(</sys/fs/cgroup/cgroup.procs) ]]; then
    die "nodes cannot get cgroups in this container; move its processes into a child of /sys/fs/cgroup, or run on the host"
  fi
  mkdir -p "$LOCAL_STATE"
  # Its keys are root's alone, and it holds whatever set-user-id files the images have.
  chmod 700 "$LOCAL_STATE"
  [[ $1 != bare ]] || touch "$LOCAL_STATE/bare"
  start_control_plane
  [[ $1 == bare ]] || start_controllers
  if ((nodes > 0)); then
    step "Starting $nodes nodes"
    gather_node_programs
    # As kubeadm does, so that a kubelet can renew its certificate.
    cluster_run kubectl create clusterrolebinding renew-node-certificates --group system:nodes \
      --clusterrole system:certificates.k8s.io:certificatesigningrequests:selfnodeclient >/dev/null
    for ((n = 1; n <= nodes; n++)); do create_node "$n"; done
    for ((n = 1; n <= nodes; n++)); do await "node-$n" cluster_run kubectl get node "node-$n"; done
    write_toolbox "$LOCAL_STATE/pause.tar"
    cluster_load "$LOCAL_STATE/pause.tar"
    for ((n = 1; n <= nodes; n++)); do cluster_node "node-$n" ctr -n k8s.io images tag "$TOOLBOX_IMAGE" "$PAUSE_IMAGE" >/dev/null; done
    await "the nodes" cluster_run kubectl wait --for condition=Ready node --all --timeout 5s
  fi
  touch "$LOCAL_STATE/ready"
}

cluster_delete() {
  local space
  for space in "/run/netns/$PREFIX".*; do
    [[ ! -e $space ]] || delete_namespace "${space##*/}"
  done
  delete_cgroups /sys/fs/cgroup/{,*/}"$PREFIX".*
  rm -rf --one-file-system "$LOCAL_STATE"
  rmdir --ignore-fail-on-non-empty "${LOCAL_STATE%/*}" 2>/dev/null || true
}

# Ends only what runs in this network namespace of ours. The end of a node's PID 1 takes its pods along.
delete_namespace() {
  wait_until 60 kill_all_in "$1" || die "the processes in the network namespace $1 do not end"
  ip netns delete "$1"
}

delete_cgroups() {
  local cgroup
  for cgroup; do
    [[ ! -d $cgroup ]] || wait_until 60 find "$cgroup" -depth -type d -delete || die "cannot remove the cgroup $cgroup"
  done
}

# Succeeds once there is nothing left to kill.
kill_all_in() {
  local pids
  mapfile -t pids < <(ip netns pids "$1")
  ((${#pids[@]} > 0)) || return 0
  kill -KILL "${pids[@]}"
  return 1
}

cluster_load() {
  local node
  for node in $(node_names); do
    cluster_node "$node" ctr -n k8s.io images import --snapshotter "$(snapshotter)" - <"$1" >/dev/null
  done
}

cluster_run() {
  # A proxy of the user's is out of reach from here.
  with_cluster_config "$LOCAL_STATE" {NO_PROXY,no_proxy}='*' nsenter --net="/run/netns/$PREFIX.control" "$@"
}

cluster_node() {
  local init
  require_node "$1"
  # A wrong PID here would run the command on this machine itself.
  init=$(pgrep --parent "$(<"$LOCAL_STATE/nodes/$1/pid")") || die "$1 is not running"
  [[ $(ip netns identify "$init") == "$PREFIX.$1" ]] || die "$1 is not running"
  # Until node-init has become systemd, its mounts still show this machine's files.
  [[ $(<"/proc/$init/comm") == systemd ]] || die "$1 is still starting"
  nsenter --target "$init" --mount --uts --ipc --net --pid --cgroup env --ignore-environment PATH="$NODE_PATH" "${@:2}"
}
