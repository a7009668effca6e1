//! Every request that the master makes, apart from its watches and its Lease.

mod collect;
mod node;
mod prune;
mod status;

use kube::api::{PatchParams, PostParams};

pub use self::collect::collect;
pub use self::node::{Outcome, update};
pub use self::prune::prune;
pub use self::status::{Answer, Reporter};

const MANAGER: &str = "nodewise-master";

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.to_owned()), ..PatchParams::default() }
}

fn post_params() -> PostParams {
    PostParams { field_manager: Some(MANAGER.to_owned()), ..PostParams::default() }
}
