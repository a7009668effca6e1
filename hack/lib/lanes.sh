# shellcheck shell=bash
# Runs the end-to-end tests, which mostly wait, in several lanes at once.
#
# A lane runs its tests one at a time, on a cluster of its own. Its output is shown in one piece when it ends.

# These measure CPU time or latency, so they come first, while no other cluster is there.
readonly MEASURING_TESTS=(
  energy::a_pod_whose_processes_each_live_a_millisecond_is_billed
  energy::keplers_stock_deployment_works_with_only_the_image_changed
  energy::prometheus_finds_the_busy_pods_watts
  worker::a_feature_file_and_its_removal_reach_the_node_within_two_seconds
)

# Each of these rolls the pods several times over, along paths of which a quicker test takes one. CI has no time for them.
readonly SLOW_TESTS=(
  lifecycle::an_install_brings_older_crds_up_to_date
  lifecycle::upgrades_that_switch_the_kind_and_turn_everything_off_keep_the_labels_and_the_users_secret
  public_data::examples::every_kepler_and_power_monitor_becomes_available
)

# The other lanes start in this order, the longest early. The first takes over the cluster of the measuring tests.
readonly LANES=(rest soak drills lab edge energy operator edge-lab master)

lane_of() {
  [[ " ${MEASURING_TESTS[*]} " != *" $1 "* ]] || { echo measuring && return; }
  case $1 in
    soak::*) echo soak ;;
    energy::* | monitoring::*) echo energy ;;
    operator::*) echo operator ;;
    operator_lab::*) echo lab ;;
    edge::drills::*) echo drills ;;
    edge::*) echo edge ;;
    edge_lab::* | bench::*) echo edge-lab ;;
    master::*) echo master ;;
    *) echo rest ;;
  esac
}

# The tests of the others make up their own Nodes and replace CRDs, so they must have no release and no real node.
has_nodes() {
  [[ $1 != lab && $1 != master && $1 != edge-lab ]]
}

# The archives of OpenYurt's images, which only the lanes that convert nodes load.
openyurt_archives=()

cluster_of() {
  case $1 in
    measuring | rest) echo "nodewise-test-$$" ;;
    *) echo "nodewise-test-$1-$$" ;;
  esac
}

# in_lane LANE ARGUMENT...: hack/cluster, for the lane's cluster.
in_lane() {
  NODEWISE_CLUSTER=$(cluster_of "$1") "$ROOT/hack/cluster" "${@:2}"
}

# A lane wants half a core and 2 GB. Several clusters of kind soon run out of inotify instances.
lanes_at_once() {
  local by_cores=$((2 * $(nproc))) by_memory
  by_memory=$(awk '$1 == "MemAvailable:" { print int($2 / 2000000) }' /proc/meminfo)
  if [[ $NODEWISE_PROVIDER != local ]] || ((by_memory < 1)); then
    echo 1
  else
    echo $((by_cores < by_memory ? by_cores : by_memory))
  fi
}

# By lane: the names of its tests, and while it runs, its process group and when it began.
declare -A lane_tests=() lane_groups=() lane_starts=()
failed_lanes=()

