//! `kubectl nodewise`, on real nodes.

mod doctor;
mod features;
pub mod top;
