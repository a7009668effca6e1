# shellcheck shell=bash
# What every script in hack/ starts with.

set -euo pipefail
shopt -s inherit_errexit

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=$ROOT/.cache
IMAGES=$CACHE/images
VERSION=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$ROOT/Cargo.toml")
ARCH=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
# shellcheck disable=SC2034 # No script uses all of them.
readonly ROOT CACHE IMAGES VERSION ARCH

# Tools that we fetched come first, because we fetch one only if that on PATH will not do.
PATH=$CACHE/bin:$PATH:/usr/sbin:/sbin

step() {
  printf '==> %s\n' "$*" >&2
}

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

has() {
  type -P "$1" >/dev/null
}

# Prints the comment at the top of the running script, and ends with this status.
usage() {
  sed -n '2,/^$/s/^# \{0,1\}//p' "$0"
  exit "$1"
}

# It may ask for a password, but only once.
can_be_root() {
  if [[ ! -v root_is_possible ]]; then
    root_is_possible=false
    if ((EUID == 0)) || { has sudo && sudo true; }; then root_is_possible=true; fi
  fi
  $root_is_possible
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    can_be_root || die "this needs root, which sudo does not give you: $*"
    sudo -- env PATH="$PATH" "$@"
  fi
}

# wait_until SECONDS COMMAND...
wait_until() {
  local deadline=$((SECONDS + $1))
  until "${@:2}" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || return 1
    sleep 0.3
  done
}
