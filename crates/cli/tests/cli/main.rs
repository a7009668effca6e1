//! The commands that need no cluster.

#![cfg(test)]

mod completion;
mod dryrun;
mod features;
mod program;
mod validate;