# run_lanes PROGRAM TESTS ARCHIVE...: TESTS are names of the test program's tests, and the archives are for the nodes.
# The caller must run stop_lanes as it exits.
run_lanes() {
  local program=$1 archives=("${@:3}") limit=${NODEWISE_LANES:-$(lanes_at_once)} test lane
  for test in "${MEASURING_TESTS[@]}" "${SLOW_TESTS[@]}"; do
    [[ $("$program" --list --ignored --exact "$test") == "$test: test"* ]] || die "hack/lib/lanes.sh names a test that is not there: $test"
  done
  for test in $2; do
    lane_tests[$(lane_of "$test")]+=" $test"
  done
  lane_logs=$(mktemp -d)

  start_lane measuring "$program" "${archives[@]}"
  wait_for_lanes 0
  [[ -v lane_tests[rest] ]] || in_lane rest down
  for lane in "${LANES[@]}"; do
    wait_for_lanes $((limit - 1))
    start_lane "$lane" "$program" "${archives[@]}"
  done
  wait_for_lanes 0
  ((${#failed_lanes[@]} == 0)) || die "these lanes failed, as their output above shows: ${failed_lanes[*]}"
}

# start_lane LANE PROGRAM ARCHIVE...
start_lane() {
  local lane=$1 tests
  [[ -v lane_tests[$lane] ]] || return 0
  read -ra tests <<<"${lane_tests[$lane]}"
  step "Starting the lane \"$lane\", with ${#tests[@]} of the tests"
  # In the background, sudo could not ask for a password.
  ! $PROVIDER_NEEDS_ROOT || as_root true
  # Job control gives the lane a process group, by which all of it can be stopped.
  set -m
  (
    if has_nodes "$lane"; then
      in_lane "$lane" up
      in_lane "$lane" load "${@:3}"
      [[ $lane != edge && $lane != drills ]] || in_lane "$lane" load "${openyurt_archives[@]}"
    else
      in_lane "$lane" up 0
    fi
    in_lane "$lane" run "$2" --ignored --test-threads 1 --exact "${tests[@]}"
  ) &>"$lane_logs/$lane" </dev/null &
  lane_groups[$lane]=$! lane_starts[$lane]=$SECONDS
  set +m
}

# Ends the lanes that are done, until at most this many are left.
wait_for_lanes() {
  local lane
  while ((${#lane_groups[@]} > $1)); do
    sleep 0.5
    for lane in "${!lane_groups[@]}"; do
      [[ -d /proc/${lane_groups[$lane]} ]] || end_lane "$lane"
    done
  done
}

end_lane() {
  local lane=$1 verdict=passed
  wait "${lane_groups[$lane]}" || verdict=FAILED
  step "The lane \"$lane\" $verdict, after $((SECONDS - lane_starts[$lane])) s"
  cat "$lane_logs/$lane"
  unset "lane_groups[$lane]"
  if [[ $verdict != passed ]]; then
    failed_lanes+=("$lane")
    show_cluster "$lane"
  fi
  [[ $lane == measuring ]] || in_lane "$lane" down
}

# Each kind is asked for alone, since the cluster may lack some.
show_cluster() {
  local kubectl=(in_lane "$1" run kubectl --request-timeout 20s) kind node
  step "The state of the cluster $(cluster_of "$1")"
  "${kubectl[@]}" get nodes || return 0
  for kind in keplers powermonitors keplerinternals nodefeaturerules yurtclusters jobs pods; do
    "${kubectl[@]}" get "$kind" --all-namespaces --show-kind 2>/dev/null || true
  done
  "${kubectl[@]}" logs --namespace nodewise --selector app.kubernetes.io/component --prefix --tail 20 || true
  [[ $1 == edge* || $1 == drills ]] || return 0
  "${kubectl[@]}" get yurtclusters --output yaml || true
  "${kubectl[@]}" get certificatesigningrequests || true
  "${kubectl[@]}" logs --namespace nodewise --selector app.kubernetes.io/component=convertor --all-containers --prefix \
    --ignore-errors --tail 100 || true
  has_nodes "$1" || return 0
  for node in node-1 node-2; do
    in_lane "$1" node "$node" journalctl --no-pager --lines 30 --unit yurthub --unit 'nodewise-*' || true
  done
}

# Stops the lanes that still run, and deletes every cluster. It prints only afterwards, since the reader may be gone.
stop_lanes() {
  local lane kill=(kill) status=0
  trap '' HUP INT PIPE TERM
  ! $PROVIDER_NEEDS_ROOT || kill=(as_root kill)
  for lane in "${!lane_groups[@]}"; do
    "${kill[@]}" -TERM -- "-${lane_groups[$lane]}" 2>/dev/null || true
  done
  wait
  for lane in "${LANES[@]}"; do
    in_lane "$lane" down || status=1
  done
  for lane in "${!lane_groups[@]}"; do
    step "The lane \"$lane\" was stopped"
    cat "$lane_logs/$lane"
  done
  [[ ! -v lane_logs ]] || rm -r "$lane_logs"
  return $status
}
