# shellcheck shell=bash
# Writes container images with no daemon and no base image.

# add_program ROOTFS PROGRAM [COMPILER]: puts a program in /usr/bin, with the loader and libraries that it needs.
# The compiler that linked it knows where those are, also for another architecture.
add_program() {
  local rootfs=$1 program=$2 compiler=${3:-cc} loader
  mkdir -p "$rootfs/usr/bin" "$rootfs/usr/lib"
  ln -sfn usr/bin "$rootfs/bin"
  ln -sfn usr/lib "$rootfs/lib"
  ln -sfn usr/lib "$rootfs/lib64"
  ln -sfn lib "$rootfs/usr/lib64"
  install -m 755 "$program" "$rootfs/usr/bin/"
  loader=$(LC_ALL=C readelf --program-headers "$program" | sed -n 's|.*program interpreter: .*/\(.*\)]|\1|p')
  [[ -z $loader ]] || add_library "$rootfs" "$loader" "$compiler"
  add_libraries_of "$rootfs" "$program" "$compiler"
}

add_libraries_of() {
  local library
  for library in $(LC_ALL=C readelf --dynamic "$2" | sed -n 's/.*(NEEDED).*\[\(.*\)]/\1/p'); do
    add_library "$1" "$library" "$3"
  done
}

add_library() {
  local found
  [[ ! -e $1/usr/lib/$2 ]] || return 0
  found=$("$3" -print-file-name="$2")
  [[ $found == /* ]] || die "$3 does not know where $2 is"
  install -m 755 "$found" "$1/usr/lib/$2"
  add_libraries_of "$1" "$found" "$3"
}

# Equal files give equal archives, and so equal digests.
reproducible_tar() {
  tar --create --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=go+rX,go-w --format=gnu --directory "$@"
}

# add_blob LAYOUT MEDIA_TYPE <CONTENT: stores a blob, and prints the fields of its descriptor.
add_blob() {
  local digest
  cat >"$1/blob"
  digest=$(sha256sum <"$1/blob" | cut -d' ' -f1)
  printf '"mediaType":"application/vnd.oci.image.%s","size":%d,"digest":"sha256:%s"' "$2" "$(stat -c %s "$1/blob")" "$digest"
  mv "$1/blob" "$1/blobs/sha256/$digest"
}

# write_image ROOTFS NAME ARCH SETTINGS ARCHIVE, where SETTINGS are JSON fields that say what to run, and as whom.
# The archive is an OCI layout, with the manifest.json that `docker load` wants as well.
write_image() {
  local rootfs=$1 name=$2 arch=$3 settings=$4 archive=$5 layout layer config manifest content
  layout=$(mktemp -d)
  mkdir -p "$layout/blobs/sha256" "$(dirname "$archive")"
  # An image for tests goes nowhere, and each node would spend seconds on unpacking it.
  if [[ ${NODEWISE_BUILD:-} == debug ]]; then
    layer=$(reproducible_tar "$rootfs" . | add_blob "$layout" layer.v1.tar)
    content=${layer##*:} && content=${content%\"}
  else
    layer=$(reproducible_tar "$rootfs" . | gzip --no-name | add_blob "$layout" layer.v1.tar+gzip)
    content=$(reproducible_tar "$rootfs" . | sha256sum | cut -d' ' -f1)
  fi
  config=$(add_blob "$layout" config.v1+json <<JSON
{"architecture":"$arch","os":"linux","config":{"Env":["PATH=/usr/local/bin:/usr/bin"],$settings},
 "rootfs":{"type":"layers","diff_ids":["sha256:$content"]}}
JSON
  )
  manifest=$(add_blob "$layout" manifest.v1+json <<JSON
{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":{$config},"layers":[{$layer}]}
JSON
  )
  cat >"$layout/index.json" <<JSON
{"schemaVersion":2,"manifests":[{$manifest,"platform":{"architecture":"$arch","os":"linux"},
 "annotations":{"io.containerd.image.name":"$name","org.opencontainers.image.ref.name":"$name"}}]}
JSON
  # A descriptor ends in its digest and a quotation mark.
  cat >"$layout/manifest.json" <<JSON
[{"RepoTags":["$name"],"Config":"blobs/sha256/${config##*:},"Layers":["blobs/sha256/${layer##*:}]}]
JSON
  echo '{"imageLayoutVersion":"1.0.0"}' >"$layout/oci-layout"
  reproducible_tar "$layout" blobs index.json manifest.json oci-layout >"$archive.$$"
  # Another run may be loading the old one.
  mv "$archive.$$" "$archive"
  rm -r "$layout"
}

readonly TOOLBOX_IMAGE=localhost/nodewise-toolbox:1

# write_toolbox ARCHIVE [PROGRAM...]: an image of busybox and these programs, for test workloads. It sleeps.
write_toolbox() {
  local rootfs program
  rootfs=$(mktemp -d)
  for program in busybox "${@:2}"; do
    add_program "$rootfs" "$(command -v "$program")"
  done
  for program in sh sleep true; do
    ln -s busybox "$rootfs/usr/bin/$program"
  done
  write_image "$rootfs" "$TOOLBOX_IMAGE" "$ARCH" '"User":"65532:65532","Cmd":["sleep","2147483647"]' "$1"
  rm -r "$rootfs"
}

# write_nfd_image ARCHIVE MASTER WORKER: an image of Node Feature Discovery's own programs, with its image's user.
write_nfd_image() {
  local work
  work=$(mktemp -d)
  ln -s "$(realpath "$2")" "$work/nfd-master"
  ln -s "$(realpath "$3")" "$work/nfd-worker"
  add_program "$work/rootfs" "$work/nfd-master"
  add_program "$work/rootfs" "$work/nfd-worker"
  write_image "$work/rootfs" localhost/upstream-nfd:1 "$ARCH" '"User":"65534:65534"' "$1"
  rm -r "$work"
}

# write_openyurt_image ARCHIVE NAME TAG PROGRAM: localhost/openyurt/NAME:TAG, with the program where OpenYurt's images
# have it, and what else of theirs is counted on.
write_openyurt_image() {
  local name=$2 work rootfs
  work=$(mktemp -d) && rootfs=$work/rootfs
  strip -o "$work/$name" "$4"
  add_program "$rootfs" "$work/$name"
  mkdir -p "$rootfs/usr/local/bin"
  mv "$rootfs/usr/bin/$name" "$rootfs/usr/local/bin/"
  add_program "$rootfs" "$(command -v busybox)"
  ln -s busybox "$rootfs/usr/bin/cp"
  ln -s busybox "$rootfs/usr/bin/sh"
  [[ $name != yurt-tunnel-server ]] || add_iptables "$rootfs"
  write_image "$rootfs" "localhost/openyurt/$name:$3" "$ARCH" "\"Entrypoint\":[\"/usr/local/bin/$name\"]" "$1"
  rm -r "$work"
}

# It is one program under many names, which loads each match and target from a library.
add_iptables() {
  local program extensions name
  has iptables || die "the tunnel server's image needs iptables"
  program=$(realpath "$(command -v iptables)")
  extensions=$(realpath --canonicalize-existing "$(cc -print-file-name=xtables)")
  add_program "$1" "$program"
  for name in iptables{,-save,-restore}; do
    ln -s "${program##*/}" "$1/usr/bin/$name"
  done
  mkdir -p "$1$extensions"
  cp --archive "$extensions/." "$1$extensions"
}
