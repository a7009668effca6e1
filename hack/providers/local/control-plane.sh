# shellcheck shell=bash
# The local provider's control plane. Every part has the identity and the rights that kubeadm would give it.

# Node N is 10.211.0.(10+N), and its pods are in 10.212.N.0/24. None of this is seen outside the cluster's namespaces.
readonly API_ADDRESS=10.211.0.1 API_HARDWARE=02:00:0a:d3:00:01

start_control_plane() {
  local pki=$LOCAL_STATE/pki
  step "Starting the control plane"
  ip netns add "$PREFIX.control"
  ip -netns "$PREFIX.control" -batch - <<COMMANDS
link set lo up
link add nodes address $API_HARDWARE type bridge
address add $API_ADDRESS/24 dev nodes
link set nodes up
COMMANDS
  cluster_run sysctl --quiet --write net.ipv4.ip_forward=1

  mkdir "$pki"
  new_key ca /CN=ca
  new_key accounts /CN=accounts
  issue apiserver /CN=apiserver -addext "subjectAltName=IP:$API_ADDRESS,IP:10.96.0.1,DNS:kubernetes.default.svc"
  write_kubeconfig admin /CN=admin/O=system:masters "$LOCAL_STATE/kubeconfig"

  # Its data is never read again after a restart, and a disk that other clusters keep busy would stall every write.
  start_daemon etcd --data-dir "$LOCAL_STATE/etcd" --logger zap --unsafe-no-fsync --quota-backend-bytes 8000000000
  start_api_server
}

start_controllers() {
  local pki=$LOCAL_STATE/pki part
  for part in kube-controller-manager kube-scheduler; do
    write_kubeconfig "$part" "/CN=system:$part" "$pki/$part.conf"
  done
  start_daemon kube-scheduler --kubeconfig "$pki/kube-scheduler.conf" --leader-elect=false --secure-port 0
  start_daemon kube-controller-manager --kubeconfig "$pki/kube-controller-manager.conf" --leader-elect=false \
    --secure-port 0 --use-service-account-credentials --service-account-private-key-file "$pki/accounts.key" \
    --root-ca-file "$pki/ca.crt" --cluster-signing-cert-file "$pki/ca.crt" --cluster-signing-key-file "$pki/ca.key" \
    --flex-volume-plugin-dir "$LOCAL_STATE/volume-plugins"
  await "the controller manager" cluster_run kubectl get serviceaccount default
}

start_api_server() {
  local pki=$LOCAL_STATE/pki
  start_daemon kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$API_ADDRESS" \
    --tls-cert-file "$pki/apiserver.crt" --tls-private-key-file "$pki/apiserver.key" --client-ca-file "$pki/ca.crt" \
    --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction,OwnerReferencesPermissionEnforcement \
    --service-account-key-file "$pki/accounts.crt" --service-account-signing-key-file "$pki/accounts.key" \
    --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range 10.96.0.0/16 \
    --kubelet-client-certificate "$pki/admin.crt" --kubelet-client-key "$pki/admin.key" \
    --kubelet-preferred-address-types InternalIP --allow-privileged
  await "the API server" cluster_run kubectl get --raw /readyz --request-timeout 5s
}

cluster_crash_api() {
  local pid
  for pid in $(ip netns pids "$PREFIX.control"); do
    [[ $(cat "/proc/$pid/comm" 2>/dev/null) == kube-apiserver ]] || continue
    kill -KILL "$pid"
  done
  # Its last thread holds the port for a while after the process looks gone.
  wait_until 60 api_port_is_free || die "the API server does not end"
  start_api_server
}

api_port_is_free() {
  [[ -z $(ss --net "$PREFIX.control" --no-header --listening --tcp --numeric 'sport = :6443') ]]
}

# The environment is emptied because etcd takes any ETCD_* variable as a flag.
# Collecting garbage less often saves the API server a tenth of its CPU time, for some 400 MB, and one thread saves a
# third of what an idle cluster takes. A bare cluster is for the benchmarks, whose objects take gigabytes: the API
# server gets a share of the memory that leaves the master under test its room, and etcd, whose Go may be too old to
# know of a limit, collects early.
start_daemon() {
  local tuning=GOMAXPROCS=1
  if [[ -e $LOCAL_STATE/bare ]]; then
    tuning=$(awk '$1 == "MemTotal:" { print "GOMEMLIMIT=" int($2 * 0.6) "KiB" }' /proc/meminfo)
    [[ $1 != etcd ]] || tuning=GOGC=40
  fi
  env --ignore-environment GOGC=400 "$tuning" setsid --fork nsenter --net="/run/netns/$PREFIX.control" \
    "$(command -v "$1")" "${@:2}" &>"$LOCAL_STATE/$1.log" </dev/null
}

# new_key NAME SUBJECT [OPENSSL_ARGUMENT...]
new_key() {
  local pki=$LOCAL_STATE/pki
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 365 -subj "$2" "${@:3}" \
    -keyout "$pki/$1.key" -out "$pki/$1.crt" 2>"$pki/log" || die "cannot make a certificate: $(<"$pki/log")"
}

issue() {
  new_key "$@" -CA "$LOCAL_STATE/pki/ca.crt" -CAkey "$LOCAL_STATE/pki/ca.key" -addext basicConstraints=CA:FALSE
}

# write_kubeconfig NAME SUBJECT FILE
write_kubeconfig() {
  issue "$1" "$2"
  write_kubeconfig_of "$1" "$3" "$(embedded certificate-authority ca.crt)" \
    "$(embedded client-certificate "$1.crt")" "$(embedded client-key "$1.key")"
}

# embedded FIELD FILE: the line of a kubeconfig that holds this file of the cluster's.
embedded() {
  echo "$1-data: $(base64 -w0 "$LOCAL_STATE/pki/$2")"
}

# write_kubeconfig_of NAME FILE CA_LINE CERTIFICATE_LINE KEY_LINE
write_kubeconfig_of() {
  install -m 600 /dev/stdin "$2" <<YAML
apiVersion: v1
kind: Config
current-context: $NODEWISE_CLUSTER
contexts:
  - name: $NODEWISE_CLUSTER
    context: {cluster: $NODEWISE_CLUSTER, user: $1}
clusters:
  - name: $NODEWISE_CLUSTER
    cluster:
      server: https://$API_ADDRESS:6443
      $3
users:
  - name: $1
    user:
      $4
      $5
YAML
}
