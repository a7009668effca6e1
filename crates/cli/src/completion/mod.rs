//! `completion`, and the answers to a shell or to kubectl when someone presses Tab.

mod cobra;
mod names;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap_complete::CompleteEnv;
use clap_complete::env::{Bash, EnvCompleter, Fish, Zsh};

use crate::cluster::Connection;
use crate::output;

const PROGRAM: &str = "kubectl-nodewise";
/// What kubectl runs to complete a plugin's arguments.
const KUBECTL_HOOK: &str = "kubectl_complete-nodewise";
/// Set by the scripts, to the shell's name.
const VARIABLE: &str = "NODEWISE_COMPLETE";

/// Print the script with which a shell completes kubectl-nodewise
#[derive(Debug, clap::Args)]
#[command(after_help = r#"For `kubectl nodewise`, kubectl's own completion needs only a link on the PATH:
  ln -s kubectl-nodewise "$(dirname "$(command -v kubectl-nodewise)")/kubectl_complete-nodewise"

Examples:
  source <(kubectl nodewise completion bash)
  source <(kubectl nodewise completion zsh)
  kubectl nodewise completion fish | source"#)]
pub struct Args {
    /// The shell
    shell: Shell,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

#[expect(clippy::unused_async, reason = "every command is called alike")]
pub async fn run(args: Args, _: &Connection) -> anyhow::Result<ExitCode> {
    let shell: &dyn EnvCompleter = match args.shell {
        Shell::Bash => &Bash,
        Shell::Zsh => &Zsh,
        Shell::Fish => &Fish,
    };
    let mut script = Vec::new();
    shell.write_registration(VARIABLE, PROGRAM, PROGRAM, PROGRAM, &mut script)?;
    output::print(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
}

/// Answers if the program was run for a completion, and tells whether it was. A failure must not disturb the prompt.
pub fn answer(command: fn() -> clap::Command) -> bool {
    let words: Vec<OsString> = std::env::args_os().collect();
    if words.first().and_then(|program| Path::new(program).file_stem()).is_some_and(|name| name == KUBECTL_HOOK) {
        output::print(&cobra::answer(command(), words)).ok();
        return true;
    }
    let shell = CompleteEnv::with_factory(|| names::offer(command(), &words)).var(VARIABLE).bin(PROGRAM);
    shell.try_complete(&words, std::env::current_dir().ok().as_deref()).unwrap_or(true)
}
