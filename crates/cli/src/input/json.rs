//! The JSON that kubectl makes of a document.

use nodewise_runtime::config::stream::{Content, Node};
use serde_json::{Map, Number, Value};

pub const CURLY_QUOTES: [char; 6] = ['“', '”', '„', '‘', '’', '‚'];

type Refusal<'a> = (&'a Node, String);

/// What looks like a space, or like nothing, and is part of a word to YAML.
pub fn is_false_space(next: char) -> bool {
    (next.is_whitespace() && !next.is_ascii()) || matches!(next, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

/// The depth of the tree is bounded, and so is this recursion.
pub fn convert(node: &Node) -> Result<Value, Refusal<'_>> {
    check_for_pasting(node)?;
    Ok(match node.content() {
        Content::Null => Value::Null,
        Content::Bool(boolean) => boolean.into(),
        Content::Signed(number) => number.into(),
        Content::Unsigned(number) => number.into(),
        // Go writes 1e3 as 1000, which is a whole number to the API server.
        Content::Float(number) => match (number.to_string().parse::<i64>(), Number::from_f64(number)) {
            (Ok(whole), _) => whole.into(),
            (_, Some(number)) => number.into(),
            _ => return Err((node, format!("JSON has no number {}; quote it", node.plain().unwrap_or_default()))),
        },
        Content::Text(text) => text.into(),
        Content::List(items) => items.iter().map(convert).collect::<Result<_, _>>()?,
        Content::Map(entries) => {
            let mut map = Map::new();
            for (name, value) in entries {
                check_for_pasting(name)?;
                let key = key(name).ok_or_else(|| (name, "a key cannot be null; quote it".to_owned()))?;
                if map.contains_key(&key) {
                    return Err((name, format!("this key and another both mean {key:?} to kubectl; quote them")));
                }
                map.insert(key, convert(value)?);
            }
            map.into()
        }
    })
}

/// A key is read like any word and then printed, so `yes` becomes `true` and `0300` becomes `192`.
#[expect(clippy::cast_possible_truncation, reason = "kubectl prints such a key with 32 bits too")]
pub fn key(name: &Node) -> Option<String> {
    match name.content() {
        Content::Text(text) => Some(text.to_owned()),
        Content::Bool(boolean) => Some(boolean.to_string()),
        Content::Signed(number) => Some(number.to_string()),
        Content::Unsigned(number) => Some(number.to_string()),
        Content::Float(number) => Some((number as f32).to_string()),
        Content::Null | Content::List(_) | Content::Map(_) => None,
    }
}

/// A web page's spaces and quotes are valid YAML that means something else: a rule with `“8086”` never matches.
fn check_for_pasting(node: &Node) -> Result<(), Refusal<'_>> {
    let Some(word) = node.plain().filter(|word| !word.is_ascii()) else { return Ok(()) };
    let after_marks = word.match_indices([':', '-', ',']).filter_map(|(offset, _)| word.get(offset + 1..));
    let cause =
        if word.ends_with(is_false_space) || after_marks.chain([word]).any(|rest| rest.starts_with(is_false_space)) {
            "a no-break or invisible space is part of a word to YAML; type a plain space"
        } else if word.starts_with(CURLY_QUOTES) {
            "curly quotes are part of a word to YAML; type straight ones"
        } else {
            return Ok(());
        };
    Err((node, format!("{cause}, or put the word in straight quotes if it is meant")))
}
