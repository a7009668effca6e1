//! The machine, behind a trait so that tests can stand in for systemd and the network.

mod command;
mod http;
mod live;
mod sockets;

use std::fs::File;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

pub use self::http::{Reply, Request, Tls};
pub use self::live::Live;
use crate::step::Step;

pub trait Host {
    /// The directory that stands for `/`.
    fn root(&self) -> &Path;
    /// Makes a file or a directory durable. Every change to the disk ends with this.
    fn sync(&self, file: &File) -> io::Result<()>;
    /// Runs one of the host's programs, with a deadline and without a shell, and returns what it printed.
    fn run(&self, program: &Path, arguments: &[&str]) -> Result<String>;
    /// Runs a program again and again in the background, in place of any earlier one.
    fn repeat(&self, chore: Option<Chore>);
    fn get(&self, request: &Request) -> Result<Reply>;
    fn process(&self, pid: u32) -> Option<Process>;
    /// The far ends of a process's TCP connections.
    fn peers(&self, pid: u32) -> Result<Vec<SocketAddr>>;
    fn listeners(&self) -> Result<Vec<SocketAddr>>;
    /// The addresses of a `host:port`, or none if that cannot be told.
    fn resolve(&self, authority: &str) -> Vec<SocketAddr>;
    /// A monotonic clock.
    fn now(&self) -> Duration;
    fn sleep(&self, time: Duration);
    fn passed(&self, step: Step);
    fn log(&self, message: &str);
}

pub struct Chore {
    pub program: PathBuf,
    pub arguments: &'static [&'static str],
    pub interval: Duration,
}

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    /// Without the program's name.
    pub arguments: Vec<String>,
    pub directory: PathBuf,
    /// The device and inode of the program that it runs.
    pub program: (u64, u64),
    /// How long it has run.
    pub age: Duration,
}

/// Unlike `eprintln!`, it does not panic when nobody listens.
pub fn log(message: &str) {
    writeln!(io::stderr(), "{message}").ok();
}
