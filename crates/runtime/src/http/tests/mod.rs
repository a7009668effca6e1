//! The server as its clients see it, over loopback.

mod flooding;
mod harness;
mod passwords;
mod reload;
mod scrapes;
mod tls;
mod tokens;
mod web_errors;
