//! Sprig's regular expressions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use super::strings::string_list;
use super::{Call, Function, fixed};
use crate::budget::{HEADER, Text, VISIT};
use crate::error::Outcome;
use crate::regex::{Groups, is_word_char};
use crate::value::{List, ListType};
use crate::{Regex, RegexError, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    fixed(&["regexMatch"], 2, |call| match call.regexes.compile(call)? {
        Err(RegexError::Syntax { .. }) => call.str(1).map(|_| Value::Bool(false)),
        regex => is_match(call, &regex?),
    }),
    fixed(&["mustRegexMatch"], 2, |call| is_match(call, &call.regexes.compile(call)??)),
    fixed(&["regexFind", "mustRegexFind"], 2, |call| Ok(find_all(call, 1)?.first().copied().unwrap_or("").into())),
    fixed(&["regexFindAll", "mustRegexFindAll"], 3, |call| {
        let found = find_all(call, call.limit(2)?)?;
        Ok(if found.is_empty() { List::nil(ListType::Strings) } else { string_list(found) })
    }),
    fixed(&["regexReplaceAll", "mustRegexReplaceAll"], 3, |call| replace(call, true)),
    fixed(&["regexReplaceAllLiteral", "mustRegexReplaceAllLiteral"], 3, |call| replace(call, false)),
    fixed(&["regexSplit", "mustRegexSplit"], 3, split),
    fixed(&["regexQuoteMeta"], 1, |call| {
        let escaped = |c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]);
        Ok(call.costly_str(0)?.chars().flat_map(escaped).collect::<String>().into())
    }),
];

/// What a refused pattern is taken to have cost, since it may have got far.
const REFUSED_EFFORT: usize = 512 * 1024;

/// The patterns that one render has compiled. Its budget bounds them.
#[derive(Default)]
pub(crate) struct RegexCache(RefCell<HashMap<Box<str>, Result<Regex, RegexError>>>);

impl RegexCache {
    /// Compiles the first argument. The outer error is the budget's.
    fn compile(&self, call: &Call) -> Outcome<Result<Regex, RegexError>> {
        let pattern = call.str(0)?;
        if let Some(known) = self.0.borrow().get(pattern) {
            return Ok(known.clone());
        }
        let compiled = Regex::with_groups(pattern);
        let (effort, bytes) = compiled.as_ref().map_or((REFUSED_EFFORT, 0), |regex| (regex.effort(), regex.bytes()));
        call.budget.allocate(100 * HEADER + pattern.len() + bytes)?;
        call.budget.work(500 * VISIT + 20 * VISIT * pattern.len() + 20 * effort)?;
        self.0.borrow_mut().insert(pattern.into(), compiled.clone());
        Ok(compiled)
    }
}

fn is_match(call: &Call, regex: &Regex) -> Outcome<Value> {
    Ok(Value::Bool(regex.is_match_within(call.str(1)?, &call.budget.meter)?))
}

/// Visits up to `most` matches in the second argument. An empty match just after another match is none.
fn each_match(
    call: &Call,
    most: usize,
    mut visit: impl FnMut(Range<usize>, &Regex, &Groups) -> Outcome<()>,
) -> Outcome<()> {
    let (regex, text) = (call.regexes.compile(call)??, call.str(1)?);
    let (mut start, mut last_end, mut count) = (0, None, 0);
    while let Some(rest) = text.get(start..)
        && count < most
    {
        let Some(groups) = regex.search(text, start, &call.budget.meter)? else { break };
        let Some(found) = groups.get(0) else { break };
        if last_end != Some(found.end) {
            visit(found.clone(), &regex, &groups)?;
            count += 1;
        }
        last_end = Some(found.end);
        start = if found.end > start { found.end } else { start + rest.chars().next().map_or(1, char::len_utf8) };
    }
    Ok(())
}

fn part(text: &str, range: Range<usize>) -> &str {
    text.get(range).unwrap_or_default()
}

fn find_all<'a>(call: &Call<'a>, most: usize) -> Outcome<Vec<&'a str>> {
    let mut found = Vec::new();
    each_match(call, most, |range, _, _| call.str(1).map(|text| found.push(part(text, range))))?;
    Ok(found)
}

fn split(call: &Call) -> Outcome<Value> {
    let (text, most) = (call.str(1)?, call.limit(2)?);
    let mut parts = Vec::new();
    let mut last = 0..0;
    each_match(call, most, |range, _, _| {
        if parts.len() + 1 < most {
            parts.extend((range.end > 0).then(|| part(text, last.end..range.start)));
            last = range;
        }
        Ok(())
    })?;
    if last.start < text.len() || (text.is_empty() && !call.str(0)?.is_empty()) {
        parts.push(part(text, last.end..text.len()));
    }
    Ok(if most == 0 { List::nil(ListType::Strings) } else { string_list(parts) })
}

fn replace(call: &Call, expands: bool) -> Outcome<Value> {
    let (text, replacement) = (call.str(1)?, call.str(2)?);
    let mut out = Text::default();
    let mut done = 0;
    each_match(call, usize::MAX, |range, regex, groups| {
        out.push(part(text, done..range.start))?;
        done = range.end;
        let mut rest = replacement;
        call.budget.work(4 * replacement.len())?;
        while expands && let Some((literal, after)) = rest.split_once('$') {
            call.budget.work(VISIT + regex.as_str().len())?;
            out.push(literal)?;
            if let Some((name, after)) = reference(after) {
                let number = name.parse().ok().filter(|_| name == "0" || !name.starts_with('0'));
                let group = number.map_or_else(|| regex.named_group(groups, name), |number| groups.get(number));
                out.push(part(text, group.unwrap_or_default()))?;
                rest = after;
            } else {
                out.push("$")?;
                rest = after.strip_prefix('$').unwrap_or(after);
            }
        }
        out.push(rest)
    })?;
    out.push(part(text, done..text.len()))?;
    Ok(out.into())
}

/// Reads `name` or `{name}`, and returns the name and what follows.
fn reference(text: &str) -> Option<(&str, &str)> {
    let braced = text.strip_prefix('{');
    let start = braced.unwrap_or(text);
    let (name, rest) = start.split_at(start.len() - start.trim_start_matches(is_word_char).len());
    let rest = if braced.is_some() { rest.strip_prefix('}')? } else { rest };
    (!name.is_empty()).then_some((name, rest))
}
