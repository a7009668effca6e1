//! YAML or JSON as Node Feature Discovery reads it.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::tree::{self, Node};
use super::{ConfigError, Dialect, Parsed, decode, read_text_if_found};

/// A file's text, parsed and ready to fill a type.
///
/// Field names match in any case, and the last value of a repeated key wins. In a string field `yes` and `off` become
/// `true` and `false`, and a number stays as it was written. Of several documents, maps are laid over each other and
/// lists are joined.
pub struct Document {
    name: PathBuf,
    root: Option<Node>,
}

impl Document {
    /// `name` is only for messages.
    pub fn parse(name: &Path, text: &str) -> Result<Self, ConfigError> {
        let root = tree::all_documents(text).map_err(|problem| problem.with_hint(paste_hint(text)).in_file(name))?;
        Ok(Self { name: name.to_owned(), root })
    }

    /// Fills a `T`. Null, or nothing at all, is the default.
    pub fn decode<T: DeserializeOwned + Default>(&self) -> Result<Parsed<T>, ConfigError> {
        match &self.root {
            Some(root) => decode::decode(root, Dialect::Json).map_err(|problem| problem.in_file(&self.name)),
            None => Ok(Parsed { value: T::default(), unknown_keys: Vec::new() }),
        }
    }

    /// Like [`Self::decode`], with the text of `-options` laid over this: maps merge, and the rest replaces.
    pub fn decode_under<T: DeserializeOwned + Default>(&self, options: Option<&str>) -> Result<Parsed<T>, ConfigError> {
        // This goes first, so that what is wrong with both together is the fault of the options.
        let alone = self.decode()?;
        let Some(options) = options else { return Ok(alone) };
        let options = Self::parse(Path::new("-options"), options)?;
        let root = Node::overlay(&self.root.iter().chain(&options.root).collect::<Vec<_>>());
        Self { root, ..options }.decode()
    }
}

/// What text that was copied from a web page brings along, and the parser reports as something else.
fn paste_hint(text: &str) -> Option<String> {
    text.lines().zip(1..).find_map(|(line, number)| match line {
        _ if line.starts_with("```") => Some(format!("line {number} is a Markdown fence")),
        _ if line.contains('\u{a0}') => Some(format!("line {number} has a no-break space")),
        _ => None,
    })
}

/// Reads `file`, which may be missing, with the text of `-options` laid over it.
pub fn read_layered<T: DeserializeOwned + Default>(
    file: &Path,
    options: Option<&str>,
) -> Result<Parsed<T>, ConfigError> {
    Document::parse(file, &read_text_if_found(file)?.unwrap_or_default())?.decode_under(options)
}

/// [`Document::parse`], then [`Document::decode`].
pub fn parse_go_json_style<T: DeserializeOwned + Default>(name: &Path, text: &str) -> Result<Parsed<T>, ConfigError> {
    Document::parse(name, text)?.decode()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[derive(Debug, Default, PartialEq, serde::Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Settings {
        no_publish: bool,
        classes: Vec<String>,
        labels: BTreeMap<String, String>,
        core: Option<Box<Settings>>,
    }

    fn layered(file: &str, options: Option<&str>) -> Result<Parsed<Settings>, String> {
        let document = Document::parse(Path::new("a.conf"), file);
        document.and_then(|document| document.decode_under(options)).map_err(|error| error.to_string())
    }

    fn settings(text: &str) -> Settings {
        layered(text, None).unwrap().value
    }

    #[test]
    fn booleans_are_respelt_and_numbers_are_not() {
        let classes = settings("classes: [yes, Off, 'on', 0300, 1.10, 0b40, 1e3]").classes;
        assert_eq!(classes, ["true", "false", "on", "0300", "1.10", "0b40", "1e3"]);
    }

    #[test]
    fn spellings_of_the_same_settings() {
        let plain = settings("noPublish: true\nlabels: {a: b, A: c}");
        assert_eq!((plain.no_publish, plain.labels.len()), (true, 2));
        for text in [
            "NOPUBLISH: on\nLabels: {a: b, A: c}",
            "noPublish: false\nlabels: {x: y}\nlabels: {a: x, a: b, A: c}\nnoPublish: true",
            "{\n\t\"noPublish\":true,\n\t\"labels\":{\"a\":\"b\",\"A\":\"c\"}\n}",
            "x: &x {a: b}\nlabels: {<<: *x, A: c}\nnoPublish: y",
            "\u{feff}---\r\n# none\r\n---\r\nlabels: {a: x, A: c}\r\n---\r\nnopublish: true\r\nLABELS: {a: b}\r\n---\r\n",
        ] {
            assert_eq!(settings(text), plain, "{text}");
        }
        for text in ["", "null", "# a", "---\n---\n", "core:\nCLASSES:"] {
            assert_eq!(settings(text), Settings::default(), "{text}");
        }
    }

    #[test]
    fn the_lists_of_several_documents_are_joined() {
        let read = |text| parse_go_json_style::<Vec<u8>>(Path::new("a"), text);
        assert_eq!(read("- 1\n---\n---\n- 2\n...\n- 3").unwrap().value, [1, 2, 3]);
        assert!(read("a: 1\n---\n- 2").unwrap_err().to_string().starts_with("a: line 3: the documents"));
        assert!(read("- 1\n---\n- [").is_err());
    }

    #[test]
    fn options_merge_maps_and_replace_the_rest() {
        let file = "core: {classes: [a], labels: {a: b}, noPublish: true, one: 1}";
        let both = layered(file, Some("Core: {classes: [c], labels: {c: d}, noPublish: null, two: 2}")).unwrap();
        assert_eq!(both.value, settings("core: {classes: [c], labels: {a: b, c: d}, noPublish: true}"));
        assert_eq!(both.unknown_keys, ["core.one", "core.two"]);
        assert!(
            read_layered::<Settings>(Path::new("/no/such/file"), Some("noPublish: true")).unwrap().value.no_publish
        );
    }

    #[test]
    fn the_marks_of_pasting_are_pointed_out() {
        assert!(layered("```yaml\na: b\n```", None).unwrap_err().ends_with("(line 1 is a Markdown fence)"));
        assert!(layered("a:\n  b:\u{a0}c\n  d: e", None).unwrap_err().ends_with("(line 2 has a no-break space)"));
    }

    #[test]
    fn an_error_names_its_layer() {
        let (good, bad) = ("core: {classes: []}", "\ncore: {classes: a}");
        assert_eq!(layered(bad, Some(good)).unwrap_err(), "a.conf: line 2: core.classes: expected a list");
        assert_eq!(layered(good, Some(bad)).unwrap_err(), "-options: line 2: core.classes: expected a list");
    }
}
