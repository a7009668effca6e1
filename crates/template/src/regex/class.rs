//! The parts of a pattern that stand for one character: classes and escapes.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::parse::Parser;
use super::{MAX_COMPILED_BYTES, RegexError, unicode};

/// Each class is written as the first and last characters of its ranges.
const POSIX: [(&str, &str); 14] = [
    ("alnum", "09AZaz"),
    ("alpha", "AZaz"),
    ("ascii", "\0\x7f"),
    ("blank", "\t\t  "),
    ("cntrl", "\0\x1f\x7f\x7f"),
    ("digit", "09"),
    ("graph", "!~"),
    ("lower", "az"),
    ("print", " ~"),
    ("punct", "!/:@[`{~"),
    ("space", "\t\r  "),
    ("upper", "AZ"),
    ("word", "09AZaz__"),
    ("xdigit", "09AFaf"),
];

fn ascii(ends: &str) -> ClassUnicode {
    let (pairs, _) = ends.as_bytes().as_chunks();
    ClassUnicode::new(pairs.iter().map(|&[first, last]| ClassUnicodeRange::new(first.into(), last.into())))
}

/// The characters from `first` to `last`. Go allows surrogates here, which no text holds.
pub(super) fn span(first: u32, last: u32) -> ClassUnicode {
    let (first, last) = (char::from_u32(first).unwrap_or('\u{e000}'), char::from_u32(last).unwrap_or('\u{d7ff}'));
    ClassUnicode::new((first <= last).then(|| ClassUnicodeRange::new(first, last)))
}

impl Parser<'_> {
    /// Reads what follows an opening bracket.
    pub fn bracketed_class(&mut self) -> Result<ClassUnicode, RegexError> {
        let negated = self.eat("^");
        let mut ranges = Vec::new();
        loop {
            if self.rest.is_empty() {
                return Err(self.error("missing ]"));
            }
            ranges.extend_from_slice(self.class_member()?.ranges());
            if self.eat("]") {
                break;
            }
        }
        let mut class = ClassUnicode::new(ranges);
        if negated {
            class.negate();
        }
        Ok(class)
    }

    fn class_member(&mut self) -> Result<ClassUnicode, RegexError> {
        let opened = self.rest.strip_prefix("[:").filter(|rest| rest.len() > self.after_posix_classes);
        if let Some((name, rest)) = opened.and_then(|rest| rest.split_once(":]")) {
            let bare = name.strip_prefix('^');
            let known = POSIX.iter().find(|(known, _)| *known == bare.unwrap_or(name));
            let (_, ends) = known.ok_or_else(|| self.error("unknown POSIX class"))?;
            self.rest = rest;
            return self.finish_class(ascii(ends), bare.is_some());
        }
        if let Some(class) = self.escaped_class()? {
            return Ok(class);
        }
        let first = self.code_point()?;
        let is_range = self.rest != "-" && !self.rest.starts_with("-]") && self.eat("-");
        let last = if is_range { self.code_point()? } else { first };
        if last < first {
            return Err(self.error("a range runs backwards"));
        }
        self.finish_class(span(first, last), false)
    }

    /// Reads `\d`, `\p{Greek}` or the like, if that comes next.
    pub fn escaped_class(&mut self) -> Result<Option<ClassUnicode>, RegexError> {
        let Some((letter, rest)) = self.rest.strip_prefix('\\').and_then(|rest| rest.split_at_checked(1)) else {
            return Ok(None);
        };
        let mut negated = matches!(letter, "D" | "S" | "W" | "P");
        let (class, rest) = match letter {
            "d" | "D" => (ascii("09"), rest),
            "s" | "S" => (ascii("\t\n\x0c\r  "), rest),
            "w" | "W" => (ascii("09AZaz__"), rest),
            "p" | "P" => {
                let named = rest.strip_prefix('{').map_or(rest.split_at_checked(1), |rest| rest.split_once('}'));
                let (name, rest) = named.unwrap_or_default();
                let bare = name.strip_prefix('^');
                negated ^= bare.is_some();
                (unicode::named(bare.unwrap_or(name)).ok_or_else(|| self.error("unknown Unicode class"))?, rest)
            }
            _ => return Ok(None),
        };
        self.rest = rest;
        self.finish_class(class, negated).map(Some)
    }

    /// Adds the other cases where the flags ask for it, and only then negates.
    pub fn finish_class(&mut self, mut class: ClassUnicode, negated: bool) -> Result<ClassUnicode, RegexError> {
        self.class_work += class.ranges().len();
        if self.ignores_case() {
            self.class_work += unicode::add_other_cases(&mut class);
        }
        if self.class_work > MAX_COMPILED_BYTES / 16 {
            return Err(RegexError::TooLarge);
        }
        if negated {
            class.negate();
        }
        Ok(class)
    }

    /// Reads one character, escaped or not.
    pub fn code_point(&mut self) -> Result<u32, RegexError> {
        let code = if self.eat("\\") { self.escape() } else { self.take().map(u32::from) };
        code.ok_or_else(|| self.error("invalid escape"))
    }

    fn escape(&mut self) -> Option<u32> {
        let octal = self.rest.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
        // One digit other than zero would be a back-reference.
        if octal > 1 || self.rest.starts_with('0') {
            return self.number(self.rest.split_at_checked(octal), 8);
        }
        match self.take()? {
            'x' if self.eat("{") => self.number(self.rest.split_once('}'), 16),
            'x' => self.number(self.rest.split_at_checked(2), 16),
            'a' => Some(7),
            't' => Some(9),
            'n' => Some(10),
            'v' => Some(11),
            'f' => Some(12),
            'r' => Some(13),
            other => (other.is_ascii() && !other.is_ascii_alphanumeric()).then_some(other.into()),
        }
    }

    fn number(&mut self, split: Option<(&str, &str)>, radix: u32) -> Option<u32> {
        let (digits, rest) = split.filter(|(digits, _)| !digits.starts_with('+'))?;
        self.rest = self.rest.get(self.rest.len() - rest.len()..)?;
        u32::from_str_radix(digits, radix).ok().filter(|code| *code <= char::MAX.into())
    }
}
