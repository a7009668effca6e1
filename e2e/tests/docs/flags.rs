//! `docs/reference/flags.md`, from each program's `--help`.

use crate::support::{check_generated, code_spans, program, read};

const INTRODUCTION: &str = "# Flags

The `--help` of every program. The master and the worker also take Go's spelling with one dash, as in `-prune`.
";
const PLUGIN: &str = "kubectl-nodewise";
const OTHERS: [&str; 6] = ["exporter", "worker", "master", "operator", "convertor", "bundle"];

fn help(command: &[&str]) -> String {
    let output = program(command[0]).args(&command[1..]).arg("--help").output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

fn subcommands(help: &str) -> impl Iterator<Item = &str> {
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
}

fn sections(command: &[&str]) -> String {
    let (help, level) = (help(command), "#".repeat(command.len() + 1));
    let below: String = subcommands(&help).map(|name| sections(&[command, &[name]].concat())).collect();
    format!("\n{level} {}\n\n```text\n{help}```\n{below}", command.join(" ").replace("kubectl-", "kubectl "))
}

#[test]
fn the_reference_has_every_flag() {
    let others = OTHERS.map(|name| sections(&[&format!("nodewise-{name}")])).concat();
    check_generated("docs/reference/flags.md", &format!("{INTRODUCTION}{}{others}", sections(&[PLUGIN])));
}

#[test]
fn the_plugins_page_has_every_command_and_only_real_flags() {
    let (page, overview) = (read("docs/cli.md"), help(&[PLUGIN]));
    for name in subcommands(&overview) {
        assert!(page.contains(&format!("\n## {name}\n")), "docs/cli.md has no section on {name}");
    }
    let all = sections(&[PLUGIN]);
    let words = |text| str::split(text, |letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    // A span that begins with a flag speaks of ours. Other programs' flags come after the program's name.
    let ours = code_spans(&page).into_iter().filter(|span| span.starts_with('-'));
    for flag in ours.flat_map(words).filter(|word| word.starts_with("--")) {
        assert!(words(&all).any(|word| word == flag), "docs/cli.md has {flag}, and the plugin does not");
    }
}
