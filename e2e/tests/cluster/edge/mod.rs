//! Nodes become OpenYurt's and are reverted, under real systemd and kubelets. Only `peer` has the real hub.

mod conversion;
mod drills;
mod failures;
mod host;
mod interruptions;
mod peer;
mod resource;
mod site;
mod trap;
