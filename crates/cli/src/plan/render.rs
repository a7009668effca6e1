//! A plan for people. What is grave is said in words, and colour only adds to that.

use console::Style;

use super::edits::Action;
use super::report::{Failure, Group, Refusal, Report};
use crate::master::{counted, kind_word, rule_title};
use crate::output::{Table, printable};

const NAMES_SHOWN: usize = 3;

impl Report {
    pub fn render(&self, wide: bool) -> String {
        let alarm = Style::new().red().bold();
        let mut parts = Vec::new();
        for (action, heading, style) in [
            (Action::Remove, "REMOVALS: these would be taken from the nodes", Style::new().red()),
            (Action::Change, "Changes:", Style::new().yellow()),
            (Action::Add, "Additions:", Style::new().green()),
        ] {
            let mut groups = self.changes.iter().filter(|group| group.edit.action == action).peekable();
            if groups.peek().is_some() {
                let mut table = Table::of(&["", "KIND", "KEY", "VALUE", "NODES"]);
                groups.for_each(|group| table.add_styled(row(group, wide), style.clone()));
                parts.push(format!("{}\n{}", style.bold().apply_to(heading), table.render()));
            }
        }
        let evictions = self.changes.iter().filter(|group| group.edit.evicts()).map(|group| {
            let (key, nodes) = (&group.edit.key, counted(group.nodes.len(), "node"));
            format!("EVICTION: {key} would evict every pod on {nodes} that does not tolerate it.")
        });
        parts.push(lines(evictions, &alarm));
        parts.push(lines(self.failures.iter().map(failure), &alarm));
        parts.push(lines(self.refusals.iter().map(refusal), &Style::new().yellow()));
        parts.push(lines(self.notes.iter().cloned().chain([self.summary()]), &Style::new()));
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    fn summary(&self) -> String {
        let count = |action| self.changes.iter().filter(|group| group.edit.action == action).count();
        let (nodes, from) = (counted(self.node_count, "node"), &self.settings_from);
        if self.changes.is_empty() {
            return format!("No change on {nodes}, by the settings of {from}.");
        }
        let [removals, changes, additions] = [Action::Remove, Action::Change, Action::Add].map(count);
        let affected = self.changed_node_count;
        format!(
            "Plan: {removals} to remove, {changes} to change and {additions} to add on {affected} of {nodes}, by the settings of {from}."
        )
    }
}

fn lines(texts: impl Iterator<Item = String>, style: &Style) -> String {
    texts.map(|text| style.apply_to(printable(&text)).to_string() + "\n").collect()
}

fn row(Group { edit, held_by_brake, nodes }: &Group, wide: bool) -> [String; 5] {
    let sign = match edit.action {
        Action::Remove => "-",
        Action::Change => "~",
        Action::Add => "+",
    };
    let values = edit.from.iter().chain(&edit.to).map(|value| if value.is_empty() { "\"\"" } else { value });
    let mut names: Vec<_> =
        nodes.iter().map(String::as_str).take(if wide { usize::MAX } else { NAMES_SHOWN }).collect();
    names.extend((names.len() < nodes.len()).then_some("..."));
    let held = if *held_by_brake { " HELD BY THE BRAKE" } else { "" };
    let nodes = format!("{} ({}){held}", nodes.len(), names.join(", "));
    [sign.to_owned(), kind_word(edit.kind).to_owned(), edit.key.clone(), values.collect::<Vec<_>>().join(" -> "), nodes]
}

fn failure(Failure { object, rule, message, node_count }: &Failure) -> String {
    let rule = rule_title(object, rule);
    match node_count {
        0 => format!("FAULTY: {rule} would fail on any node that reaches this: {message}"),
        _ => format!("FAILS: {rule}, on {}, where what it gave before stays: {message}", counted(*node_count, "node")),
    }
}

fn refusal(Refusal { origin, kind, key, reason, node_count }: &Refusal) -> String {
    format!("Refused on {}: the {kind} {key} of {origin}: {reason}", counted(*node_count, "node"))
}
