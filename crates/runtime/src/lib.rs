//! What every Nodewise daemon shares: flags, config files, logs, signals, HTTP and the API client.

mod allocator;
pub mod cluster;
pub mod config;
pub mod daemon;
pub mod flags;
pub mod http;
pub mod leader;
pub mod log;
pub mod metrics;
pub mod nfd;
pub mod watch;
pub mod workload;

/// The version of every Nodewise binary.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The name that was given, else this machine's, in lower case as the kubelet registers it.
pub fn node_name(given: Option<&str>) -> String {
    let host_name = || rustix::system::uname().nodename().to_string_lossy().to_lowercase();
    given.filter(|name| !name.is_empty()).map_or_else(host_name, str::to_owned)
}
