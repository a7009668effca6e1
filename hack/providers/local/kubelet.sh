# shellcheck shell=bash
# The two ways in which a local node's kubelet is installed. Converting a node to OpenYurt must cope with both.

# install_kubelet_as_kubeadm ROOT NODE: as the packages and `kubeadm join` leave it.
install_kubelet_as_kubeadm() {
  local root=$1 name=$2 pki=$LOCAL_STATE/pki current=/var/lib/kubelet/pki/kubelet-client-current.pem issued
  issued=/var/lib/kubelet/pki/kubelet-client-$(date +%F-%H-%M-%S).pem
  mkdir -p "$root"/{etc/kubernetes/{manifests,pki},var/lib/kubelet/pki,"$VENDOR_UNITS/kubelet.service.d"}
  cp "$pki/ca.crt" "$root/etc/kubernetes/pki/"
  issue "$name" "/O=system:nodes/CN=system:node:$name"
  openssl pkey -traditional -in "$pki/$name.key" | cat "$pki/$name.crt" - | install -m 600 /dev/stdin "$root$issued"
  ln -s "$issued" "$root$current"
  write_kubeconfig_of "$name" "$root/etc/kubernetes/kubelet.conf" "$(embedded certificate-authority ca.crt)" \
    "client-certificate: $current" "client-key: $current"
  {
    kubelet_config /etc/kubernetes/pki/ca.crt /etc/kubernetes/manifests
    echo 'rotateCertificates: true'
  } >"$root/var/lib/kubelet/config.yaml"
  echo 'KUBELET_KUBEADM_ARGS=""' >"$root/var/lib/kubelet/kubeadm-flags.env"

  write_service "$root" "$VENDOR_UNITS" kubelet
  # kubeadm deletes the bootstrap file once the node has joined.
  cat >"$root/$VENDOR_UNITS/kubelet.service.d/10-kubeadm.conf" <<'UNIT'
[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/opt/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
UNIT
}

# install_kubelet_by_hand ROOT NODE: a plain binary and one unit, with no file where kubeadm would put it.
install_kubelet_by_hand() {
  local root=$1 name=$2 home=/srv/kubernetes next=$'\\\n '
  mkdir -p "$root$home/manifests" "$root/var/lib/kubelet"
  cp "$LOCAL_STATE/pki/ca.crt" "$root$home/authority.pem"
  issue "$name" "/O=system:nodes/CN=system:node:$name"
  write_kubeconfig_of "$name" "$root$home/node.kubeconfig" "certificate-authority: $home/authority.pem" \
    "$(embedded client-certificate "$name.crt")" "$(embedded client-key "$name.key")"
  kubelet_config "$home/authority.pem" "$home/manifests" >"$root$home/kubelet.yaml"
  write_service "$root" etc/systemd/system kubelet \
    "$next" --config "$home/kubelet.yaml" "$next" --kubeconfig "$home/node.kubeconfig" "$next" --v 0
}

# kubelet_config CA_FILE STATIC_PODS
kubelet_config() {
  # The disk is this machine's, and how full it is says nothing about the node.
  cat <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: {clientCAFile: $1}
cgroupDriver: cgroupfs
# Nothing answers there, but without an address the kubelet warns about every pod.
clusterDNS: [10.96.0.10]
evictionHard: {imagefs.available: 0%, nodefs.available: 0%}
failSwapOn: false
imageGCHighThresholdPercent: 100
oomScoreAdj: 0
staticPodPath: $2
volumePluginDir: /var/lib/kubelet/volume-plugins
YAML
}
