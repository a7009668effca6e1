//! YAML in kubectl's layout that means the same to Go's tools, which take `y`, `on` and `1_0` for other than text.

use std::fmt::Write;

use nodewise_runtime::config::stream::Content;
use serde_json::Value;

/// A longer key must be announced by `?`.
const MAX_SIMPLE_KEY_BYTES: usize = 1000;

pub fn render(value: &Value) -> String {
    let mut text = String::new();
    block(value, "", &mut text);
    text
}

/// The first line is indented already.
fn block(value: &Value, indent: &str, text: &mut String) {
    let deeper = format!("{indent}  ");
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                text.extend([if index == 0 { "" } else { indent }, "- "]);
                block(item, &deeper, text);
            }
        }
        Value::Object(fields) if !fields.is_empty() => {
            for (index, (key, value)) in fields.iter().enumerate() {
                let key = scalar(key);
                text.push_str(if index == 0 { "" } else { indent });
                if key.len() > MAX_SIMPLE_KEY_BYTES {
                    text.extend(["? ", &key, "\n", indent]);
                } else {
                    text.push_str(&key);
                }
                let (gap, inner) = match value {
                    Value::Array(items) if !items.is_empty() => (["\n", indent], indent),
                    Value::Object(fields) if !fields.is_empty() => (["\n", &deeper], &*deeper),
                    _ => ([" ", ""], indent),
                };
                text.extend([":"].into_iter().chain(gap));
                block(value, inner, text);
            }
        }
        Value::String(string) => text.extend([&scalar(string), "\n"]),
        other => text.extend([&other.to_string(), "\n"]),
    }
}

/// Only what starts with a letter goes without quotes, which also rules out dates and times.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && !text.ends_with(' ')
        && text.chars().all(|next| next.is_ascii_alphanumeric() || " ._/-+()=".contains(next))
        && matches!(Content::of_word(text), Content::Text(_));
    if is_plain {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for next in text.chars() {
        match next {
            '"' | '\\' => quoted.extend(['\\', next]),
            '\n' => quoted.push_str("\\n"),
            ' '..='~' => quoted.push(next),
            _ if next.is_alphanumeric() => quoted.push(next),
            '\0'..='\u{ffff}' => write!(quoted, "\\u{:04x}", u32::from(next)).unwrap_or_default(),
            _ => write!(quoted, "\\U{:08x}", u32::from(next)).unwrap_or_default(),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_layout_is_kubectls() {
        let value = json!({"a": [{"b": "y", "c": {}}, [1.5, null]], "d": {"on": "0300", "e": [], "f": "a b"}});
        assert_eq!(
            render(&value),
            "a:\n- b: \"y\"\n  c: {}\n- - 1.5\n  - null\nd:\n  e: []\n  f: a b\n  \"on\": \"0300\"\n"
        );
    }

    #[test]
    fn every_text_is_read_back_as_it_was() {
        let parts =
            ["y", "No", "null", "~", "1", "e3", "_", "0x", ".", " ", ": ", "#", "\n", "\"", "\\", "-", "é", "“", "😀"];
        let parts = [&parts[..], &["\u{85}", "\u{feff}", "\u{1b}", "\u{a0}", "<<"]].concat();
        let mut random = fastrand::Rng::with_seed(7);
        let mut text = || (0..random.usize(..4)).map(|_| parts[random.usize(..parts.len())]).collect::<String>();
        let pairs: serde_json::Map<_, _> = (0..1000).map(|_| (text(), text().into())).collect();
        let value = json!({"apiVersion": "v1", "kind": "A", "pairs": pairs, "long": [{"k".repeat(2000): [1]}]});
        let read = crate::input::from_bytes("f", render(&value).as_bytes()).unwrap();
        assert_eq!(read[0].value, value);
    }
}
