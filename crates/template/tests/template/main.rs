//! Templates, regular expressions and versions: their agreement with Go, and their bounds.
#![cfg(test)]

mod bounds;
mod differences;
mod like_go;
mod meters;
mod regexes;
mod versions;

use nodewise_template::{Template, TemplateError, Value};

fn element(attributes: &[(&str, &str)]) -> Value {
    Value::string_map(attributes.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())))
}

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::map(entries.map(|(key, value)| (key.to_owned(), value)))
}

/// Matched features in the shape that NFD gives them to a template.
fn features() -> Value {
    let flags = ["AVX", "SSE4"].map(|name| element(&[("Name", name)]));
    let version = [("major", "6"), ("minor", "12")].map(|(name, value)| element(&[("Name", name), ("Value", value)]));
    let gpu = element(&[("vendor", "10de"), ("class", "0300")]);
    let adapter = element(&[("class", "0200"), ("vendor", "8086"), ("vfs", "8")]);
    map([
        ("pci", map([("device", Value::list([gpu.clone(), adapter, gpu]))])),
        ("cpu", map([("cpuid", Value::list(flags)), ("none", Value::list([]))])),
        ("kernel", map([("version", Value::list(version))])),
    ])
}

fn render(source: &str) -> Result<String, TemplateError> {
    Template::parse(source)?.render(&features())
}

#[track_caller]
fn assert_fails(source: &str, cause: &str) {
    let shown: String = source.chars().take(200).collect();
    let Err(error) = render(source) else { panic!("{shown} did not fail") };
    assert!(error.cause().contains(cause), "{shown}: {error}");
}
