//! Beside Node Feature Discovery's own programs, which `NODEWISE_NFD_MASTER` and `NODEWISE_NFD_WORKER` name.

mod takeover;
mod upstream;
