//! What every Nodewise daemon shares: flags, logs, signals, HTTP and the API client.

pub mod cluster;
pub mod daemon;
pub mod flags;
pub mod http;
pub mod log;
pub mod metrics;
pub mod watch;

/// The version of every Nodewise binary.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// This machine's name, in lower case as the kubelet registers it.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().to_lowercase()
}
