//! Sprig's lists. A `must` form is the same as the plain one, which fails the template too.

use std::collections::HashSet;

use super::logic::deep_equal;
use super::numbers::integer;
use super::{Call, Function, fixed, variadic};
use crate::Value;
use crate::budget::{VISIT, collect};
use crate::error::{Outcome, fault};
use crate::value::{List, ListType};

pub(super) const FUNCTIONS: &[Function] = &[
    variadic(&["list", "tuple"], 0, |call| list(call.values)),
    fixed(&["append", "push", "mustAppend", "mustPush"], 2, |call| list(items(call)?.iter().chain(call.rest(1)))),
    fixed(&["prepend", "mustPrepend"], 2, |call| list(call.rest(1).iter().chain(items(call)?))),
    fixed(&["first", "mustFirst"], 1, |call| Ok(items(call)?.first().cloned().unwrap_or(Value::Nil))),
    fixed(&["last", "mustLast"], 1, |call| Ok(items(call)?.last().cloned().unwrap_or(Value::Nil))),
    fixed(&["rest", "mustRest"], 1, |call| remainder(items(call)?.split_first())),
    fixed(&["initial", "mustInitial"], 1, |call| remainder(items(call)?.split_last())),
    fixed(&["reverse", "mustReverse"], 1, |call| list(items(call)?.iter().rev())),
    fixed(&["compact", "mustCompact"], 1, |call| filter(call, |item, _| Ok(item.is_true()))),
    variadic(&["without", "mustWithout"], 1, |call| filter(call, |item, _| Ok(!holds(call, call.rest(1), item)?))),
    fixed(&["uniq", "mustUniq"], 1, unique),
    fixed(&["has", "mustHas"], 2, |call| match call.any(1) {
        Value::Nil => Ok(Value::Bool(false)),
        _ => holds(call, &call.list(1)?.items, call.any(0)).map(Value::Bool),
    }),
    variadic(&["slice", "mustSlice"], 1, slice),
    fixed(&["chunk", "mustChunk"], 2, chunk),
    variadic(&["concat"], 0, concatenate),
];

fn items<'a>(call: &Call<'a>) -> Outcome<&'a [Value]> {
    Ok(&call.list(0)?.items)
}

fn list<'a>(items: impl IntoIterator<Item = &'a Value>) -> Outcome<Value> {
    Ok(List::value(ListType::Any, collect(items.into_iter().cloned())?))
}

fn remainder(split: Option<(&Value, &[Value])>) -> Outcome<Value> {
    split.map_or_else(|| Ok(List::nil(ListType::Any)), |(_, others)| list(others))
}

fn holds(call: &Call, items: &[Value], wanted: &Value) -> Outcome<bool> {
    for item in items {
        if deep_equal(call.budget, item, wanted, 0)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `keeps` is shown each item and those kept before it.
fn filter<'a>(call: &Call<'a>, mut keeps: impl FnMut(&'a Value, &[Value]) -> Outcome<bool>) -> Outcome<Value> {
    let mut kept = Vec::new();
    for item in items(call)? {
        call.budget.work(VISIT)?;
        if keeps(item, &kept)? {
            kept.push(item.clone());
        }
    }
    Ok(List::value(ListType::Any, kept))
}

fn unique(call: &Call) -> Outcome<Value> {
    // Strings are the usual items, and need not be compared pair by pair.
    let mut strings = HashSet::new();
    filter(call, |item, kept| match item {
        Value::String(text) => call.budget.work(VISIT + 2 * text.len()).map(|()| strings.insert(text)),
        _ => Ok(!holds(call, kept, item)?),
    })
}

fn slice(call: &Call) -> Outcome<Value> {
    let list = call.list(0)?;
    if list.items.is_empty() {
        return Ok(Value::Nil);
    }
    let start = integer(call.any(1));
    let end = call.values.get(2).map_or(list.items.len().try_into()?, integer);
    let range = usize::try_from(start).ok().zip(usize::try_from(end).ok());
    let part = range.and_then(|(start, end)| list.items.get(start..end));
    Ok(List::value(list.of, part.ok_or_else(|| fault!("{start} to {end} is out of range"))?.to_vec()))
}

fn chunk(call: &Call) -> Outcome<Value> {
    let size = call.size(0)?;
    if size == 0 {
        return Err(fault!("the size must not be zero"));
    }
    Ok(List::value(ListType::Lists, call.list(1)?.items.chunks(size).map(list).collect::<Outcome<_>>()?))
}

fn concatenate(call: &Call) -> Outcome<Value> {
    let all = list(call.each(0, Call::list)?.into_iter().flat_map(|list| &list.items))?;
    Ok(if all.is_true() { all } else { List::nil(ListType::Any) })
}
