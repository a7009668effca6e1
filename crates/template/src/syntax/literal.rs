//! Constants. Each reader returns the value and the source that follows it.

use crate::Value;
use crate::error::{Outcome, fault};
use crate::number::{base_prefix, parse_float, parse_integer, to_float};
use crate::regex::is_word_char;

/// Reads a string or a character from just after its opening `quote`.
pub(super) fn quoted(quote: char, mut rest: &str) -> Outcome<(Value, &str)> {
    if quote == '`' {
        let (raw, rest) = rest.split_once('`').ok_or_else(|| fault!("unclosed raw string"))?;
        return Ok((raw.replace('\r', "").into(), rest));
    }
    let mut units = Vec::new();
    while !rest.starts_with(quote) {
        let (unit, after) = unit(quote, rest).ok_or_else(|| fault!("a quote is unclosed or has an invalid escape"))?;
        units.push(unit);
        rest = after;
    }
    let value = match (quote, &units[..]) {
        ('\'', [Unit::Char(c)]) => Value::Int(u32::from(*c).into()),
        ('\'', [Unit::Byte(byte)]) => Value::Int((*byte).into()),
        ('\'', _) => return Err(fault!("a character constant holds one character")),
        _ => {
            let mut bytes = Vec::new();
            for unit in units {
                match unit {
                    Unit::Char(c) => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
                    Unit::Byte(byte) => bytes.push(byte),
                }
            }
            String::from_utf8(bytes).map_err(|_| fault!("a string is not valid UTF-8"))?.into()
        }
    };
    Ok((value, &rest[1..]))
}

enum Unit {
    Char(char),
    Byte(u8),
}

fn unit(quote: char, text: &str) -> Option<(Unit, &str)> {
    let Some(escape) = text.strip_prefix('\\') else {
        let mut chars = text.chars();
        return Some((Unit::Char(chars.next().filter(|c| *c != '\n')?), chars.as_str()));
    };
    let (letter, rest) = escape.split_at_checked(1)?;
    let (from, length, radix) = match letter {
        "x" => (rest, 2, 16),
        "u" => (rest, 4, 16),
        "U" => (rest, 8, 16),
        "0" | "1" | "2" | "3" => (escape, 3, 8),
        "\\" => return Some((Unit::Char('\\'), rest)),
        _ if letter.starts_with(quote) => return Some((Unit::Char(quote), rest)),
        _ => return Some((Unit::Byte(7 + u8::try_from("abtnvfr".find(letter)?).ok()?), rest)),
    };
    let (digits, rest) = from.split_at_checked(length).filter(|(digits, _)| !digits.starts_with('+'))?;
    let code = u32::from_str_radix(digits, radix).ok()?;
    Some((if length < 4 { Unit::Byte(code.try_into().ok()?) } else { Unit::Char(char::from_u32(code)?) }, rest))
}

pub(super) fn number(source: &str) -> Outcome<(Value, &str)> {
    let (first, rest) = split_number(source);
    let (second, rest) = if rest.starts_with(['+', '-']) { split_number(rest) } else { ("", rest) };
    let imaginary = |text: &str| parse_float(text.strip_suffix('i')?);
    let value = if !second.is_empty() {
        parse_float(first).zip(imaginary(second)).map(|(real, imaginary)| Value::Complex(real, imaginary))
    } else if first.ends_with('i') {
        imaginary(first).map(|imaginary| Value::Complex(0.0, imaginary))
    } else if looks_like_float(first) {
        parse_integer(first).map(to_float).or_else(|| parse_float(first)).map(Value::Float)
    } else {
        parse_integer(first).map(Value::Int)
    };
    Ok((value.ok_or_else(|| fault!("{first}{second} is not a number, or is out of range"))?, rest))
}

/// Go takes the `e` in a signed hexadecimal integer for an exponent too.
fn looks_like_float(text: &str) -> bool {
    text.contains(['.', 'p', 'P']) || (text.contains(['e', 'E']) && base_prefix(text).is_none())
}

fn split_number(source: &str) -> (&str, &str) {
    let unsigned = source.strip_prefix(['+', '-']).unwrap_or(source);
    let exponent = if base_prefix(unsigned).is_some() { ['p', 'P'] } else { ['e', 'E'] };
    let mut previous = ' ';
    let rest = unsigned.trim_start_matches(|c| {
        let belongs = is_word_char(c) || c == '.' || (matches!(c, '+' | '-') && exponent.contains(&previous));
        previous = c;
        belongs
    });
    // Go reads "+Infi" as no number, though its float parser knows the word.
    let rest = if unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') { rest } else { unsigned };
    source.split_at(source.len() - rest.len())
}
