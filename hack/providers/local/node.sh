# shellcheck shell=bash
# One node of the local provider: its network, its files, and the start of its PID 1.

readonly PAUSE_IMAGE=localhost/pause:1 NODE_PATH=/opt/bin:/usr/sbin:/usr/bin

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

start_node() {
  local name=node-$1 address=10.211.0.$((10 + $1)) pods=10.212.$1.0/24
  local space=$PREFIX.$name home=$LOCAL_STATE/nodes/$name
  ip netns add "$space"
  ip -netns "$PREFIX.control" -batch - <<COMMANDS
link add $name master nodes up type veth peer name eth0 netns $space
route add $pods via $address
COMMANDS
  ip -netns "$space" -batch - <<COMMANDS
link set lo up
link set eth0 up
address add $address/24 dev eth0
route add default via $API_ADDRESS
COMMANDS

  write_system_files "$home/root"
  write_runtime_files "$home/root" "$pods"
  write_kubernetes_files "$home/root" "$name"
  # shellcheck disable=SC2016 # The inner shell gives its own PID, which unshare then takes over.
  setsid --fork sh -c 'echo $$ >"$0" && exec "$@"' "$home/pid" \
    nsenter --net="/run/netns/$space" unshare --mount --uts --ipc --pid --fork \
    "$ROOT/hack/providers/local/node-init" "$name" "$space" "$home/root" "$LOCAL_STATE/opt" &>"$home/boot.log" </dev/null
}

write_system_files() {
  local root=$1 directory target
  mkdir -p "$root"/{boot,dev,etc/systemd/system,opt,proc,run,sys,tmp,usr,var/log}
  for directory in bin lib lib64 sbin; do
    ln -s "usr/$directory" "$root/$directory"
  done
  ln -s ../run "$root/var/run"
  cp --archive /etc/alternatives "$root/etc/"
  cp --dereference /etc/os-release "$root/etc/"
  echo 'root:x:0:0::/:/bin/sh' >"$root/etc/passwd"
  echo 'root:x:0:' >"$root/etc/group"
  touch "$root/etc/resolv.conf"
  # kubectl port-forward needs this name.
  echo '127.0.0.1 localhost' >"$root/etc/hosts"
  openssl rand -hex 16 >"$root/etc/machine-id"
  # The node has none of this machine's units, and these are the targets that a service takes for granted.
  for target in sysinit basic shutdown; do
    echo '[Unit]' >"$root/etc/systemd/system/$target.target"
  done
  printf '[Unit]\nWants=containerd.service kubelet.service kube-proxy.service\n' >"$root/etc/systemd/system/multi-user.target"
}

# write_service ROOT PROGRAM [ARGUMENT...]
write_service() {
  cat >"$1/etc/systemd/system/$2.service" <<UNIT
[Unit]
StartLimitIntervalSec=0

[Service]
ExecStart=/opt/bin/${*:2}
Environment=PATH=$NODE_PATH
StandardOutput=append:/var/log/$2.log
Restart=always
RestartSec=1
Delegate=yes
KillMode=process
UNIT
}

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
  write_service "$root" containerd
}

write_kubernetes_files() {
  local root=$1 name=$2
  mkdir -p "$root/etc/kubernetes/manifests" "$root/etc/kubernetes/pki" "$root/var/lib/kubelet"
  cp "$LOCAL_STATE/pki/ca.crt" "$root/etc/kubernetes/pki/"
  write_kubeconfig "$name" "/CN=system:node:$name/O=system:nodes" "$root/etc/kubernetes/kubelet.conf"
  write_kubeconfig "proxy-$name" /CN=system:kube-proxy "$root/etc/kubernetes/proxy.conf"
  # The disk is this machine's, and how full it is says nothing about the node.
  cat >"$root/var/lib/kubelet/config.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: {clientCAFile: /etc/kubernetes/pki/ca.crt}
cgroupDriver: cgroupfs
# Nothing answers there, but without an address the kubelet warns about every pod.
clusterDNS: [10.96.0.10]
evictionHard: {imagefs.available: 0%, nodefs.available: 0%}
failSwapOn: false
imageGCHighThresholdPercent: 100
oomScoreAdj: 0
staticPodPath: /etc/kubernetes/manifests
volumePluginDir: /var/lib/kubelet/volume-plugins
YAML
  write_service "$root" kubelet --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml
  # Zero keeps it from changing conntrack's settings, which are the whole machine's.
  write_service "$root" kube-proxy --kubeconfig=/etc/kubernetes/proxy.conf --oom-score-adj=0 \
    --conntrack-max-per-core=0 --conntrack-tcp-timeout-{established,close-wait}=0
}
