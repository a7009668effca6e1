//! The ledger: meter readings and CPU time go in, energy for each workload comes out.
//!
//! It does no I/O and has no clock. Energy is counted in whole microjoules, so that the books balance exactly:
//! in every zone, total = idle + the workloads' shares + unattributed.

mod book;
mod input;
mod ledger;

pub use book::{Account, Book, Energy, Retention, State};
pub use input::{CgroupId, Charge, Command, Load, ProcessId, Reading, Usage, Window};
pub use ledger::{Ledger, NodeZone};
