//! Reads a format string. As in Go, a mistake in it is shown in the result and is no error.

use std::mem;

use super::{Printer, Spec};
use crate::Value;
use crate::budget::{Budget, Text, VISIT};
use crate::error::{Outcome, fault};

const MAX_WIDTH: usize = 1_000_000;

pub(crate) fn printf(budget: &Budget, format: &str, values: &[Value]) -> Outcome<Text> {
    let mut out = Text::default();
    let printer = Printer { out: &mut out, budget, spec: Spec::default() };
    let mut reader = Reader { printer, rest: format, values, next: 0, indexed: false, bad_index: false };
    while let Some((text, rest)) = reader.rest.split_once('%') {
        budget.work(3 * VISIT)?;
        reader.printer.out.push(text)?;
        reader.rest = rest;
        reader.directive()?;
    }
    reader.printer.out.push(reader.rest)?;
    reader.unused_values()?;
    Ok(out)
}

struct Reader<'a> {
    printer: Printer<'a>,
    rest: &'a str,
    values: &'a [Value],
    next: usize,
    /// Whether any directive chose its value with `[n]`.
    indexed: bool,
    /// Whether this directive did so wrongly.
    bad_index: bool,
}

impl Reader<'_> {
    fn eat(&mut self, mark: char) -> bool {
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn directive(&mut self) -> Outcome<()> {
        self.bad_index = false;
        let mut spec = self.spec()?;
        let mut chars = self.rest.chars();
        let Some(verb) = chars.next() else { return self.printer.out.push("%!(NOVERB)") };
        self.rest = chars.as_str();
        match self.values.get(self.next) {
            _ if verb == '%' => self.printer.out.push("%"),
            _ if self.bad_index => self.printer.out.push(&format!("%!{verb}(BADINDEX)")),
            None => self.printer.out.push(&format!("%!{verb}(MISSING)")),
            Some(value) => {
                if verb == 'v' || verb == 'w' {
                    spec.go_syntax = mem::take(&mut spec.alternate);
                    spec.plus = false;
                }
                self.next += 1;
                self.printer.spec = spec;
                self.printer.argument(value, verb)
            }
        }
    }

    fn spec(&mut self) -> Outcome<Spec> {
        let rest = self.rest.trim_start_matches(['+', '-', '#', ' ', '0']);
        let flags = &self.rest[..self.rest.len() - rest.len()];
        let [plus, left, alternate, space, zero] = ['+', '-', '#', ' ', '0'].map(|flag| flags.contains(flag));
        let mut spec = Spec { plus, left, alternate, space, zero, ..Spec::default() };
        self.rest = rest;

        // An index belongs to a star or to the verb, never to written digits.
        let mut pending_index = self.index()?;
        if self.eat('*') {
            pending_index = false;
            match self.starred() {
                Some((negative, width)) => (spec.left, spec.width) = (left || negative, width),
                None => self.printer.out.push("%!(BADWIDTH)")?,
            }
        } else if let Some(width) = self.digits()? {
            self.bad_index |= pending_index;
            spec.width = width;
        }
        if self.rest != "." && self.eat('.') {
            self.bad_index |= pending_index;
            pending_index = self.index()?;
            if self.eat('*') {
                pending_index = false;
                match self.starred() {
                    Some((false, precision)) => spec.precision = Some(precision),
                    _ => self.printer.out.push("%!(BADPREC)")?,
                }
            } else {
                spec.precision = Some(self.digits()?.unwrap_or(0));
            }
        }
        if !pending_index {
            self.index()?;
        }
        Ok(spec)
    }

    /// Reads `[n]`, and tells whether it was there and well formed.
    fn index(&mut self) -> Outcome<bool> {
        if !self.eat('[') {
            return Ok(false);
        }
        self.indexed = true;
        self.printer.budget.work(self.rest.len())?;
        let (digits, rest) = self.rest.split_once(']').filter(|_| self.rest != "]").unwrap_or(("", self.rest));
        self.rest = rest;
        let number = digits.parse::<usize>().ok().filter(|_| !digits.starts_with('+'));
        match number.filter(|number| (1..=self.values.len()).contains(number)) {
            Some(number) => self.next = number - 1,
            None => self.bad_index = true,
        }
        Ok(number.is_some())
    }

    fn digits(&mut self) -> Outcome<Option<usize>> {
        let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        match digits.parse() {
            _ if digits.is_empty() => Ok(None),
            Ok(number @ ..=MAX_WIDTH) => Ok(Some(number)),
            _ => Err(fault!("a width or a precision may be {MAX_WIDTH}")),
        }
    }

    /// Takes the next value as a width or a precision: whether it is negative, and its magnitude.
    fn starred(&mut self) -> Option<(bool, usize)> {
        let value = self.values.get(self.next)?;
        self.next += 1;
        let number = value.integer()?;
        Some((number < 0, number.unsigned_abs().try_into().ok().filter(|magnitude| *magnitude <= MAX_WIDTH)?))
    }

    fn unused_values(&mut self) -> Outcome<()> {
        if self.indexed || self.next >= self.values.len() {
            return Ok(());
        }
        self.printer.spec = Spec::default();
        for (position, value) in self.values.iter().skip(self.next).enumerate() {
            self.printer.out.push(if position == 0 { "%!(EXTRA " } else { ", " })?;
            if !matches!(value, Value::Nil) {
                self.printer.out.push(&format!("{}=", value.type_name()))?;
            }
            self.printer.argument(value, 'v')?;
        }
        self.printer.out.push(")")
    }
}
