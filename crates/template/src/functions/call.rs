//! The arguments of a call, checked against the types that Go would demand.

use std::sync::Arc;

use super::RegexCache;
use crate::budget::{Budget, VISIT};
use crate::error::{Fault, Outcome, fault};
use crate::number::{to_float, truncate};
use crate::value::List;
use crate::{Value, format};

pub(crate) struct Call<'a> {
    pub values: &'a [Value],
    /// One bit for each of the first arguments that is a constant. A constant number takes the type that is wanted.
    pub constants: u8,
    pub budget: &'a Budget,
    pub regexes: &'a RegexCache,
}

impl<'a> Call<'a> {
    pub fn any(&self, position: usize) -> &'a Value {
        self.values.get(position).unwrap_or(&Value::Nil)
    }

    /// The arguments from `position` on.
    pub fn rest(&self, position: usize) -> &'a [Value] {
        self.values.get(position..).unwrap_or_default()
    }

    /// Reads each of the arguments from `position` on.
    pub fn each<T>(&self, position: usize, read: fn(&Self, usize) -> Outcome<T>) -> Outcome<Vec<T>> {
        (position..self.values.len()).map(|position| read(self, position)).collect()
    }

    pub fn mismatch(&self, position: usize, wanted: &str) -> Fault {
        fault!("argument {} must be {wanted}, not {}", position + 1, self.any(position).type_name())
    }

    fn is_constant(&self, position: usize) -> bool {
        position < 8 && self.constants & (1 << position) != 0
    }

    pub fn str(&self, position: usize) -> Outcome<&'a str> {
        match self.any(position) {
            Value::String(text) => Ok(text),
            _ => Err(self.mismatch(position, "a string")),
        }
    }

    /// A string for a function that takes more than a few steps for each byte.
    pub fn costly_str(&self, position: usize) -> Outcome<&'a str> {
        let text = self.str(position)?;
        self.budget.work(VISIT * text.len()).map(|()| text)
    }

    /// Any argument, as it prints.
    pub fn text(&self, position: usize) -> Outcome<Arc<str>> {
        format::to_text(self.budget, self.any(position))
    }

    pub fn bool(&self, position: usize) -> Outcome<bool> {
        match self.any(position) {
            Value::Bool(truth) => Ok(*truth),
            _ => Err(self.mismatch(position, "a bool")),
        }
    }

    pub fn int(&self, position: usize) -> Outcome<i64> {
        match *self.any(position) {
            Value::Int(number) => Ok(number),
            Value::Float(number) if self.is_constant(position) && to_float(truncate(number)) - number == 0.0 => {
                Ok(truncate(number))
            }
            _ => Err(self.mismatch(position, "an int")),
        }
    }

    /// An `int` that must not be negative.
    pub fn size(&self, position: usize) -> Outcome<usize> {
        self.int(position)?.try_into().map_err(|_| fault!("argument {} must not be negative", position + 1))
    }

    /// An `int` that means no limit when it is negative.
    pub fn limit(&self, position: usize) -> Outcome<usize> {
        Ok(self.int(position)?.try_into().unwrap_or(usize::MAX))
    }

    pub fn float(&self, position: usize) -> Outcome<f64> {
        match *self.any(position) {
            Value::Float(number) => Ok(number),
            Value::Int(number) if self.is_constant(position) => Ok(to_float(number)),
            _ => Err(self.mismatch(position, "a float64")),
        }
    }

    pub fn list(&self, position: usize) -> Outcome<&'a List> {
        match self.any(position) {
            Value::List(list) => Ok(list),
            _ => Err(self.mismatch(position, "a list")),
        }
    }

    /// A map to read from, or nil, which reads as an empty one. Go would take only a dict.
    pub fn map(&self, position: usize) -> Outcome<&'a Value> {
        match self.any(position) {
            map @ (Value::Map(_) | Value::Dict(_) | Value::Nil) => Ok(map),
            _ => Err(self.mismatch(position, "a dict")),
        }
    }
}

/// Go cuts strings by bytes, and so can leave half a character. Here a string is always valid.
pub(super) fn from_bytes(bytes: &[u8]) -> Outcome<&str> {
    str::from_utf8(bytes).map_err(|_| fault!("the result would not be valid UTF-8"))
}
