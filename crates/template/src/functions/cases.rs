//! Sprig's functions that change the case of letters and the way words are joined.

use super::{Call, Function, fixed};
use crate::Value;
use crate::error::Outcome;
use crate::regex::{Category, is_word_char};

pub(super) const FUNCTIONS: &[Function] = &[
    fixed(&["upper"], 1, |call| convert(call, |text| text.chars().map(upper).collect())),
    fixed(&["lower"], 1, |call| convert(call, |text| text.chars().map(lower).collect())),
    fixed(&["swapcase"], 1, |call| convert(call, |text| text.chars().map(swap).collect())),
    fixed(&["title"], 1, |call| convert(call, |text| change_initials(text, separates_titles, upper))),
    fixed(&["untitle"], 1, |call| convert(call, |text| change_initials(text, char::is_whitespace, lower))),
    fixed(&["nospace"], 1, |call| convert(call, without_space)),
    fixed(&["initials"], 1, |call| convert(call, initials)),
    fixed(&["camelcase"], 1, |call| convert(call, camel_case)),
    fixed(&["snakecase"], 1, |call| convert(call, |text| joined_by('_', text))),
    fixed(&["kebabcase"], 1, |call| convert(call, |text| joined_by('-', text))),
];

/// For each byte of a text beyond ASCII, whose characters are looked up in several tables.
const STEPS_FOR_TABLES: usize = 80;

fn convert(call: &Call, change: fn(&str) -> String) -> Outcome<Value> {
    let text = call.costly_str(0)?;
    call.budget.work(if text.is_ascii() { 0 } else { STEPS_FOR_TABLES * text.len() })?;
    Ok(change(text).into())
}

/// Go maps one character to one, so `ß` stays.
fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(c) } else { c }
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn swap(c: char) -> char {
    if Category::Lower.contains(c) {
        upper(c)
    } else if Category::Letter.contains(c) {
        lower(c)
    } else {
        c
    }
}

fn separates_titles(c: char) -> bool {
    if c.is_ascii() { !is_word_char(c) } else { c.is_whitespace() }
}

fn change_initials(text: &str, separates: fn(char) -> bool, change: fn(char) -> char) -> String {
    let previous = [' '].into_iter().chain(text.chars());
    text.chars().zip(previous).map(|(c, previous)| if separates(previous) { change(c) } else { c }).collect()
}

/// Sprig takes each byte for a character here, which garbles anything but ASCII.
fn without_space(text: &str) -> String {
    let bytes = || text.bytes().map(char::from);
    if bytes().any(char::is_whitespace) { bytes().filter(|c| !c.is_whitespace()).collect() } else { text.to_owned() }
}

/// This too goes by bytes.
fn initials(text: &str) -> String {
    let words = text.as_bytes().split(|byte| char::from(*byte).is_whitespace());
    words.filter_map(|word| word.first().copied().map(char::from)).collect()
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

fn camel_case(text: &str) -> String {
    let words = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - words.len()].to_owned();
    if words.is_empty() {
        // Sprig doubles the last character of a text without a word.
        out.extend(text.chars().last());
    }
    let (mut starts_word, mut in_capitals) = (true, false);
    let mut chars = words.chars().peekable();
    while let Some(c) = chars.next() {
        if is_connector(c) {
            // Only the connector just before a word goes.
            starts_word = chars.peek().is_some_and(|next| !is_connector(*next));
            out.extend((!starts_word).then_some(c));
            continue;
        }
        in_capitals = (starts_word || in_capitals) && Category::Upper.contains(c);
        out.push(match (starts_word, in_capitals) {
            (true, _) => upper(c),
            (_, true) => lower(c),
            _ => c,
        });
        starts_word = false;
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Connectors,
    Punctuation,
    Capitalised,
    Plain,
    Number,
    Other,
}

fn kind(c: char) -> Word {
    let is_ideograph = matches!(c, '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}');
    match c {
        _ if is_connector(c) => Word::Connectors,
        _ if Category::Punctuation.contains(c) => Word::Punctuation,
        _ if Category::Upper.contains(c) => Word::Capitalised,
        _ if Category::Letter.contains(c) && !is_ideograph => Word::Plain,
        _ if c.is_numeric() => Word::Number,
        _ => Word::Other,
    }
}

/// Cuts off the first word. `HTTPServer` starts with `HTTP`, and `HttpServer` with `Http`.
fn first_word<'a>(text: &mut &'a str) -> Option<(Word, &'a str)> {
    let first = text.chars().next()?;
    let word = kind(first);
    let mut rest = match word {
        Word::Punctuation => text.trim_start_matches(|c| Category::Punctuation.contains(c)),
        _ => text.trim_start_matches(|c| kind(c) == word),
    };
    if word == Word::Capitalised && rest.starts_with(|c| kind(c) == Word::Plain) {
        rest = match text[..text.len() - rest.len()].char_indices().next_back() {
            Some((last_capital @ 1.., _)) => &text[last_capital..],
            _ => rest.trim_start_matches(|c| kind(c) == Word::Plain),
        };
    }
    let (letters, rest) = text.split_at(text.len() - rest.len());
    *text = rest;
    Some((word, letters))
}

/// A number goes with the lower-case letters after it (`bld_4floor`), or else with the word before it (`http2_x`).
fn joined_by(connector: char, mut text: &str) -> String {
    let mut out = String::new();
    let mut words = std::iter::from_fn(|| first_word(&mut text)).peekable();
    let (mut previous, mut led_by_number) = (Word::Connectors, false);
    while let Some((word, letters)) = words.next() {
        let is_gap = |word| matches!(word, Word::Connectors | Word::Punctuation);
        if is_gap(previous) || is_gap(word) {
            led_by_number = word == Word::Number;
        } else if !(led_by_number && matches!(word, Word::Plain | Word::Number)) {
            led_by_number = word == Word::Number && matches!(words.peek(), Some((Word::Plain, _)));
            out.extend((led_by_number || word != Word::Number).then_some(connector));
        }
        out.extend(letters.chars().map(|c| match word {
            Word::Connectors => connector,
            Word::Capitalised => lower(c),
            _ => c,
        }));
        previous = word;
    }
    out
}
