//! Sprig's functions that cut, join and pad strings. Positions and widths count bytes.

use std::sync::Arc;

use super::call::from_bytes;
use super::{Call, Function, fixed, variadic};
use crate::budget::{Budget, Text, VISIT, collect};
use crate::error::{Outcome, fault};
use crate::value::{List, ListType, Map, MapType};
use crate::{Value, format};

pub(super) const FUNCTIONS: &[Function] = &[
    fixed(&["hello"], 0, |_| Ok("Hello!".into())),
    fixed(&["trim"], 1, |call| Ok(call.str(0)?.trim().into())),
    fixed(&["trimAll", "trimall"], 2, trim_all),
    fixed(&["trimPrefix"], 2, |call| Ok(call.str(1)?.strip_prefix(call.str(0)?).unwrap_or(call.str(1)?).into())),
    fixed(&["trimSuffix"], 2, |call| Ok(call.str(1)?.strip_suffix(call.str(0)?).unwrap_or(call.str(1)?).into())),
    fixed(&["contains"], 2, |call| Ok(Value::Bool(call.str(1)?.contains(call.str(0)?)))),
    fixed(&["hasPrefix"], 2, |call| Ok(Value::Bool(call.str(1)?.starts_with(call.str(0)?)))),
    fixed(&["hasSuffix"], 2, |call| Ok(Value::Bool(call.str(1)?.ends_with(call.str(0)?)))),
    fixed(&["trunc"], 2, truncate),
    fixed(&["substr"], 3, substring),
    fixed(&["abbrev"], 2, |call| Ok(abbreviate(call.str(1)?, 0, call.int(0)?)?.into())),
    fixed(&["abbrevboth"], 3, |call| Ok(abbreviate(call.str(2)?, call.int(0)?, call.int(1)?)?.into())),
    fixed(&["repeat"], 2, repeat),
    fixed(&["indent"], 2, |call| indent(call, "")),
    fixed(&["nindent"], 2, |call| indent(call, "\n")),
    fixed(&["wrap"], 2, |call| wrap(call.costly_str(1)?, call.int(0)?, "\n", false)),
    fixed(&["wrapWith"], 3, |call| wrap(call.costly_str(2)?, call.int(0)?, call.str(1)?, true)),
    fixed(&["replace"], 3, |call| join(call.budget, call.str(2)?.split(call.str(0)?), call.str(1)?)),
    fixed(&["plural"], 3, |call| Ok([call.str(1)?, call.str(0)?][usize::from(call.int(2)? == 1)].into())),
    variadic(&["cat"], 0, |call| words(call, str::to_owned)),
    variadic(&["quote"], 0, |call| words(call, |text| format::quote(text, '"', false))),
    variadic(&["squote"], 0, |call| words(call, |text| format!("'{text}'"))),
    fixed(&["toString"], 1, |call| Ok(call.text(0)?.as_ref().into())),
    fixed(&["toStrings"], 1, |call| Ok(as_strings(call.any(0), texts(call.budget, call.any(0))?))),
    fixed(&["sortAlpha"], 1, sort),
    fixed(&["join"], 2, |call| join(call.budget, texts(call.budget, call.any(1))?, call.str(0)?)),
    fixed(&["splitList"], 2, |call| Ok(string_list(split(call.str(1)?, call.str(0)?, usize::MAX)?))),
    fixed(&["split"], 2, |call| numbered(call, &split(call.str(1)?, call.str(0)?, usize::MAX)?)),
    fixed(&["splitn"], 3, |call| numbered(call, &split(call.str(2)?, call.str(0)?, call.limit(1)?)?)),
];

pub(super) fn string_list(texts: impl IntoIterator<Item = impl Into<Arc<str>>>) -> Value {
    List::value(ListType::Strings, texts.into_iter().map(|text| Value::String(text.into())).collect())
}

fn cut(text: &str, start: usize, end: usize) -> Outcome<&str> {
    from_bytes(text.as_bytes().get(start..end).ok_or_else(|| fault!("{start} to {end} is out of range"))?)
}

fn trim_all(call: &Call) -> Outcome<Value> {
    let (unwanted, text) = (call.str(0)?, call.str(1)?);
    call.budget.work(text.len().saturating_mul(unwanted.len()))?;
    Ok(text.trim_matches(|c| unwanted.contains(c)).into())
}

fn truncate(call: &Call) -> Outcome<Value> {
    let (count, text) = (call.int(0)?, call.str(1)?);
    let kept = text.len().min(count.unsigned_abs().try_into()?);
    Ok(if count < 0 { cut(text, text.len() - kept, text.len()) } else { cut(text, 0, kept) }?.into())
}

fn substring(call: &Call) -> Outcome<Value> {
    let text = call.str(2)?;
    let (start, end) = match usize::try_from(call.int(0)?) {
        Ok(start) => (start, call.limit(1)?.min(text.len())),
        Err(_) => (0, call.size(1)?),
    };
    Ok(cut(text, start, end)?.into())
}

