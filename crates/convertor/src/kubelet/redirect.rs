//! The two files that send the kubelet through the hub.

use std::net::SocketAddr;

use serde_json::json;

use super::kubeconfig;
use crate::host::Process;
use crate::paths::{HUB, KUBECONFIG};
use crate::pflag::CommandLine;

/// With a bootstrap kubeconfig, the kubelet would replace ours, which has no certificate.
fn flags() -> [String; 2] {
    [format!("--kubeconfig={KUBECONFIG}"), "--bootstrap-kubeconfig=".into()]
}

pub fn drop_in(command: &str) -> String {
    let flags = flags().join(" ");
    format!(
        "# Written by nodewise-convertor. Without this file the kubelet is as it was before.\n\
         [Unit]\nWants={HUB}\nAfter={HUB}\n\n[Service]\nExecStart=\nExecStart={command} {flags}\n"
    )
}

pub fn kubeconfig(proxy: SocketAddr) -> String {
    kubeconfig::document(&json!({"server": format!("http://{proxy}")}), &json!({}))
}

pub fn applies_to(process: &Process) -> bool {
    CommandLine(&process.arguments).value("kubeconfig") == Some(KUBECONFIG)
}

/// A kubelet's arguments without ours.
pub fn own_arguments(process: &Process) -> &[String] {
    process.arguments.strip_suffix(&flags()).unwrap_or(&process.arguments)
}
