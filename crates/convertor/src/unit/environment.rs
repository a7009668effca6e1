//! A service's variables: the files that set them, and their expansion in a command.

use std::collections::HashMap;
use std::iter::Peekable;
use std::str::Chars;

use super::words;

pub type Variables = HashMap<String, String>;

/// The assignments of an `EnvironmentFile`.
pub fn parse_file(text: &str) -> Vec<(String, String)> {
    let (mut assignments, mut characters) = (Vec::new(), text.chars().peekable());
    while let Some(first) = characters.find(|character| !character.is_whitespace()) {
        let is_comment = matches!(first, '#' | ';');
        let mut name = String::from(first);
        name.extend(std::iter::from_fn(|| characters.next_if(|&next| next != '\n' && (is_comment || next != '='))));
        if characters.next() == Some('=') {
            assignments.push((name.trim_end().to_owned(), value(&mut characters)));
        }
    }
    assignments
}

/// Quotes count only before the first bare character.
fn value(characters: &mut Peekable<Chars>) -> String {
    let (mut value, mut quote, mut bare, mut kept) = (String::new(), None, false, 0);
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\n', None) => break,
            (' ' | '\t' | '\r', None) => {
                value.extend(bare.then_some(character));
                continue;
            }
            ('"' | '\'', None) if !bare => quote = Some(character),
            (_, Some(open)) if character == open => quote = None,
            ('\\', None | Some('"')) => {
                bare |= quote.is_none();
                match characters.next() {
                    None | Some('\n') => {}
                    Some(next) if quote.is_none() || "\"\\`$".contains(next) => value.push(next),
                    Some(next) => value.extend(['\\', next]),
                }
            }
            _ => {
                bare |= quote.is_none();
                value.push(character);
            }
        }
        kept = value.len();
    }
    value.truncate(kept);
    value
}

/// The arguments that one word becomes, unless we cannot tell.
pub fn expand(word: &str, variables: &Variables) -> Option<Vec<String>> {
    let value = |name: &str| variables.get(name).map_or("", String::as_str);
    if let Some(name) = word.strip_prefix('$').filter(|name| !name.starts_with(['{', '$'])) {
        return words::split(Some(value(name)).filter(|value| !value.contains('\\'))?);
    }
    let (mut expanded, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        if let Some((name, tail)) = after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            expanded += value(Some(name).filter(|name| !name.contains(':'))?);
            rest = tail;
        } else {
            expanded.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    Some(vec![expanded + rest])
}
