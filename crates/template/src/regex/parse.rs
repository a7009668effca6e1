//! The structure of a pattern: alternatives, groups, flags and repetitions.

use regex_syntax::hir::{Capture, Class, ClassUnicode, Dot, Hir, Look, Repetition};

use super::class::span;
use super::{MAX_NESTING, RegexError};

/// The most copies that counted repetitions may make of anything, all levels multiplied.
const MAX_COPIES: u32 = 1000;

pub(super) struct Parsed {
    pub tree: Hir,
    pub names: Vec<(Box<str>, u32)>,
    pub class_work: usize,
}

pub(super) fn parse(pattern: &str) -> Result<Parsed, RegexError> {
    let mut parser = Parser {
        length: pattern.len(),
        rest: pattern,
        flags: 0,
        groups: 0,
        names: Vec::new(),
        class_work: 0,
        after_posix_classes: pattern.rsplit(":]").next().map_or(0, str::len),
    };
    let whole = parser.alternatives(0)?;
    if !parser.rest.is_empty() {
        return Err(parser.error("unexpected )"));
    }
    let Parser { names, class_work, .. } = parser;
    Ok(Parsed { tree: whole.tree, names, class_work })
}

const IGNORE_CASE: u8 = 1;
const MULTI_LINE: u8 = 2;
const DOT_ALL: u8 = 4;
const UNGREEDY: u8 = 8;

pub(super) struct Parser<'a> {
    length: usize,
    pub rest: &'a str,
    flags: u8,
    groups: u32,
    names: Vec<(Box<str>, u32)>,
    /// The ranges and characters handled so far to build classes.
    pub class_work: usize,
    /// The bytes after the last `:]`, where the search for one need not be repeated.
    pub after_posix_classes: usize,
}

/// A part of the pattern, with the measures that are bounded.
struct Piece {
    tree: Hir,
    copies: u32,
    repetition_depth: usize,
}

impl Piece {
    fn leaf(tree: Hir) -> Self {
        Self { tree, copies: 1, repetition_depth: 0 }
    }

    fn class(class: ClassUnicode) -> Self {
        Self::leaf(Hir::class(Class::Unicode(class)))
    }

    fn join(pieces: Vec<Self>, combine: fn(Vec<Hir>) -> Hir) -> Self {
        Self {
            copies: pieces.iter().map(|piece| piece.copies).max().unwrap_or(1),
            repetition_depth: pieces.iter().map(|piece| piece.repetition_depth).max().unwrap_or(0),
            tree: combine(pieces.into_iter().map(|piece| piece.tree).collect()),
        }
    }
}

