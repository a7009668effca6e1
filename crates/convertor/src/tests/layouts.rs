//! Nodes before their conversion.

use super::fake::Fake;

pub const UNIT: &str = "/etc/systemd/system/kubelet.service";
pub const KUBECONFIG: &str = "/srv/node.conf";
pub const KUBEADM_FLAGS: &str = "/var/lib/kubelet/kubeadm-flags.env";
/// Its credentials are `cert` and `key`, and its CA is `ca`.
pub const ACCESS: &str = "current-context: b
contexts: [{name: a, context: {cluster: a}}, {name: b, context: {cluster: b, user: b}}]
clusters:
- {name: a, cluster: {server: 'https://192.0.2.9'}}
- {name: b, cluster: {server: 'https://192.0.2.1:6443', certificate-authority: ca.crt}}
users: [{name: b, user: {client-certificate-data: Y2VydA==, client-key-data: a2V5}}]
";

fn node(files: &[(&str, &str)]) -> Fake {
    let node = Fake::empty();
    let common = [
        ("/bin/rm", ""),
        ("/bin/systemctl", ""),
        ("/bin/kubelet", "\x7fELF"),
        ("/proc/sys/kernel/hostname", "Node\n"),
        ("/bin/journalctl", ""),
        ("/var/lib/other", ""),
        (KUBECONFIG, ACCESS),
        ("/srv/ca.crt", "ca"),
    ];
    common.iter().chain(files).for_each(|(path, text)| node.put(path, text));
    node.boot();
    node
}

/// Its `/usr/local/bin` is not writable.
pub fn plain() -> Fake {
    node(&[(UNIT, "[Service]\nExecStart=-/bin/kubelet \\\n  --kubeconfig 'srv/node.conf' \\\n  --v 2\n")])
}

pub fn kubeadm() -> Fake {
    let drop_in = format!(
        "[Service]\nEnvironment=\"ARGS=--bootstrap-kubeconfig=/b --kubeconfig=/absent\" CONFIG=--config=/srv/config.yaml\n\
         EnvironmentFile=-{KUBEADM_FLAGS}\nEnvironmentFile=-/etc/default/kubelet\nEnvironmentFile=-/absent\n\
         ExecStart=\nExecStart=/bin/kubelet $ARGS $CONFIG $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS\n"
    );
    node(&[
        ("/usr/lib/systemd/system/kubelet.service", "[Service]\nExecStart=/bin/kubelet\n"),
        ("/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf", &drop_in),
        ("/usr/local/bin/other", ""),
        (KUBEADM_FLAGS, "KUBELET_KUBEADM_ARGS=\"\"\n"),
        ("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--kubeconfig=/srv/node.conf --config-dir /srv/more\n"),
        ("/srv/config.yaml", "healthzPort: 1\nrotateCertificates: true\nstaticPodPath: manifests\n"),
        ("/srv/more/a.conf", "healthzPort: 2\n"),
        ("/srv/more/b/c.conf", "healthzPort: 10248\n"),
        ("/srv/more/d.ignored", "healthzPort: 3\n"),
        ("/var/lib/kubelet/pki/kubelet-client-current.pem", "rotated"),
    ])
}
