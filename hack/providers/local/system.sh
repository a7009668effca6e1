# shellcheck shell=bash
# What a distribution would give a node of the local provider: /etc, systemd's targets and a journal.

readonly NODE_PATH=/opt/bin:/usr/local/bin:/usr/sbin:/usr/bin
# node-init mounts these over this machine's /usr/lib/systemd/system and /usr/local.
readonly VENDOR_UNITS=.usr/units USR_LOCAL=.usr/local

write_system_files() {
  local root=$1 directory
  mkdir -p "$root"/{boot,dev,etc/systemd/system/multi-user.target.wants,opt,proc,run,sys,tmp,usr,var/log} \
    "$root/$VENDOR_UNITS" "$root/$USR_LOCAL/bin"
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
  write_targets "$root/$VENDOR_UNITS"
  write_journal_files "$root"
}

# The node has none of this machine's units, and these are the targets that a unit takes for granted.
write_targets() {
  local target
  for target in local-fs network network-pre nss-lookup paths remote-fs shutdown sockets time-set time-sync timers; do
    echo '[Unit]' >"$1/$target.target"
  done
  printf '[Unit]\nWants=%s\nAfter=%s\n' 'local-fs.target systemd-journald.service'{,} >"$1/sysinit.target"
  printf '[Unit]\nWants=timers.target %s\nAfter=%s\n' 'sysinit.target paths.target sockets.target'{,} >"$1/basic.target"
  printf '[Unit]\nWants=%s\nAfter=%s\n' network.target{,} >"$1/network-online.target"
  printf '[Unit]\nWants=%s\nAfter=%s\n' 'basic.target network.target'{,} >"$1/multi-user.target"
  ln -s multi-user.target "$1/default.target"
}

write_journal_files() {
  # The kernel's log and its auditing are the whole machine's. An empty Audit leaves that as it is.
  printf '[Journal]\nAudit=\nReadKMsg=no\nStorage=persistent\nSystemMaxUse=64M\n' >"$1/etc/systemd/journald.conf"
  cat >"$1/$VENDOR_UNITS/systemd-journald.service" <<UNIT
[Unit]
DefaultDependencies=no

[Service]
Type=notify
ExecStart=/usr/lib/systemd/systemd-journald
ExecStartPost=-/usr/bin/journalctl --flush
StandardOutput=null
Restart=always
UNIT
}

# write_service ROOT DIRECTORY PROGRAM [ARGUMENT...]: writes a unit into the directory, and enables it.
write_service() {
  local seen=/$2
  [[ $2 != "$VENDOR_UNITS" ]] || seen=/usr/lib/systemd/system
  cat >"$1/$2/$3.service" <<UNIT
[Unit]
StartLimitIntervalSec=0

[Service]
ExecStart=/opt/bin/${*:3}
Environment=PATH=$NODE_PATH GOMAXPROCS=1
StandardOutput=append:/var/log/$3.log
Restart=always
RestartSec=1
Delegate=yes
KillMode=process

[Install]
WantedBy=multi-user.target
UNIT
  ln -s "$seen/$3.service" "$1/etc/systemd/system/multi-user.target.wants/"
}
