//! Sprig's dicts. `set`, `unset` and the merges change a dict in place, for every variable that refers to it.

use std::collections::HashSet;
use std::sync::Arc;

use super::strings::string_list;
use super::{Call, Function, fixed, variadic};
use crate::Value;
use crate::budget::{Budget, HEADER, VISIT, collect};
use crate::error::{Outcome, fault};
use crate::value::{Dict, Entry, List, ListType};

pub(super) const FUNCTIONS: &[Function] = &[
    variadic(&["dict"], 0, dict),
    fixed(&["get"], 2, |call| Ok(call.map(0)?.get(call.str(1)?).unwrap_or_else(|| "".into()))),
    fixed(&["hasKey"], 2, |call| Ok(Value::Bool(call.map(0)?.get(call.str(1)?).is_some()))),
    fixed(&["set"], 3, set),
    fixed(&["unset"], 2, unset),
    variadic(&["keys"], 0, keys),
    fixed(&["values"], 1, values),
    variadic(&["pluck"], 1, pluck),
    variadic(&["pick"], 1, pick),
    variadic(&["omit"], 1, omit),
    variadic(&["dig"], 3, dig),
    variadic(&["merge", "mustMerge"], 1, |call| merge_all(call, false)),
    variadic(&["mergeOverwrite", "mustMergeOverwrite"], 1, |call| merge_all(call, true)),
];

fn dict(call: &Call) -> Outcome<Value> {
    let value = |position| call.values.get(position).cloned().unwrap_or_else(|| "".into());
    let entries = (0..call.values.len()).step_by(2).map(|position| Ok((call.text(position)?, value(position + 1))));
    Ok(Dict::value(entries.collect::<Outcome<_>>()?))
}

fn changeable(value: &Value) -> Outcome<&Arc<Dict>> {
    match value {
        Value::Dict(dict) => Ok(dict),
        other => Err(fault!("only a dict can be changed, not {}", other.type_name())),
    }
}

/// The one way into an existing dict. It refuses to close a cycle, which could be neither printed nor freed.
fn insert(budget: &Budget, dict: &Arc<Dict>, key: Arc<str>, value: Value) -> Outcome<()> {
    refuse_cycle(budget, dict, &value, 0)?;
    budget.allocate(HEADER + 2 * size_of::<Entry>() + key.len())?;
    dict.lock().insert(key, value);
    Ok(())
}

fn refuse_cycle(budget: &Budget, dict: &Arc<Dict>, value: &Value, depth: usize) -> Outcome<()> {
    budget.descend(depth)?;
    match value {
        Value::Dict(inner) if Arc::ptr_eq(inner, dict) => Err(fault!("a dict cannot hold itself")),
        Value::Dict(inner) => inner.lock().values().try_for_each(|item| refuse_cycle(budget, dict, item, depth + 1)),
        Value::List(list) if matches!(list.of, ListType::Any | ListType::Lists) => {
            list.items.iter().try_for_each(|item| refuse_cycle(budget, dict, item, depth + 1))
        }
        // The other containers hold only strings, numbers and the template's data.
        _ => Ok(()),
    }
}

fn set(call: &Call) -> Outcome<Value> {
    insert(call.budget, changeable(call.any(0))?, call.str(1)?.into(), call.any(2).clone())?;
    Ok(call.any(0).clone())
}

fn unset(call: &Call) -> Outcome<Value> {
    changeable(call.any(0))?.lock().remove(call.str(1)?);
    Ok(call.any(0).clone())
}

/// Sprig's order within one dict is random; here it is sorted.
fn keys(call: &Call) -> Outcome<Value> {
    let mut keys = Vec::new();
    for map in call.each(0, Call::map)? {
        keys.extend(call.budget.entries(map)?.into_iter().map(|(key, _)| key));
    }
    Ok(string_list(collect(keys)?))
}

fn values(call: &Call) -> Outcome<Value> {
    let entries = call.budget.entries(call.map(0)?)?;
    Ok(List::value(ListType::Any, collect(entries.into_iter().map(|(_, value)| value))?))
}

fn pluck(call: &Call) -> Outcome<Value> {
    let key = call.str(0)?;
    call.budget.work(key.len() * call.values.len())?;
    Ok(List::value(ListType::Any, call.each(1, Call::map)?.iter().filter_map(|map| map.get(key)).collect()))
}

fn pick(call: &Call) -> Outcome<Value> {
    let map = call.map(0)?;
    Ok(Dict::value(call.each(1, Call::str)?.into_iter().filter_map(|key| Some((key.into(), map.get(key)?))).collect()))
}

fn omit(call: &Call) -> Outcome<Value> {
    let unwanted: HashSet<_> = call.each(1, Call::str)?.into_iter().collect();
    let mut entries = call.budget.entries(call.map(0)?)?;
    entries.retain(|(key, _)| !unwanted.contains(&**key));
    Ok(Dict::value(entries))
}

/// The arguments are the keys, a default and the dict.
fn dig(call: &Call) -> Outcome<Value> {
    let default = call.values.len().saturating_sub(2);
    let mut found = call.any(default + 1).clone();
    for key in (0..default).map(|position| call.str(position)).collect::<Outcome<Vec<_>>>()? {
        if !found.is_map() {
            return Err(fault!("cannot look for {key:?} in {}", found.type_name()));
        }
        let Some(inner) = found.get(key) else { return Ok(call.any(default).clone()) };
        found = inner;
    }
    Ok(found)
}

fn merge_all(call: &Call, overwrite: bool) -> Outcome<Value> {
    let target = if matches!(call.any(0), Value::Nil) { Dict::value(Vec::new()) } else { call.any(0).clone() };
    changeable(&target)?;
    for source in call.each(1, Call::map)? {
        merge(call.budget, &target, source, overwrite, 0)?;
    }
    Ok(target)
}

/// Maps under one key are merged in turn. Otherwise an entry gives way when it is empty, or with `overwrite`.
fn merge(budget: &Budget, target: &Value, source: &Value, overwrite: bool, depth: usize) -> Outcome<()> {
    budget.descend(depth)?;
    for (key, new) in budget.entries(source)? {
        budget.work(2 * VISIT)?;
        let old = target.get(&key).unwrap_or(Value::Nil);
        let both_maps = old.is_map() && new.is_map();
        if both_maps && !old.is_nil() {
            merge(budget, &old, &new, overwrite, depth + 1)?;
        }
        let gives_way = !old.is_true() || (overwrite && !both_maps);
        // A nil list counts as absent only in a typed map; a dict holds it inside an interface.
        let absent = matches!(new, Value::Nil) || (new.is_nil() && matches!(source, Value::Map(_)));
        if gives_way && (overwrite || !absent) {
            insert(budget, changeable(target)?, key, new)?;
        }
    }
    Ok(())
}
