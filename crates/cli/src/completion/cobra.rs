//! Completion as kubectl takes it from a plugin: a candidate on each line, and then a directive.

use std::ffi::{OsStr, OsString};
use std::fmt::Write;

use clap::{Command, ValueHint};
use clap_complete::engine::{ArgValueCompleter, CompletionCandidate, complete};

use super::names;
use crate::output::printable;

const FILES: &str = ":0\n";
const NO_FILES: &str = ":4\n";
/// The id of the candidate that stands for any file.
const ANY_FILE: &str = "any file";

/// The first word is the program, and the last is the one to complete.
pub fn answer(command: Command, mut words: Vec<OsString>) -> String {
    words.resize(words.len().max(2), OsString::new());
    let typed = words.last().map(|word| word.to_string_lossy().into_owned()).unwrap_or_default();
    let (mut command, last) = (leave_files_to_the_shell(names::offer(command, &words)), words.len() - 1);
    let candidates = complete(&mut command, words, last, None).unwrap_or_default();
    if candidates.iter().any(|candidate| candidate.get_id().is_some_and(|id| id == ANY_FILE)) {
        return FILES.to_owned();
    }
    // After `--flag=`, cobra wants the value alone.
    let flag = typed.split_inclusive('=').next().filter(|flag| flag.starts_with('-') && flag.ends_with('='));
    let mut text = String::new();
    for candidate in candidates {
        let value = candidate.get_value().to_string_lossy();
        // As in kubectl, flags are offered only after a dash.
        if typed.starts_with('-') || !value.starts_with('-') {
            let help = candidate.get_help().map(ToString::to_string).unwrap_or_default();
            let help = help.lines().next().map(|line| format!("\t{line}")).unwrap_or_default();
            writeln!(text, "{}{help}", printable(flag.and_then(|flag| value.strip_prefix(flag)).unwrap_or(&value)))
                .ok();
        }
    }
    text + NO_FILES
}

/// The shell knows `~`, quoting, and that no space follows a directory.
fn leave_files_to_the_shell(command: Command) -> Command {
    let any_file = |typed: &OsStr| vec![CompletionCandidate::new(typed).id(Some(ANY_FILE.to_owned()))];
    let command = command.mut_args(|arg| match arg.get_value_hint() {
        ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath => arg.add(ArgValueCompleter::new(any_file)),
        _ => arg,
    });
    command.mut_subcommands(leave_files_to_the_shell)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn values(line: &str) -> Vec<String> {
        let words = ["hook"].into_iter().chain(line.split(' ')).map(OsString::from).collect();
        let text = answer(crate::Args::command(), words);
        text.lines().map(|line| line.split('\t').next().unwrap().to_owned()).collect()
    }

    #[test]
    fn commands_flags_and_values_are_offered_and_files_are_left_to_the_shell() {
        for (line, wanted) in [
            ("doc", &["doctor", ":4"][..]),
            ("doctor --ou", &["--output", ":4"]),
            ("doctor -o j", &["json", ":4"]),
            ("doctor --output=y", &["yaml", ":4"]),
            ("completion ", &["bash", "zsh", "fish", ":4"]),
            ("validate -f ru", &[":0"]),
            ("doctor --kubeconfig=", &[":0"]),
            ("nonsense --x", &[":4"]),
            ("--kubeconfig /nonexistent top node ", &[":4"]),
        ] {
            assert_eq!(values(line), wanted, "{line}");
        }
    }

    #[test]
    fn contexts_come_from_the_kubeconfig_that_was_typed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "contexts: [{name: shop}, {name: lab}]").unwrap();
        for flag in ["--kubeconfig ", "--kubeconfig="] {
            assert_eq!(values(&format!("{flag}{} doctor --context s", file.path().display())), ["shop", ":4"]);
        }
    }
}
