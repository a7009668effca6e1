//! Prints values as Go's `fmt` does.

mod float;
mod printf;
mod scalar;

use std::sync::Arc;

pub(crate) use float::shortest_digits;
pub(crate) use printf::printf;
pub(crate) use scalar::quote;

use crate::Value;
use crate::budget::{Budget, Text, VISIT};
use crate::error::{Fault, Outcome, fault};
use crate::value::List;

/// What stands between a `%` and its verb.
#[derive(Clone, Copy, Default)]
#[allow(clippy::struct_excessive_bools, reason = "these are printf's flags, and any of them go together")]
struct Spec {
    plus: bool,
    left: bool,
    alternate: bool,
    space: bool,
    zero: bool,
    /// `%#v`.
    go_syntax: bool,
    width: usize,
    precision: Option<usize>,
}

impl Spec {
    fn sign(self, negative: bool) -> &'static str {
        match (negative, self.plus, self.space) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    fn pads_with_zeros(self) -> bool {
        self.zero && !self.left
    }
}

/// Appends what `%v` prints.
pub(crate) fn write(out: &mut Text, budget: &Budget, value: &Value) -> Outcome<()> {
    match value {
        Value::String(text) => budget.work(text.len()).and_then(|()| out.push(text)),
        _ => Printer { out, budget, spec: Spec::default() }.argument(value, 'v'),
    }
}

/// What `%v` prints.
pub(crate) fn to_text(budget: &Budget, value: &Value) -> Outcome<Arc<str>> {
    if let Value::String(text) = value {
        return Ok(text.clone());
    }
    let mut out = Text::default();
    write(&mut out, budget, value)?;
    let text = out.finish();
    budget.allocate(text.len())?;
    Ok(text.into())
}

/// Go's `Sprint`, which puts a space between two values when neither is a string.
pub(crate) fn print(budget: &Budget, values: &[Value]) -> Outcome<Text> {
    let mut out = Text::default();
    let mut after_string = true;
    for value in values {
        let is_string = matches!(value, Value::String(_));
        if !is_string && !after_string {
            out.push(" ")?;
        }
        write(&mut out, budget, value)?;
        after_string = is_string;
    }
    Ok(out)
}

struct Printer<'a> {
    out: &'a mut Text,
    budget: &'a Budget,
    spec: Spec,
}

fn unsupported(verb: char, value: &Value) -> Fault {
    fault!("%{verb} with these flags is not supported for {}", value.type_name())
}

impl Printer<'_> {
    fn argument(&mut self, value: &Value, verb: char) -> Outcome<()> {
        match (verb, value) {
            ('T' | 'v', Value::Nil) => self.pad("<nil>"),
            ('T', _) => self.string(value.type_name(), 's').map(drop),
            ('p', Value::List(_) | Value::Map(_) | Value::Dict(_)) => Err(unsupported(verb, value)),
            (_, Value::Nil) => self.out.push(&format!("%!{verb}(<nil>)")),
            ('w', _) if !matches!(value, Value::Version(_) | Value::PlainVersion(_)) => self.wrong_verb(value, verb),
            _ => self.value(value, verb, 0),
        }
    }

    fn value(&mut self, value: &Value, verb: char, depth: usize) -> Outcome<()> {
        self.budget.descend(depth)?;
        let verb_fits = match value {
            Value::Nil => return self.out.push(if self.spec.go_syntax { "interface {}(nil)" } else { "<nil>" }),
            Value::List(_) | Value::Map(_) if self.spec.go_syntax && value.is_nil() => {
                return self.out.push(&format!("{}(nil)", value.type_name()));
            }
            Value::List(list) => return self.list(list, verb, depth),
            Value::Map(_) | Value::Dict(_) => return self.map(value, verb, depth),
            Value::Version(version) | Value::PlainVersion(version) => {
                // Go would go on to show the private fields.
                let printed = !self.spec.go_syntax && self.string(&version.to_string(), verb)?;
                return if printed { Ok(()) } else { Err(unsupported(verb, value)) };
            }
            Value::Float(_) | Value::Complex(..) if self.spec.alternate || "bxX".contains(verb) => {
                return Err(unsupported(verb, value));
            }
            Value::Float(number) => self.float(*number, verb)?,
            Value::Complex(real, imaginary) => self.complex(*real, *imaginary, verb)?,
            Value::Bool(truth) if verb == 't' || verb == 'v' => return self.pad(if *truth { "true" } else { "false" }),
            Value::Bool(_) => false,
            Value::String(text) => self.string(text, verb)?,
            Value::Int(number) | Value::Int64(number) => self.integer((*number).into(), verb)?,
            Value::Uint64(number) => self.unsigned(*number, verb)?,
            Value::Byte(number) => self.unsigned((*number).into(), verb)?,
        };
        if verb_fits { Ok(()) } else { self.wrong_verb(value, verb) }
    }

    fn wrong_verb(&mut self, value: &Value, verb: char) -> Outcome<()> {
        self.out.push(&format!("%!{verb}({}=", value.type_name()))?;
        self.value(value, 'v', 0)?;
        self.out.push(")")
    }

    /// Opens a list or a map, and returns what separates its members and what closes it.
    fn open(&mut self, type_name: &str, plain: &str) -> Outcome<(&'static str, &'static str)> {
        if self.spec.go_syntax {
            self.out.push(type_name)?;
            self.out.push("{").map(|()| (", ", "}"))
        } else {
            self.out.push(plain).map(|()| (" ", "]"))
        }
    }

    fn list(&mut self, list: &List, verb: char, depth: usize) -> Outcome<()> {
        let (separator, closing) = self.open(list.of.name(), "[")?;
        for (position, item) in list.items.iter().enumerate() {
            self.out.push(if position == 0 { "" } else { separator })?;
            self.value(item, verb, depth + 1)?;
        }
        self.out.push(closing)
    }

    fn map(&mut self, map: &Value, verb: char, depth: usize) -> Outcome<()> {
        let (separator, closing) = self.open(map.type_name(), "map[")?;
        for (position, (key, value)) in self.budget.entries(map)?.into_iter().enumerate() {
            self.out.push(if position == 0 { "" } else { separator })?;
            self.value(&Value::String(key), verb, depth + 1)?;
            self.out.push(":")?;
            self.value(&value, verb, depth + 1)?;
        }
        self.out.push(closing)
    }

    fn pad(&mut self, text: &str) -> Outcome<()> {
        self.pad_with(if self.spec.pads_with_zeros() { "0" } else { " " }, text)
    }

    fn pad_with(&mut self, filler: &str, text: &str) -> Outcome<()> {
        self.budget.work(2 * VISIT + text.len() + self.spec.width)?;
        if self.spec.width == 0 {
            return self.out.push(text);
        }
        let missing = self.spec.width.saturating_sub(text.chars().count());
        let (before, after) = if self.spec.left { (0, missing) } else { (missing, 0) };
        self.out.repeat(filler, before)?;
        self.out.push(text)?;
        self.out.repeat(filler, after)
    }
}
