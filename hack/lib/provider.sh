# shellcheck shell=bash
# Chooses the provider of the test cluster, and loads it. A provider sets these:
#
#   PROVIDER_TOOLS, PROVIDER_NEEDS_ROOT
#   cluster_has_ebpf, cluster_is_up, cluster_create NODES, cluster_delete
#   cluster_load ARCHIVE, cluster_run COMMAND..., cluster_node NODE COMMAND..., cluster_crash_api
#   cluster_cut NODE, cluster_reconnect NODE, cluster_reboot NODE

export NODEWISE_CLUSTER=${NODEWISE_CLUSTER:-nodewise}
[[ $NODEWISE_CLUSTER =~ ^[a-z][a-z0-9-]{0,30}$ ]] ||
  die "NODEWISE_CLUSTER must be at most 31 lower-case letters, digits and dashes, and start with a letter"

readonly LOCAL_STATE=/var/lib/nodewise-cluster/$NODEWISE_CLUSTER KIND_STATE=$CACHE/kind/$NODEWISE_CLUSTER
DOWN_COMMAND="hack/cluster down"
[[ $NODEWISE_CLUSTER == nodewise ]] || DOWN_COMMAND="NODEWISE_CLUSTER=$NODEWISE_CLUSTER $DOWN_COMMAND"

container_engine() {
  local engine
  for engine in docker podman; do
    ! timeout 20 "$engine" info &>/dev/null || { echo "$engine" && return; }
  done
  return 1
}

existing=
[[ ! -d $KIND_STATE ]] || existing=kind
[[ ! -d $LOCAL_STATE ]] || existing=local
if [[ -n $existing ]]; then
  [[ ${NODEWISE_PROVIDER:=$existing} == "$existing" ]] ||
    die "the cluster $NODEWISE_CLUSTER exists on the $existing provider; first run: NODEWISE_PROVIDER=$existing $DOWN_COMMAND"
elif [[ -z ${NODEWISE_PROVIDER:-} ]]; then
  NODEWISE_PROVIDER=local
  ! container_engine >/dev/null || NODEWISE_PROVIDER=kind
fi
export NODEWISE_PROVIDER

# shellcheck source-path=SCRIPTDIR/..
case $NODEWISE_PROVIDER in
  kind) source "$ROOT/hack/providers/kind.sh" ;;
  local) source "$ROOT/hack/providers/local/provider.sh" ;;
  *) die "NODEWISE_PROVIDER must be kind or local" ;;
esac

# with_cluster_config DIRECTORY COMMAND...: kubectl and Helm get the cluster's own files, and never the user's.
with_cluster_config() {
  env --unset=HELM_{KUBE{CONTEXT,APISERVER,TOKEN,ASUSER,ASGROUPS,CAFILE},NAMESPACE,DRIVER} --unset=KUBERNETES_NAMESPACE \
    NODEWISE_TEST_CLUSTER=1 KUBERC=off KUBECONFIG="$1/kubeconfig" KUBECACHEDIR="$1/cache" HELM_{CACHE,CONFIG,DATA}_HOME="$1/helm" "${@:2}"
}
