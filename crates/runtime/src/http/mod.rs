//! The HTTP server: `/metrics`, `/healthz` and `/readyz`, behind TLS and passwords if a [`WebConfig`] says so.
//!
//! A client passes through `server`, which accepts it, `admission`, which makes room for it, `connection`, which gives
//! it deadlines, `bearer` and `web`, which may refuse it, and `routes`, which answers. `in_flight` cuts it off if it
//! keeps an old body for too long.

mod admission;
mod bearer;
mod body;
mod connection;
mod in_flight;
mod negotiate;
mod rate_limit;
mod routes;
mod server;
#[cfg(test)]
mod tests;
mod web;
mod write_deadline;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::bearer::Verdict;
pub use self::body::{BodyWriter, Representation};
pub use self::rate_limit::{RateLimit, RateLimitByAddress};
pub use self::routes::{Readiness, Routes};
pub use self::server::Server;
pub use self::web::WebConfig;

/// No holder leaves a value half changed, so a poisoned lock is still good.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