/// Keeps `width` bytes from about `offset`, dots for what is left out included.
fn abbreviate(text: &str, offset: i64, width: i64) -> Outcome<String> {
    let (offset, width) = (usize::try_from(offset).unwrap_or(0), usize::try_from(width).unwrap_or(0));
    if text.len() <= width || width < if offset > 0 { 7 } else { 4 } {
        return Ok(text.to_owned());
    }
    let last_start = text.len() - (width - 3);
    Ok(match offset.min(last_start) {
        ..=4 => format!("{}...", cut(text, 0, width - 3)?),
        start if start < last_start => format!("...{}...", cut(text, start, start + width - 6)?),
        start => format!("...{}", cut(text, start, text.len())?),
    })
}

fn repeat(call: &Call) -> Outcome<Value> {
    let mut out = Text::default();
    out.repeat(call.str(1)?, call.size(0)?)?;
    Ok(out.into())
}

fn indent(call: &Call, opening: &str) -> Outcome<Value> {
    let mut out = Text::default();
    for (position, line) in call.str(1)?.split('\n').enumerate() {
        call.budget.work(VISIT)?;
        out.push(if position == 0 { opening } else { "\n" })?;
        out.repeat(" ", call.size(0)?)?;
        out.push(line)?;
    }
    Ok(out.into())
}

fn wrap(mut rest: &str, width: i64, line_end: &str, breaks_words: bool) -> Outcome<Value> {
    let width = usize::try_from(width.max(1))?;
    let mut out = Text::default();
    while let Some(window) = rest.as_bytes().get(..=width) {
        if let Some(after) = rest.strip_prefix(' ') {
            rest = after;
            continue;
        }
        let (end, next) = match window.iter().rposition(|byte| *byte == b' ') {
            Some(space) => (space, space + 1),
            None if breaks_words => (width, width),
            None => match rest.find(' ') {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        out.push(cut(rest, 0, end)?)?;
        out.push(if line_end.is_empty() { "\n" } else { line_end })?;
        rest = rest.get(next..).unwrap_or_default();
    }
    out.push(rest)?;
    Ok(out.into())
}

pub(super) fn join(budget: &Budget, parts: impl IntoIterator<Item = impl AsRef<str>>, glue: &str) -> Outcome<Value> {
    let mut out = Text::default();
    for (position, part) in parts.into_iter().enumerate() {
        budget.work(VISIT)?;
        out.push(if position == 0 { "" } else { glue })?;
        out.push(part.as_ref())?;
    }
    Ok(out.into())
}

/// Joins the arguments that are not nil with spaces.
fn words(call: &Call, dress: fn(&str) -> String) -> Outcome<Value> {
    let mut dressed = Vec::new();
    for text in printed(call.budget, call.values)? {
        let word = dress(&text);
        call.budget.work(VISIT * (1 + word.len()))?;
        dressed.push(word);
    }
    join(call.budget, dressed, " ")
}

fn printed(budget: &Budget, values: &[Value]) -> Outcome<Vec<Arc<str>>> {
    budget.work(VISIT * values.len())?;
    values.iter().filter(|value| !matches!(value, Value::Nil)).map(|value| format::to_text(budget, value)).collect()
}

/// The items of a list as they print, without the nil ones. Any other value counts as a list of one.
fn texts(budget: &Budget, value: &Value) -> Outcome<Vec<Arc<str>>> {
    printed(budget, if let Value::List(list) = value { &list.items } else { std::slice::from_ref(value) })
}

/// A nil list of strings stays nil.
fn as_strings(source: &Value, texts: Vec<Arc<str>>) -> Value {
    match source {
        Value::List(list) if list.is_nil && list.of == ListType::Strings => source.clone(),
        _ => string_list(texts),
    }
}

fn sort(call: &Call) -> Outcome<Value> {
    let Value::List(_) = call.any(0) else { return Ok(string_list([call.text(0)?])) };
    let mut texts = texts(call.budget, call.any(0))?;
    let one_pass: usize = texts.iter().map(|text| VISIT / 2 + text.len() / 4).sum();
    call.budget.work(one_pass.saturating_mul(texts.len().max(1).ilog2() as usize))?;
    texts.sort_unstable();
    Ok(as_strings(call.any(0), texts))
}

/// At most `most` parts. An empty separator cuts between characters.
fn split<'a>(text: &'a str, separator: &str, most: usize) -> Outcome<Vec<&'a str>> {
    if separator.is_empty() {
        // Rust finds the empty string before the first character and after the last one too.
        collect(text.splitn(most.saturating_add(1), "").skip(1).filter(|part| !part.is_empty()))
    } else {
        collect(text.splitn(most, separator))
    }
}

fn numbered(call: &Call, parts: &[&str]) -> Outcome<Value> {
    call.budget.work(8 * VISIT * parts.len())?;
    let entries = parts.iter().enumerate().map(|(position, part)| (format!("_{position}").into(), (*part).into()));
    Ok(Map::value(MapType::Strings, entries.collect()))
}
