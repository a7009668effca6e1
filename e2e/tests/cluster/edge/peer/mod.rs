//! Edge nodes with OpenYurt's own programs.

mod autonomy;
