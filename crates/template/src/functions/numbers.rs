//! Sprig's arithmetic. It takes any value for a number, and zero for one that does not convert; integers wrap.

use super::decimal::Decimal;
use super::strings::join;
use super::{Call, Function, fixed, variadic};
use crate::Value;
use crate::budget::{VISIT, collect};
use crate::error::{Outcome, fault};
use crate::number::{parse_float, parse_integer, to_float, truncate};
use crate::value::{List, ListType};

pub(super) const FUNCTIONS: &[Function] = &[
    fixed(&["atoi"], 1, |call| Ok(Value::Int(atoi(call.str(0)?)))),
    fixed(&["int"], 1, |call| Ok(Value::Int(integer(call.any(0))))),
    fixed(&["int64"], 1, |call| Ok(Value::Int64(integer(call.any(0))))),
    fixed(&["float64"], 1, |call| Ok(Value::Float(float(call.any(0))))),
    fixed(&["toDecimal"], 1, |call| Ok(Value::Int64(i64::from_str_radix(&call.text(0)?, 8).unwrap_or(0)))),
    fixed(&["add1"], 1, |call| Ok(Value::Int64(integer(call.any(0)).wrapping_add(1)))),
    variadic(&["add"], 0, |call| Ok(fold(call, i64::wrapping_add))),
    fixed(&["sub"], 2, |call| Ok(fold(call, i64::wrapping_sub))),
    variadic(&["mul"], 1, |call| Ok(fold(call, i64::wrapping_mul))),
    fixed(&["div"], 2, |call| divide(call, i64::wrapping_div)),
    fixed(&["mod"], 2, |call| divide(call, i64::wrapping_rem)),
    variadic(&["max", "biggest"], 1, |call| Ok(fold(call, i64::max))),
    variadic(&["min"], 1, |call| Ok(fold(call, i64::min))),
    fixed(&["add1f"], 1, |call| fold_decimals(call, &[call.any(0).clone(), Value::Int(1)], Decimal::add)),
    variadic(&["addf"], 0, |call| fold_decimals(call, call.values, Decimal::add)),
    variadic(&["subf"], 1, |call| fold_decimals(call, call.values, Decimal::subtract)),
    variadic(&["mulf"], 1, |call| fold_decimals(call, call.values, Decimal::multiply)),
    variadic(&["divf"], 1, |call| fold_decimals(call, call.values, Decimal::divide)),
    variadic(&["maxf"], 1, |call| Ok(extreme(call, 1.0))),
    variadic(&["minf"], 1, |call| Ok(extreme(call, -1.0))),
    fixed(&["ceil"], 1, |call| Ok(Value::Float(float(call.any(0)).ceil()))),
    fixed(&["floor"], 1, |call| Ok(Value::Float(float(call.any(0)).floor()))),
    variadic(&["round"], 2, round),
    fixed(&["until"], 1, |call| int_list(0, call.int(0)?, call.int(0)?.signum())),
    fixed(&["untilStep"], 3, |call| int_list(call.int(0)?, call.int(1)?, call.int(2)?)),
    variadic(&["seq"], 0, sequence),
];

pub(super) fn integer(value: &Value) -> i64 {
    match value {
        Value::Int(number) | Value::Int64(number) => *number,
        Value::Uint64(number) => number.cast_signed(),
        Value::Byte(number) => (*number).into(),
        Value::Bool(truth) => (*truth).into(),
        Value::Float(number) => truncate(*number),
        Value::String(text) => {
            let whole = text.strip_suffix('0').and_then(|text| text.trim_end_matches('0').strip_suffix('.'));
            parse_integer(whole.unwrap_or(text)).unwrap_or(0)
        }
        _ => 0,
    }
}

fn float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Bool(truth) => (*truth).into(),
        Value::String(text) => parse_float(text).unwrap_or(0.0),
        other => other.integer().map_or(0.0, to_float),
    }
}

/// A number that is too large gives the nearest one that is not.
fn atoi(text: &str) -> i64 {
    let magnitude = text.strip_prefix(['+', '-']).unwrap_or(text);
    let digits = &magnitude[..magnitude.bytes().take_while(u8::is_ascii_digit).count()];
    // Go stops at the digit that overflows 64 bits, and never sees what is wrong after it.
    let too_large = !digits.is_empty() && (digits == magnitude || digits.parse::<u64>().is_err());
    let nearest = if text.starts_with('-') { i64::MIN } else { i64::MAX };
    text.parse().unwrap_or(if too_large { nearest } else { 0 })
}

fn fold(call: &Call, combine: fn(i64, i64) -> i64) -> Value {
    Value::Int64(call.values.iter().map(integer).reduce(combine).unwrap_or(0))
}

fn divide(call: &Call, combine: fn(i64, i64) -> i64) -> Outcome<Value> {
    if integer(call.any(1)) == 0 { Err(fault!("division by zero")) } else { Ok(fold(call, combine)) }
}

fn fold_decimals(call: &Call, values: &[Value], combine: fn(Decimal, Decimal) -> Option<Decimal>) -> Outcome<Value> {
    call.budget.work(25 * VISIT * values.len())?;
    let mut operands = values.iter().map(|value| Decimal::new(float(value)));
    let first = operands.next().unwrap_or(Decimal::new(0.0));
    let result = operands.fold(first, |total, operand| combine(total?, operand?));
    Ok(Value::Float(result.ok_or_else(|| fault!("division by zero, or a number that is not finite"))?.to_float()))
}

/// The argument furthest in the `direction` of 1 or -1. Infinity beats NaN, which beats all else.
fn extreme(call: &Call, direction: f64) -> Value {
    let rank = |number: f64| if number.is_nan() { (f64::MAX, true) } else { (number * direction, false) };
    let furthest = call.values.iter().map(float).max_by(|left, right| {
        let (left, right) = (rank(*left), rank(*right));
        left.0.total_cmp(&right.0).then(left.1.cmp(&right.1))
    });
    Value::Float(furthest.unwrap_or(0.0))
}

fn round(call: &Call) -> Outcome<Value> {
    let threshold = call.each(2, Call::float)?.first().copied().unwrap_or(0.5);
    let scale = 10f64.powi(call.int(1)?.clamp(-400, 400).try_into()?);
    let scaled = float(call.any(0)) * scale;
    Ok(Value::Float(if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() } / scale))
}

/// From `start` to just before `end`. A step in the wrong direction gives nothing.
fn progression(start: i64, end: i64, step: i64) -> Outcome<Vec<i64>> {
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step));
    collect(numbers.take_while(|number| step != 0 && end.cmp(number) == step.cmp(&0)))
}

fn int_list(start: i64, end: i64, step: i64) -> Outcome<Value> {
    Ok(List::value(ListType::Ints, progression(start, end, step)?.into_iter().map(Value::Int).collect()))
}

fn sequence(call: &Call) -> Outcome<Value> {
    let (first, step, last) = match call.each(0, Call::int)?[..] {
        [last] => (1, None, last),
        [first, last] => (first, None, last),
        [first, step, last] => (first, Some(step), last),
        _ => return Ok("".into()),
    };
    let direction = if last < first { -1 } else { 1 };
    let numbers = progression(first, last.wrapping_add(direction), step.unwrap_or(direction))?;
    call.budget.work(VISIT * numbers.len())?;
    join(call.budget, numbers.iter().map(i64::to_string), " ")
}
