//! The pod that we run in, as the cluster sees it.
//!
//! Only the kubelet can tell the operator that we have started, and our work may silence the kubelet. A pod that still
//! read as pending would then be taken for one that never started, and deleted in the middle of its work.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::api::Api;
use crate::host::Host;
use crate::survey::is_object_name;
use crate::wait::{self, Halt};

/// A kubelet takes a second or two.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Pod {
    namespace: String,
    name: String,
}

impl FromStr for Pod {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let names = text.split_once('/').filter(|(namespace, name)| is_object_name(namespace) && is_object_name(name));
        let (namespace, name) = names.ok_or("it must be a pod's NAMESPACE/NAME")?;
        Ok(Self { namespace: namespace.into(), name: name.into() })
    }
}

impl Pod {
    /// It cannot fail, since a kubelet that is silent already may be just what the order is to mend.
    pub fn await_reported_running(&self, host: &dyn Host, api: &Api) {
        let path = format!("/api/v1/namespaces/{}/pods/{}", self.namespace, self.name);
        let is_running = || -> Result<()> {
            let reply = api.get(&path).map_err(|error| Halt::Passing(format!("{error:#}")))?;
            ensure!(reply.status == 200, "{}", reply.summary());
            let pod: Value = serde_json::from_str(&reply.body)?;
            let phase = pod["status"]["phase"].as_str().unwrap_or("without a phase");
            ensure!(phase == "Running", "it is {phase}");
            Ok(())
        };
        match wait::until(host, PATIENCE, is_running) {
            Ok(()) => host.log("the kubelet has reported this pod as running"),
            Err(error) => host.log(&format!("going on, though this pod is not known to be running: {error:#}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_two_names_make_a_pod() {
        assert!("nodewise/nodewise-convertor-a-1".parse::<Pod>().is_ok());
        for text in ["", "a", "a/", "/b", "a/b/exec", "a/..", "a/b?watch", "$(POD_NAMESPACE)/$(POD_NAME)"] {
            assert!(text.parse::<Pod>().is_err(), "{text}");
        }
    }
}
