//! Sprig's defaults, conditions and questions about types.

use super::{Call, Function, fixed, variadic};
use crate::Value;
use crate::budget::{Budget, EMPTY_DICT};
use crate::error::{Outcome, fault};
use crate::value::{Dict, List};

pub(super) const FUNCTIONS: &[Function] = &[
    variadic(&["default"], 1, |call| Ok(call.any(usize::from(call.any(1).is_true())).clone())),
    fixed(&["empty"], 1, |call| Ok(Value::Bool(!call.any(0).is_true()))),
    variadic(&["coalesce"], 0, |call| Ok(call.values.iter().find(|v| v.is_true()).cloned().unwrap_or(Value::Nil))),
    variadic(&["all"], 0, |call| Ok(Value::Bool(call.values.iter().all(Value::is_true)))),
    variadic(&["any"], 0, |call| Ok(Value::Bool(call.values.iter().any(Value::is_true)))),
    fixed(&["ternary"], 3, |call| Ok(call.any(usize::from(!call.bool(2)?)).clone())),
    fixed(&["fail"], 1, |call| Err(fault!("{}", call.str(0)?))),
    fixed(&["typeOf"], 1, |call| Ok(call.any(0).type_name().into())),
    fixed(&["typeIs"], 2, |call| Ok(Value::Bool(call.str(0)? == call.any(1).type_name()))),
    fixed(&["typeIsLike"], 2, type_is_like),
    fixed(&["kindOf"], 1, |call| Ok(call.any(0).kind_name().into())),
    fixed(&["kindIs"], 2, |call| Ok(Value::Bool(call.str(0)? == call.any(1).kind_name()))),
    fixed(&["deepEqual"], 2, |call| deep_equal(call.budget, call.any(0), call.any(1), 0).map(Value::Bool)),
    fixed(&["deepCopy", "mustDeepCopy"], 1, |call| match call.any(0) {
        Value::Nil => Err(call.mismatch(0, "a value")),
        value => deep_copy(call.budget, value, 0),
    }),
];

fn type_is_like(call: &Call) -> Outcome<Value> {
    let (wanted, name) = (call.str(0)?, call.any(1).type_name());
    Ok(Value::Bool(name == wanted || name.strip_prefix('*') == Some(wanted)))
}

/// Values of different types are never equal, not even an `int` and an `int64`.
#[allow(clippy::float_cmp, reason = "the template asks for it")]
pub(super) fn deep_equal(budget: &Budget, left: &Value, right: &Value, depth: usize) -> Outcome<bool> {
    budget.descend(depth)?;
    if left.type_name() != right.type_name() || left.length() != right.length() || left.is_nil() != right.is_nil() {
        return Ok(false);
    }
    Ok(match (left, right) {
        (Value::String(left), Value::String(right)) => budget.work(left.len() / 4).map(|()| left == right)?,
        (Value::Bool(left), Value::Bool(right)) => left == right,
        (Value::Float(left), Value::Float(right)) => left == right,
        (Value::Complex(a, b), Value::Complex(c, d)) => a == c && b == d,
        (Value::Version(left), Value::Version(right)) | (Value::PlainVersion(left), Value::PlainVersion(right)) => {
            left == right
        }
        (Value::List(left), Value::List(right)) => {
            for (left, right) in left.items.iter().zip(&right.items) {
                if !deep_equal(budget, left, right, depth + 1)? {
                    return Ok(false);
                }
            }
            true
        }
        _ if left.is_map() => {
            for (left, right) in budget.entries(left)?.iter().zip(&budget.entries(right)?) {
                if left.0 != right.0 || !deep_equal(budget, &left.1, &right.1, depth + 1)? {
                    return Ok(false);
                }
            }
            true
        }
        _ => left.integer() == right.integer(),
    })
}

/// Only dicts can change, so only they and the lists that may hold them are copied.
fn deep_copy(budget: &Budget, value: &Value, depth: usize) -> Outcome<Value> {
    budget.descend(depth)?;
    match value {
        Value::List(list) if !list.is_nil => {
            // The copy of a list that holds another many times is far larger than the list.
            budget.allocate(size_of::<List>() + size_of_val(&list.items[..]))?;
            let items = list.items.iter().map(|item| deep_copy(budget, item, depth + 1));
            Ok(List::value(list.of, items.collect::<Outcome<_>>()?))
        }
        Value::Dict(_) => {
            budget.allocate(EMPTY_DICT)?;
            let entries = budget.entries(value)?.into_iter();
            let copies = entries.map(|(key, value)| Ok((key, deep_copy(budget, &value, depth + 1)?)));
            Ok(Dict::value(copies.collect::<Outcome<_>>()?))
        }
        _ => Ok(value.clone()),
    }
}
