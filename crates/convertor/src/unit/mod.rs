//! Service units as they are on the disk, which is what the next restart will run.

mod environment;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use self::environment::Variables;
pub use self::words::{can_hold, quote};
use crate::disk::Disk;
use crate::systemd::{Properties, Systemd};

/// The settings that make up a service's command.
#[derive(Debug, Default)]
pub struct Service {
    commands: Vec<String>,
    /// The drop-in that last touched `ExecStart`.
    pub commands_from: Option<PathBuf>,
    environment: Vec<String>,
    environment_files: Vec<String>,
}

impl Service {
    /// Reads a unit and its drop-ins, also those that systemd has yet to load, but for one.
    pub fn read(systemd: Systemd, loaded: &Properties, ignored: Option<&Path>) -> Result<Self> {
        let (disk, name, directories) = (Disk(systemd.0), loaded.get("Id"), systemd.unit_path()?);
        let mut fragments = directories.iter().map(|directory| Path::new(directory).join(name));
        let fragment = fragments.find(|path| disk.exists(path)).unwrap_or_else(|| loaded.get("FragmentPath").into());

        let mut drop_ins = BTreeMap::new();
        let found = directories.iter().flat_map(|directory| disk.list(format!("{directory}/{name}.d")));
        for path in found.chain(loaded.get("DropInPaths").split_whitespace().map(PathBuf::from)) {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let counts = path.extension().is_some_and(|extension| extension == "conf") && !name.starts_with('.');
            if counts && Some(&*path) != ignored && disk.real(&path).exists() {
                drop_ins.entry(name).or_insert(path);
            }
        }

        let mut service = Self::default();
        service.apply(&disk.read(fragment)?);
        for path in drop_ins.into_values() {
            if service.apply(&disk.read(&path)?) {
                service.commands_from = Some(path);
            }
        }
        Ok(service)
    }

    /// Returns whether the text touches `ExecStart`.
    fn apply(&mut self, text: &str) -> bool {
        let (mut in_service, mut touched) = (false, false);
        for line in logical_lines(text) {
            let line = line.trim();
            if line.starts_with('[') {
                in_service = line == "[Service]";
            }
            let Some((key, value)) = line.split_once('=').filter(|_| in_service) else { continue };
            touched |= key.trim_end() == "ExecStart";
            let list = match key.trim_end() {
                "ExecStart" => &mut self.commands,
                "Environment" => &mut self.environment,
                "EnvironmentFile" => &mut self.environment_files,
                _ => continue,
            };
            match value.trim_start() {
                "" => list.clear(),
                value => list.push(value.to_owned()),
            }
        }
        touched
    }

    /// The one `ExecStart`, on one line and not expanded.
    pub fn command(&self) -> Result<&str> {
        let [command] = &*self.commands else { bail!("the unit has {} ExecStart lines", self.commands.len()) };
        ensure!(!command.split_whitespace().any(|word| word == ";"), "ExecStart holds several commands");
        Ok(command)
    }

    pub fn program(&self, disk: Disk) -> Result<PathBuf> {
        let command = self.command()?;
        let first = words::split(command).unwrap_or_else(|| command.split_whitespace().map(str::to_owned).collect());
        let (_, program) = split_prefixes(first.first().context("ExecStart is empty")?);
        if program.starts_with('/') { Ok(program.into()) } else { disk.find_program(program) }
    }

    /// The arguments that a start would give the program, unless we cannot tell. Fails if it would not start.
    pub fn arguments(&self, systemd: Systemd) -> Result<Option<Vec<String>>> {
        let mut variables: Variables =
            environment::parse_file(&systemd.call(&["show-environment"])?).into_iter().collect();
        for line in &self.environment {
            let Some(assignments) = resolved_words(line) else { return Ok(None) };
            let pairs = assignments.iter().filter_map(|assignment| assignment.split_once('='));
            variables.extend(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        for file in &self.environment_files {
            if file.contains(['%', '*', '?', '[']) {
                return Ok(None);
            }
            match Disk(systemd.0).read(file.trim_start_matches('-')) {
                Ok(text) => variables.extend(environment::parse_file(&text)),
                Err(_) if file.starts_with('-') => {}
                Err(error) => return Err(error.context("the unit needs an EnvironmentFile")),
            }
        }
        Ok(expand_command(self.command()?, &variables))
    }
}

fn resolved_words(line: &str) -> Option<Vec<String>> {
    words::split(line)?.iter().map(|word| words::without_specifiers(word)).collect()
}

fn expand_command(command: &str, variables: &Variables) -> Option<Vec<String>> {
    let words = resolved_words(command)?;
    let (prefixes, _) = split_prefixes(words.first()?);
    // With `@`, the second word is the name that the program is given.
    let arguments = words.get(1 + usize::from(prefixes.contains('@'))..)?;
    if prefixes.contains(':') {
        return Some(arguments.to_vec());
    }
    Some(arguments.iter().map(|word| environment::expand(word, variables)).collect::<Option<Vec<_>>>()?.concat())
}

fn split_prefixes(word: &str) -> (&str, &str) {
    word.split_at(word.len() - word.trim_start_matches(['@', '-', ':', '+', '!']).len())
}

/// Without comments, and with continued lines joined.
fn logical_lines(text: &str) -> Vec<String> {
    let (mut lines, mut pending) = (Vec::new(), String::new());
    for line in text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        pending += line;
        if (line.len() - line.trim_end_matches('\\').len()) % 2 == 1 {
            pending.pop();
            pending.push(' ');
        } else {
            lines.push(std::mem::take(&mut pending));
        }
    }
    lines.push(pending);
    lines
}
