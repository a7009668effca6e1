//! The binary. Having a test here also makes `cargo test` build it, which the manual's tests rely on.

#![cfg(test)]

use std::process::Command;

#[test]
fn it_tells_its_version() {
    let output = Command::new(env!("CARGO_BIN_EXE_nodewise-convertor")).arg("--version").output().unwrap();
    assert_eq!(
        str::from_utf8(&output.stdout).unwrap(),
        concat!("nodewise-convertor ", env!("CARGO_PKG_VERSION"), "\n")
    );
}
