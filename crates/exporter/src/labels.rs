//! Label lists in Prometheus' text format.

/// `name="value",…`, with no braces. Whatever a value holds, it stays one value.
pub fn render(pairs: &[(&str, &str)]) -> String {
    let mut text = String::new();
    for (name, value) in pairs {
        if !text.is_empty() {
            text.push(',');
        }
        text.push_str(name);
        text.push_str("=\"");
        for character in value.chars() {
            match character {
                '\\' => text.push_str("\\\\"),
                '"' => text.push_str("\\\""),
                '\n' => text.push_str("\\n"),
                other => text.push(other),
            }
        }
        text.push('"');
    }
    text.shrink_to_fit();
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_are_escaped() {
        assert_eq!(super::render(&[("a", "x\"} 1\n\\"), ("b", "")]), r#"a="x\"} 1\n\\",b="""#);
    }
}
