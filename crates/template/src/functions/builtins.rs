//! The functions of Go's `text/template`, but for `slice`, which Sprig replaces.

use std::fmt::{self, Write};
use std::sync::Arc;

use super::{Call, Function, fixed, variadic};
use crate::budget::{Text, VISIT};
use crate::error::{Fault, Outcome, fault};
use crate::regex::Category;
use crate::{Value, format};

pub(super) const FUNCTIONS: &[Function] = &[
    variadic(&["and"], 1, last),
    variadic(&["or"], 1, last),
    fixed(&["not"], 1, |call| Ok(Value::Bool(!call.any(0).is_true()))),
    variadic(&["eq"], 2, equals_any),
    fixed(&["ne"], 2, |call| Ok(Value::Bool(!equal(call.any(0), call.any(1))?))),
    fixed(&["lt"], 2, |call| Ok(Value::Bool(less(call)?))),
    fixed(&["le"], 2, |call| Ok(Value::Bool(less(call)? || equal(call.any(0), call.any(1))?))),
    fixed(&["gt"], 2, |call| Ok(Value::Bool(!(less(call)? || equal(call.any(0), call.any(1))?)))),
    fixed(&["ge"], 2, |call| Ok(Value::Bool(!less(call)?))),
    fixed(&["len"], 1, length),
    variadic(&["index"], 1, index),
    variadic(&["call"], 1, |call| Err(call.mismatch(0, "a function"))),
    variadic(&["print"], 0, |call| Ok(format::print(call.budget, call.values)?.into())),
    variadic(&["printf"], 1, |call| Ok(format::printf(call.budget, call.str(0)?, call.rest(1))?.into())),
    variadic(&["println"], 0, print_line),
    variadic(&["html"], 0, |call| escape(call, for_html)),
    variadic(&["js"], 0, |call| escape(call, for_script)),
    variadic(&["urlquery"], 0, |call| escape(call, for_query)),
];

/// `and` and `or` are reached only when no argument decided them early.
fn last(call: &Call) -> Outcome<Value> {
    call.values.last().cloned().ok_or_else(|| call.mismatch(0, "given"))
}

fn incomparable(left: &Value, right: &Value) -> Fault {
    fault!("cannot compare {} with {}", left.type_name(), right.type_name())
}

#[allow(clippy::float_cmp, reason = "the template asks for it")]
fn equal(left: &Value, right: &Value) -> Outcome<bool> {
    if let (Some(left), Some(right)) = (left.integer(), right.integer()) {
        return Ok(left == right);
    }
    Ok(match (left, right) {
        (Value::String(left), Value::String(right)) => left == right,
        (Value::Bool(left), Value::Bool(right)) => left == right,
        (Value::Float(left), Value::Float(right)) => left == right,
        (Value::Complex(a, b), Value::Complex(c, d)) => a == c && b == d,
        (Value::Version(left), Value::Version(right)) => Arc::ptr_eq(left, right),
        (Value::PlainVersion(left), Value::PlainVersion(right)) => left == right,
        (Value::Nil, other) | (other, Value::Nil) => other.is_nil(),
        _ if left.kind_name() == right.kind_name() && (left.is_nil() || right.is_nil()) => {
            left.is_nil() && right.is_nil()
        }
        _ => return Err(incomparable(left, right)),
    })
}

fn equals_any(call: &Call) -> Outcome<Value> {
    for candidate in call.rest(1) {
        if equal(call.any(0), candidate)? {
            return Ok(Value::Bool(true));
        }
    }
    Ok(Value::Bool(false))
}

fn less(call: &Call) -> Outcome<bool> {
    match (call.any(0), call.any(1)) {
        (Value::String(left), Value::String(right)) => Ok(left < right),
        (Value::Float(left), Value::Float(right)) => Ok(left < right),
        (left, right) => {
            let integers = left.integer().zip(right.integer());
            integers.map(|(left, right)| left < right).ok_or_else(|| incomparable(left, right))
        }
    }
}

fn length(call: &Call) -> Outcome<Value> {
    call.any(0).length().map(Value::count).ok_or_else(|| call.mismatch(0, "a string, a list or a map"))
}

fn index(call: &Call) -> Outcome<Value> {
    if matches!(call.any(0), Value::Nil) {
        return Err(fault!("cannot index nil"));
    }
    call.rest(1).iter().try_fold(call.any(0).clone(), |owner, key| {
        let position = key.integer().map(|number| usize::try_from(number).unwrap_or(usize::MAX));
        let found = match (&owner, key, position) {
            (Value::Map(_) | Value::Dict(_), Value::String(key), _) => {
                Some(owner.get(key).unwrap_or_else(|| owner.zero_element()))
            }
            (Value::List(list), _, Some(position)) => list.items.get(position).cloned(),
            (Value::String(text), _, Some(position)) => text.as_bytes().get(position).copied().map(Value::Byte),
            _ => return Err(fault!("cannot index {} with {}", owner.type_name(), key.type_name())),
        };
        found.ok_or_else(|| fault!("{} is out of range", key.integer().unwrap_or(0)))
    })
}

fn print_line(call: &Call) -> Outcome<Value> {
    let mut out = Text::default();
    for (position, value) in call.values.iter().enumerate() {
        out.push(if position == 0 { "" } else { " " })?;
        format::write(&mut out, call.budget, value)?;
    }
    out.push("\n")?;
    Ok(out.into())
}

fn escape(call: &Call, write: fn(&mut String, char) -> fmt::Result) -> Outcome<Value> {
    let shown = |value: &Value| if matches!(value, Value::Nil) { "<no value>".into() } else { value.clone() };
    let text = format::print(call.budget, &call.values.iter().map(shown).collect::<Vec<_>>())?.finish();
    call.budget.work(VISIT * text.len())?;
    let mut escaped = String::new();
    text.chars().try_for_each(|c| write(&mut escaped, c))?;
    Ok(escaped.into())
}

fn for_html(out: &mut String, c: char) -> fmt::Result {
    match c {
        '\0' => out.write_char(char::REPLACEMENT_CHARACTER),
        '"' | '\'' => write!(out, "&#{};", u32::from(c)),
        '&' => out.write_str("&amp;"),
        '<' => out.write_str("&lt;"),
        '>' => out.write_str("&gt;"),
        _ => out.write_char(c),
    }
}

fn for_script(out: &mut String, c: char) -> fmt::Result {
    match c {
        '\\' | '\'' | '"' => write!(out, "\\{c}"),
        _ if c == '\x7f' || (Category::Printable.contains(c) && !"<>&=".contains(c)) => out.write_char(c),
        _ => write!(out, "\\u{:04X}", u32::from(c)),
    }
}

fn for_query(out: &mut String, c: char) -> fmt::Result {
    match c {
        ' ' => out.write_char('+'),
        _ if c.is_ascii_alphanumeric() || "-_.~".contains(c) => out.write_char(c),
        _ => c.encode_utf8(&mut [0; 4]).bytes().try_for_each(|byte| write!(out, "%{byte:02X}")),
    }
}
