//! Compiles the eBPF program.

use std::env;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=bpf");
    println!("cargo::rerun-if-env-changed=CLANG");
    if let Err(problem) = compile() {
        for line in problem.lines() {
            println!("cargo::error={line}");
        }
    }
}

fn compile() -> Result<(), String> {
    let clang = env::var("CLANG").unwrap_or_else(|_| "clang".to_owned());
    let object = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo set no OUT_DIR")?).join("sampler.o");
    let target = if env::var("CARGO_CFG_TARGET_ENDIAN").as_deref() == Ok("big") { "bpfeb" } else { "bpfel" };
    // `-g` yields the type information that relocation needs; the compilation directory would only leak a path.
    let flags = ["-target", target, "-O2", "-g", "-fdebug-compilation-dir=.", "-Wall", "-Wextra"];
    match Command::new(&clang).args(flags).args(["-c", "bpf/sampler.c", "-o"]).arg(object).output() {
        Ok(output) if output.status.success() => {
            String::from_utf8_lossy(&output.stderr).lines().for_each(|line| println!("cargo::warning={line}"));
            Ok(())
        }
        Ok(output) => Err(format!(
            "{clang} cannot build the eBPF sampler, which takes clang 12 or newer:\n{}",
            String::from_utf8_lossy(&output.stderr)
        )),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(format!(
            "{clang} was not found, and the eBPF sampler needs it: install clang (apt install clang) or set CLANG"
        )),
        Err(error) => Err(format!("cannot run {clang}: {error}")),
    }
}
