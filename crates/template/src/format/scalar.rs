//! Prints integers and strings. Each printer tells whether the verb suits its type.

use std::fmt::Write;

use super::Printer;
use crate::budget::{VISIT, check_text};
use crate::error::Outcome;
use crate::regex::Category;

impl Printer<'_> {
    pub(super) fn unsigned(&mut self, number: u64, verb: char) -> Outcome<bool> {
        if !(self.spec.go_syntax && verb == 'v') {
            return self.integer(number.into(), verb);
        }
        self.spec.alternate = true;
        let printed = self.integer(number.into(), 'x');
        self.spec.alternate = false;
        printed
    }

    pub(super) fn integer(&mut self, number: i128, verb: char) -> Outcome<bool> {
        self.budget.work(4 * VISIT)?;
        let (spec, magnitude) = (self.spec, number.unsigned_abs());
        let (mut prefix, digits) = match verb {
            'v' | 'd' => ("", magnitude.to_string()),
            'b' => ("0b", format!("{magnitude:b}")),
            'o' | 'O' => ("0", format!("{magnitude:o}")),
            'x' => ("0x", format!("{magnitude:x}")),
            'X' => ("0X", format!("{magnitude:X}")),
            'c' | 'q' | 'U' => return self.character(number, verb).map(|()| true),
            _ => return Ok(false),
        };
        if spec.precision == Some(0) && number == 0 {
            return self.pad_with(" ", "").map(|()| true);
        }
        let sign = spec.sign(number < 0);
        let filled = if spec.pads_with_zeros() { spec.width.saturating_sub(sign.len()) } else { 0 };
        let zeros = "0".repeat(spec.precision.unwrap_or(filled).saturating_sub(digits.len()));
        if !spec.alternate || (prefix == "0" && (number == 0 || !zeros.is_empty())) {
            prefix = "";
        }
        let octal = if verb == 'O' { "0o" } else { "" };
        self.pad_with(" ", &[sign, octal, prefix, &zeros, &digits].concat()).map(|()| true)
    }

    fn character(&mut self, number: i128, verb: char) -> Outcome<()> {
        let valid = u32::try_from(number).ok().and_then(char::from_u32);
        let text = valid.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        match verb {
            'c' => self.pad(&text),
            'q' => self.pad(&quote(&text, '\'', self.spec.plus)),
            _ => {
                let digits = format!("{:X}", number & i128::from(u64::MAX));
                let zeros = "0".repeat(self.spec.precision.unwrap_or(0).max(4).saturating_sub(digits.len()));
                let shown = valid.filter(|c| self.spec.alternate && Category::Printable.contains(*c));
                self.pad_with(" ", &format!("U+{zeros}{digits}{}", shown.map_or(String::new(), |c| format!(" '{c}'"))))
            }
        }
    }

    pub(super) fn string(&mut self, whole: &str, verb: char) -> Outcome<bool> {
        let spec = self.spec;
        self.budget.work(whole.len().saturating_mul(if verb == 'q' || spec.go_syntax { VISIT } else { 4 }))?;
        let end = spec.precision.and_then(|chars| whole.char_indices().nth(chars));
        let text = end.map_or(whole, |(end, _)| &whole[..end]);
        let needs_escape = |c: char| c == '`' || c == '\u{feff}' || (c.is_ascii_control() && c != '\t');
        match verb {
            'v' if spec.go_syntax => self.pad(&quote(text, '"', false)),
            'v' | 's' => self.pad(text),
            'q' if spec.alternate && !text.contains(needs_escape) => self.pad(&format!("`{text}`")),
            'q' => self.pad(&quote(text, '"', spec.plus)),
            'x' | 'X' => self.hexadecimal(whole, verb == 'X'),
            _ => return Ok(false),
        }?;
        Ok(true)
    }

    fn hexadecimal(&mut self, text: &str, upper: bool) -> Outcome<()> {
        check_text(text.len())?;
        let mut digits = String::new();
        for byte in text.bytes().take(self.spec.precision.unwrap_or(usize::MAX)) {
            let first = digits.is_empty();
            let gap = if self.spec.space && !first { " " } else { "" };
            let prefix = if self.spec.alternate && (first || self.spec.space) { "0x" } else { "" };
            write!(digits, "{gap}{prefix}{byte:02x}")?;
        }
        self.budget.work(VISIT * digits.len())?;
        self.pad(&if upper { digits.to_ascii_uppercase() } else { digits })
    }
}

/// Writes `text` as a constant of Go between two `mark`s.
pub(crate) fn quote(text: &str, mark: char, ascii_only: bool) -> String {
    let mut quoted = String::from(mark);
    for c in text.chars() {
        let code = u32::from(c);
        // Writing to a string cannot fail.
        let _ = match c {
            _ if c == mark || c == '\\' => write!(quoted, "\\{c}"),
            _ if Category::Printable.contains(c) && (c.is_ascii() || !ascii_only) => quoted.write_char(c),
            '\x07'..='\r' => write!(quoted, "\\{}", char::from(b"abtnvfr"[code as usize - 7])),
            '\0'..='\x7f' => write!(quoted, "\\x{code:02x}"),
            '\u{80}'..='\u{ffff}' => write!(quoted, "\\u{code:04x}"),
            _ => write!(quoted, "\\U{code:08x}"),
        };
    }
    quoted.push(mark);
    quoted
}
