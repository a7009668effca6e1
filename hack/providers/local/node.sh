# shellcheck shell=bash
# One node of the local provider: its network, its files, and the start and end of its PID 1.

readonly PAUSE_IMAGE=localhost/pause:1

# Nodes see only /usr of this machine, and the programs may be anywhere.
gather_node_programs() {
  local program opt=$LOCAL_STATE/opt
  mkdir -p "$opt/bin" "$opt/cni/bin"
  for program in kubelet kube-proxy containerd containerd-shim-runc-v2 ctr runc; do
    cp --dereference --reflink=auto "$(command -v "$program")" "$opt/bin/"
  done
  cp --dereference "$(cni_directory)"/{ptp,host-local,loopback} "$opt/cni/bin/"
}

# overlayfs cannot be stacked on itself, as it would be inside a container.
snapshotter() {
  if [[ $(stat --file-system --format %T "$LOCAL_STATE") == overlayfs ]]; then echo native; else echo overlayfs; fi
}

create_node() {
  local name=node-$1 root=$LOCAL_STATE/nodes/node-$1/root
  write_system_files "$root"
  write_runtime_files "$root" "10.212.$1.0/24"
  write_proxy_files "$root" "$name"
  if (($1 % 2)); then install_kubelet_as_kubeadm "$root" "$name"; else install_kubelet_by_hand "$root" "$name"; fi
  wire_node "$name"
  plug_in "$name"
  boot_node "$name"
}

# Gives the node a new network namespace, and a cable that is not plugged in yet.
# Both ends know the other's hardware address for good, so that a cut loses packets and gives no "no route to host".
wire_node() {
  local name=$1 n=${1#node-} space=$PREFIX.$1 address hardware
  address=10.211.0.$((10 + n))
  printf -v hardware '%s:%02x' "${API_HARDWARE%:*}" $((10 + n))
  ip netns add "$space"
  ip -netns "$PREFIX.control" -batch - <<COMMANDS
link add $name up type veth peer name eth0 address $hardware netns $space
neighbour replace $address lladdr $hardware dev nodes
route replace 10.212.$n.0/24 via $address
COMMANDS
  ip -netns "$space" -batch - <<COMMANDS
link set lo up
link set eth0 up
address add $address/24 dev eth0
neighbour add $API_ADDRESS lladdr $API_HARDWARE dev eth0
route add default via $API_ADDRESS
COMMANDS
}

boot_node() {
  local space=$PREFIX.$1 home=$LOCAL_STATE/nodes/$1
  # shellcheck disable=SC2016 # The inner shell gives its own PID, which unshare then takes over.
  setsid --fork sh -c 'echo $$ >"$0" && exec "$@"' "$home/pid" \
    nsenter --net="/run/netns/$space" unshare --mount --uts --ipc --pid --fork \
    "$ROOT/hack/providers/local/node-init" "$1" "$space" "$home/root" "$LOCAL_STATE/opt" &>>"$home/boot.log" </dev/null
}

require_node() {
  [[ $1 =~ ^node-[0-9]+$ && -f $LOCAL_STATE/nodes/$1/pid ]] || die "there is no node $1, only: $(node_names | xargs)"
}

cluster_cut() {
  require_node "$1"
  ip -netns "$PREFIX.control" link set "$1" nomaster
}

cluster_reconnect() {
  require_node "$1"
  plug_in "$1"
}

plug_in() {
  ip -netns "$PREFIX.control" link set "$1" master nodes
}

# Nothing gets to shut down. Pods' devices and iptables' rules go with the network namespace, and /run with the mounts.
cluster_reboot() {
  local cable
  require_node "$1"
  cable=$(ip -netns "$PREFIX.control" -oneline link show "$1")
  # The cable goes first, so that the other ends are not told that their connections have closed.
  ip -netns "$PREFIX.control" link delete "$1"
  delete_namespace "$PREFIX.$1"
  delete_cgroups /sys/fs/cgroup/{,*/}"$PREFIX.$1"
  wire_node "$1"
  [[ $cable != *" master nodes "* ]] || plug_in "$1"
  boot_node "$1"
  await "$1" node_has_booted "$1"
}

# cluster_node ends its shell if PID 1 is not there yet.
node_has_booted() (
  cluster_node "$1" systemctl is-active multi-user.target
)

write_runtime_files() {
  local root=$1 pods=$2
  mkdir -p "$root/etc/containerd" "$root/etc/cni/net.d"
  # Lowering an OOM score takes CAP_SYS_RESOURCE, which root lacks in some sandboxes.
  cat >"$root/etc/containerd/config.toml" <<TOML
version = 2

[plugins."io.containerd.grpc.v1.cri"]
disable_apparmor = true
restrict_oom_score_adj = true
sandbox_image = "$PAUSE_IMAGE"
containerd.snapshotter = "$(snapshotter)"

[plugins."io.containerd.internal.v1.opt"]
path = "/var/lib/containerd/opt"
TOML
  cat >"$root/etc/cni/net.d/pods.conflist" <<JSON
{
  "cniVersion": "0.4.0",
  "name": "pods",
  "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "$pods", "routes": [{"dst": "0.0.0.0/0"}]}}]
}
JSON
  write_service "$root" "$VENDOR_UNITS" containerd
}

write_proxy_files() {
  local root=$1 kubeconfig=/var/lib/kube-proxy/kubeconfig.conf
  mkdir -p "$root${kubeconfig%/*}"
  write_kubeconfig "proxy-$2" /CN=system:kube-proxy "$root$kubeconfig"
  # Zero keeps it from changing conntrack's settings, which are the whole machine's.
  write_service "$root" "$VENDOR_UNITS" kube-proxy --kubeconfig=$kubeconfig --oom-score-adj=0 \
    --conntrack-max-per-core=0 --conntrack-tcp-timeout-{established,close-wait}=0
}
