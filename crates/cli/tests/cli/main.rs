//! The commands that need no cluster.

#![cfg(test)]

mod program;
mod validate;
