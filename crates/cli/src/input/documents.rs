//! From text to objects.

use std::rc::Rc;

use nodewise_runtime::config::stream::{self, Content, Malformed};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::manifest::{Origin, entry};
use super::{Fault, Manifest, json, schema};

pub fn manifests(file: &Rc<str>, text: &str) -> Result<Vec<Manifest>, Fault> {
    let (mut all, mut lines_before) = (Vec::new(), 0);
    for part in parts(text) {
        let roots = stream::documents(part).map_err(|malformed| {
            Fault::new(file, lines_before + malformed.line, explain(&malformed, part, lines_before))
        })?;
        for root in roots {
            flatten(Origin { file: file.clone(), lines_before, root, pointer: "" }, None, &mut all)?;
        }
        lines_before += part.matches('\n').count();
    }
    Ok(all)
}

/// Cuts between JSON values that follow each other, which YAML does not allow. Any other text stays whole.
fn parts(mut text: &str) -> impl Iterator<Item = &str> {
    let starts_json = |text: &str| text.trim_start().starts_with(['{', '[']);
    std::iter::from_fn(move || {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        let end = (starts_json(text) && matches!(values.next(), Some(Ok(_)))).then(|| values.byte_offset());
        let cut = end.and_then(|end| text.split_at_checked(end)).filter(|(_, rest)| starts_json(rest));
        let part;
        (part, text) = cut.unwrap_or((text, ""));
        (!part.is_empty()).then_some(part)
    })
}

fn explain(malformed: &Malformed, text: &str, lines_before: usize) -> String {
    let Malformed { key, cause, line } = malformed;
    let cause = if key.is_empty() { cause.clone() } else { format!("{key}: {cause}") };
    // The parser objects on the line of the slip or, if that only began a long scalar, on a later one.
    // Only for a tab after a word does it give the line before.
    let last = line + usize::from(cause.ends_with("found a tab"));
    let slips = text.lines().zip(1..=last).filter_map(|(text, number)| Some((number, slip(text)?)));
    match slips.last() {
        Some((number, slip)) if number == *line || !malformed.is_repeated_key() => {
            format!("{cause} (line {} {slip})", lines_before + number)
        }
        _ if malformed.is_repeated_key() && !key.contains('.') => format!("{cause}; put a line of --- between objects"),
        _ if malformed.is_repeated_key() => format!("{cause}; kubectl would drop the first, so remove one"),
        _ if text.lines().nth(line.saturating_sub(1)).is_some_and(|line| line.contains("{{")) => {
            format!("{cause} (quote a value that starts with {{{{, and render a chart with helm template first)")
        }
        _ => cause,
    }
}

fn slip(line: &str) -> Option<&'static str> {
    let content = line.trim_start_matches([' ', '\t']);
    match content {
        _ if content.is_empty() || content.starts_with('#') => None,
        _ if content.starts_with("```") => Some("is a Markdown fence; remove it"),
        _ if content.starts_with("//") => Some("is a comment, which JSON does not have"),
        _ if content.contains(json::is_false_space) => Some("has a no-break or invisible space; type a plain one"),
        _ if content.contains(json::CURLY_QUOTES) => Some("has curly quotes; type straight ones"),
        _ if line.trim_start_matches(' ').starts_with('\t') && !content.starts_with(['"', '{', '}', '[', ']']) => {
            Some("is indented with a tab; use spaces")
        }
        _ => None,
    }
}

/// The items of a built-in kind's list do not repeat what the list says they are.
fn flatten(origin: Origin, item_type: Option<(&str, &str)>, all: &mut Vec<Manifest>) -> Result<(), Fault> {
    let root = origin.root.clone();
    let text = |key| match entry(&root, key)?.1.content() {
        Content::Text(text) => Some(text),
        _ => None,
    };
    let list_of = text("kind").and_then(|kind| kind.strip_suffix("List"));
    let (items, item_type) = match (root.content(), list_of, entry(&root, "items").map(|(_, items)| items.content())) {
        (Content::List(items), ..) => (items, None),
        (_, Some(kind), Some(Content::List(items))) => (items, text("apiVersion").zip(Some(kind))),
        (_, Some(_), Some(Content::Null)) => return Ok(()),
        (_, Some(_), Some(_)) => return Err(origin.fault(&root, "items: expected a list")),
        _ => return object(origin, item_type.filter(|(_, kind)| !kind.is_empty())).map(|object| all.push(object)),
    };
    items.iter().try_for_each(|item| flatten(Origin { root: item.clone(), ..origin.clone() }, item_type, all))
}

fn object(origin: Origin, item_type: Option<(&str, &str)>) -> Result<Manifest, Fault> {
    let value = json::convert(&origin.root).map_err(|(node, cause)| origin.fault(node, cause))?;
    let Value::Object(mut fields) = value else {
        return Err(origin.fault(&origin.root, "expected an object with apiVersion and kind"));
    };
    if let Some((version, kind)) = item_type {
        fields.entry("apiVersion").or_insert(version.into());
        fields.entry("kind").or_insert(kind.into());
    }
    let only = |keys: &[&str]| !fields.is_empty() && fields.keys().all(|key| keys.contains(&key.as_str()));
    if only(&["flags", "attributes", "instances"]) {
        let mut value = json!({"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeature"});
        value["metadata"] = json!({"name": "features"});
        value["spec"]["features"] = fields.into();
        return Ok(Manifest::new(value, Origin { pointer: "/spec/features", ..origin }));
    }
    let lacks = |key: &&str| fields.get(*key).and_then(Value::as_str).is_none_or(str::is_empty);
    let Some(missing) = ["kind", "apiVersion"].into_iter().find(lacks) else {
        let manifest = Manifest::new(fields.into(), origin);
        return schema::check_kind(&manifest).map(|()| manifest);
    };
    let is_rule = ["matchFeatures", "matchAny", "matchOn"].iter().any(|key| fields.contains_key(*key));
    let advice = match crate::output::nearest(missing, fields.keys().map(String::as_str)) {
        _ if is_rule => "; a bare rule belongs under spec.rules of a NodeFeatureRule".to_owned(),
        Some(near) if near != missing => format!("; {near:?} must be spelt {missing}"),
        _ => ", so this is no Kubernetes object".to_owned(),
    };
    Err(origin.fault(&origin.root, format!("{missing} is not set{advice}")))
}
