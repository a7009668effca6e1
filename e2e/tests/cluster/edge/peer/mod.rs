//! Edge nodes with OpenYurt's own programs.

mod autonomy;
mod components;
