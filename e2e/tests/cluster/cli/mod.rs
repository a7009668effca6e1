//! `kubectl nodewise`, on real nodes.

pub mod top;
