//! Edge nodes with OpenYurt's own programs.