impl Parser<'_> {
    pub fn error(&self, problem: &'static str) -> RegexError {
        RegexError::Syntax { problem, offset: self.length - self.rest.len() }
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub fn take(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    pub fn ignores_case(&self) -> bool {
        self.flags & IGNORE_CASE != 0
    }

    fn alternatives(&mut self, depth: usize) -> Result<Piece, RegexError> {
        if depth > MAX_NESTING {
            return Err(RegexError::TooDeep);
        }
        let mut alternatives = vec![self.sequence(depth)?];
        while self.eat("|") {
            alternatives.push(self.sequence(depth)?);
        }
        Ok(Piece::join(alternatives, Hir::alternation))
    }

    fn sequence(&mut self, depth: usize) -> Result<Piece, RegexError> {
        let mut pieces = Vec::new();
        while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
            if let Some(counts) = self.counts() {
                let operand = pieces.pop().ok_or_else(|| self.error("nothing to repeat"))?;
                pieces.push(self.repeat(operand, counts)?);
            } else if self.eat("(") {
                pieces.extend(self.group(depth)?);
            } else if self.eat(r"\Q") {
                let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                self.rest = rest;
                for literal in quoted.chars() {
                    pieces.push(self.literal(literal.into())?);
                }
            } else {
                pieces.push(self.atom()?);
            }
        }
        Ok(Piece::join(pieces, Hir::concat))
    }

    /// Reads a repetition operator. A brace that does not start one is an ordinary character.
    fn counts(&mut self) -> Option<(u32, Option<u32>)> {
        for (operator, counts) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.eat(operator) {
                return Some(counts);
            }
        }
        let (least, rest) = count(self.rest.strip_prefix('{')?)?;
        let (most, rest) = match rest.strip_prefix(',') {
            Some(rest) => count(rest).map_or((None, rest), |(most, rest)| (Some(most), rest)),
            None => (Some(least), rest),
        };
        self.rest = rest.strip_prefix('}')?;
        Some((least, most))
    }

    fn repeat(&mut self, operand: Piece, (min, max): (u32, Option<u32>)) -> Result<Piece, RegexError> {
        let greedy = self.eat("?") == (self.flags & UNGREEDY != 0);
        let times = max.unwrap_or(min.max(1));
        let copies = operand.copies.saturating_mul(times).max(1);
        if times < min || copies > MAX_COPIES {
            return Err(self.error("invalid repeat count"));
        }
        if self.counts().is_some() {
            return Err(self.error("a repetition is repeated"));
        }
        if operand.repetition_depth >= MAX_NESTING {
            return Err(RegexError::TooDeep);
        }
        Ok(Piece {
            tree: Hir::repetition(Repetition { min, max, greedy, sub: Box::new(operand.tree) }),
            copies,
            repetition_depth: operand.repetition_depth + 1,
        })
    }

    /// Reads what follows an opening parenthesis. One that only sets flags yields nothing.
    fn group(&mut self, depth: usize) -> Result<Option<Piece>, RegexError> {
        let outer_flags = self.flags;
        let mut number = Some(self.groups + 1);
        if self.eat("?P<") || self.eat("?<") {
            let valid = |name: &str| !name.is_empty() && name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric());
            let named = self.rest.split_once('>').filter(|(name, _)| valid(name));
            let (name, rest) = named.ok_or_else(|| self.error("invalid group name"))?;
            self.names.push((name.into(), self.groups + 1));
            self.rest = rest;
        } else if self.eat("?") {
            self.set_flags()?;
            if self.take() == Some(')') {
                return Ok(None);
            }
            number = None;
        }
        self.groups = number.unwrap_or(self.groups);
        let mut inner = self.alternatives(depth + 1)?;
        if !self.eat(")") {
            return Err(self.error("missing )"));
        }
        self.flags = outer_flags;
        if let Some(index) = number {
            inner.tree = Hir::capture(Capture { index, name: None, sub: Box::new(inner.tree) });
        }
        Ok(Some(inner))
    }

    /// Reads flags up to the `:` or `)` that ends them.
    fn set_flags(&mut self) -> Result<(), RegexError> {
        self.flags |= self.flag_letters();
        let cleared = self.eat("-").then(|| self.flag_letters());
        if cleared == Some(0) || !self.rest.starts_with([':', ')']) {
            return Err(self.error("unsupported group or flag"));
        }
        self.flags &= !cleared.unwrap_or(0);
        Ok(())
    }

    fn flag_letters(&mut self) -> u8 {
        let letters = [("i", IGNORE_CASE), ("m", MULTI_LINE), ("s", DOT_ALL), ("U", UNGREEDY)];
        let mut flags = 0;
        while let Some((_, flag)) = letters.iter().find(|(letter, _)| self.eat(letter)) {
            flags |= flag;
        }
        flags
    }

    fn atom(&mut self) -> Result<Piece, RegexError> {
        let by_line = self.flags & MULTI_LINE != 0;
        let assertions = [
            ("^", if by_line { Look::StartLF } else { Look::Start }),
            ("$", if by_line { Look::EndLF } else { Look::End }),
            (r"\A", Look::Start),
            (r"\z", Look::End),
            (r"\b", Look::WordAscii),
            (r"\B", Look::WordAsciiNegate),
        ];
        if let Some((_, look)) = assertions.iter().find(|(spelling, _)| self.eat(spelling)) {
            return Ok(Piece::leaf(Hir::look(*look)));
        }
        if self.eat(".") {
            let dot = if self.flags & DOT_ALL == 0 { Dot::AnyCharExceptLF } else { Dot::AnyChar };
            return Ok(Piece::leaf(Hir::dot(dot)));
        }
        if self.eat("[") {
            return self.bracketed_class().map(Piece::class);
        }
        if let Some(class) = self.escaped_class()? {
            return Ok(Piece::class(class));
        }
        let code = self.code_point()?;
        self.literal(code)
    }

    fn literal(&mut self, code: u32) -> Result<Piece, RegexError> {
        self.finish_class(span(code, code), false).map(Piece::class)
    }
}

/// A leading decimal number without leading zeros, and what follows it.
fn count(text: &str) -> Option<(u32, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = text.strip_suffix(rest)?;
    let valid = digits == "0" || !(digits.is_empty() || digits.starts_with('0'));
    valid.then(|| (digits.parse().unwrap_or(u32::MAX), rest))
}
