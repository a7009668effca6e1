//! JSON, as Go's `encoding/json` reads and writes it.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::{Call, Function, fixed};
use crate::budget::{Budget, EMPTY_DICT, Text, VISIT, collect};
use crate::error::{Fault, Outcome, fault};
use crate::value::{Dict, List, ListType};
use crate::{Value, format};

pub(super) const FUNCTIONS: &[Function] = &[
    fixed(&["toJson"], 1, |call| Ok(write(call, Style::Compact)?.unwrap_or_else(|| "".into()))),
    fixed(&["toPrettyJson"], 1, |call| Ok(write(call, Style::Pretty)?.unwrap_or_else(|| "".into()))),
    fixed(&["mustToJson"], 1, |call| write(call, Style::Compact)?.ok_or_else(not_representable)),
    fixed(&["mustToPrettyJson"], 1, |call| write(call, Style::Pretty)?.ok_or_else(not_representable)),
    fixed(&["toRawJson", "mustToRawJson"], 1, |call| write(call, Style::Raw)?.ok_or_else(not_representable)),
    fixed(&["fromJson"], 1, |call| {
        serde_json::from_str(call.str(0)?).map_or(Ok(Value::Nil), |json| read(call.budget, json, 0))
    }),
    fixed(&["mustFromJson"], 1, |call| read(call.budget, serde_json::from_str(call.str(0)?)?, 0)),
];

fn not_representable() -> Fault {
    fault!("JSON has no complex or infinite numbers and no NaN")
}

/// Reads one level at a time, so that the budget sees each, and numbers are rounded exactly.
fn read(budget: &Budget, json: &RawValue, depth: usize) -> Outcome<Value> {
    let text = json.get();
    budget.descend(depth)?;
    budget.work(VISIT * (4 + text.len()))?;
    Ok(match text.as_bytes().first() {
        Some(b'n') => Value::Nil,
        Some(b't' | b'f') => Value::Bool(text == "true"),
        Some(b'"') => serde_json::from_str::<String>(text)?.into(),
        Some(b'[') => {
            let items = collect(serde_json::from_str::<Vec<&RawValue>>(text)?)?.into_iter();
            List::value(ListType::Any, items.map(|item| read(budget, item, depth + 1)).collect::<Outcome<_>>()?)
        }
        Some(b'{') => {
            budget.allocate(EMPTY_DICT)?;
            let members = serde_json::from_str::<BTreeMap<String, &RawValue>>(text)?.into_iter();
            let entries = members.map(|(key, value)| Ok((key.into(), read(budget, value, depth + 1)?)));
            Dict::value(entries.collect::<Outcome<_>>()?)
        }
        _ => Value::Float(crate::number::parse_float(text).ok_or_else(|| fault!("{text} is out of range"))?),
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Compact,
    Pretty,
    /// Compact, and without escapes for HTML.
    Raw,
}

/// Gives nothing for a value that JSON cannot hold.
fn write(call: &Call, style: Style) -> Outcome<Option<Value>> {
    let mut writer = Writer { out: Text::default(), budget: call.budget, style, representable: true };
    writer.value(call.any(0), 0)?;
    if !writer.representable {
        call.budget.adopt(&writer.out.into())?;
        return Ok(None);
    }
    Ok(Some(writer.out.into()))
}

struct Writer<'a> {
    out: Text,
    budget: &'a Budget,
    style: Style,
    representable: bool,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Outcome<()> {
        self.budget.descend(depth)?;
        match value {
            _ if value.is_nil() => self.out.push("null"),
            Value::String(text) => self.string(text),
            Value::Version(version) | Value::PlainVersion(version) => self.string(&version.to_string()),
            Value::Float(number) if number.is_finite() => self.float(*number),
            Value::Float(_) | Value::Complex(..) => {
                self.representable = false;
                Ok(())
            }
            Value::List(list) => self.members(["[", "]"], list.items.iter().map(|item| (None, item)), depth),
            Value::Map(_) | Value::Dict(_) => {
                let entries = self.budget.entries(value)?;
                self.members(["{", "}"], entries.iter().map(|(key, value)| (Some(&**key), value)), depth)
            }
            _ => format::write(&mut self.out, self.budget, value),
        }
    }

    fn members<'v>(
        &mut self,
        [opening, closing]: [&str; 2],
        members: impl Iterator<Item = (Option<&'v str>, &'v Value)>,
        depth: usize,
    ) -> Outcome<()> {
        self.out.push(opening)?;
        let mut separator = "";
        for (key, value) in members {
            self.out.push(separator)?;
            separator = ",";
            self.new_line(depth + 1)?;
            if let Some(key) = key {
                self.string(key)?;
                self.out.push(if self.style == Style::Pretty { ": " } else { ":" })?;
            }
            self.value(value, depth + 1)?;
        }
        if !separator.is_empty() {
            self.new_line(depth)?;
        }
        self.out.push(closing)
    }

    fn new_line(&mut self, depth: usize) -> Outcome<()> {
        if self.style != Style::Pretty {
            return Ok(());
        }
        self.out.push("\n")?;
        self.out.repeat("  ", depth)
    }

    fn float(&mut self, number: f64) -> Outcome<()> {
        self.budget.work(10 * VISIT)?;
        self.out.push(&match number.abs() {
            1e21.. => format!("{number:e}").replace('e', "e+"),
            0.0 | 1e-6.. => number.to_string(),
            _ => format!("{number:e}"),
        })
    }

    fn string(&mut self, text: &str) -> Outcome<()> {
        self.budget.work(5 * VISIT + 16 * text.len())?;
        let mut quoted = serde_json::to_string(text)?;
        let for_html = if self.style == Style::Raw { "" } else { "<>&" };
        for c in "\u{2028}\u{2029}".chars().chain(for_html.chars()) {
            if quoted.contains(c) {
                quoted = quoted.replace(c, &format!("\\u{:04x}", u32::from(c)));
            }
        }
        self.out.push(&quoted)
    }
}
