//! What the API server checks, by the same definitions that the chart installs.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::LazyLock;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use kube::CustomResourceExt;
use nodewise_api_nfd::{NodeFeature, NodeFeatureGroup, NodeFeatureRule, syntax};
use serde_json::{Map, Value};

use super::{Fault, Manifest, child_pointer};
use crate::output::nearest;

/// The keys of `metadata` that only the API server writes, or that hold nothing to get wrong by hand.
const OTHER_METADATA: [&str; 11] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Each kind's `apiVersion` and schema.
static KINDS: LazyLock<BTreeMap<String, (String, JSONSchemaProps)>> = LazyLock::new(|| {
    let all = [NodeFeature::crd(), NodeFeatureGroup::crd(), NodeFeatureRule::crd(), nodewise_api_yurt::definition()];
    all.into_iter().filter_map(whole_schema).collect()
});

/// A definition leaves out the fields that every object has. A status is not the writer's to set, so any will do.
fn whole_schema(
    CustomResourceDefinition { spec, .. }: CustomResourceDefinition,
) -> Option<(String, (String, JSONSchemaProps))> {
    let version = spec.versions.into_iter().next()?;
    let mut schema = version.schema?.open_api_v3_schema?;
    let of_type = |name: &str| JSONSchemaProps { type_: Some(name.to_owned()), ..Default::default() };
    let any = |key: &str| (key.to_owned(), JSONSchemaProps::default());
    let text = JSONSchemaPropsOrBool::Schema(of_type("string").into());
    let texts = JSONSchemaProps { additional_properties: Some(text), ..of_type("object") };
    let mut fields = BTreeMap::from(OTHER_METADATA.map(any));
    fields.extend(["name", "namespace"].map(|key| (key.to_owned(), of_type("string"))));
    fields.extend(["labels", "annotations"].map(|key| (key.to_owned(), texts.clone())));
    let metadata =
        JSONSchemaProps { properties: Some(fields), required: Some(vec!["name".into()]), ..of_type("object") };
    let root = schema.properties.get_or_insert_default();
    root.extend(["apiVersion", "kind", "status"].map(any));
    root.insert("metadata".to_owned(), metadata);
    schema.required.get_or_insert_default().push("metadata".to_owned());
    Some((spec.names.kind, (format!("{}/{}", spec.group, version.name), schema)))
}

/// A misspelt kind must not pass for someone else's, which every command skips.
pub fn check_kind(manifest: &Manifest) -> Result<(), Fault> {
    let in_group = KINDS.iter().filter(|(_, (version, _))| version == manifest.text("/apiVersion"));
    let (kind, served) = (manifest.kind(), in_group.map(|(kind, _)| kind.as_str()).collect::<Vec<_>>());
    if served.is_empty() || served.contains(&kind) {
        return Ok(());
    }
    Err(manifest.fault("/kind", format_args!("there is no kind {kind:?}{}", choices(kind, &served))))
}

pub fn check(manifest: &Manifest) -> Vec<Fault> {
    let Some((version, schema)) = KINDS.get(manifest.kind()) else { return Vec::new() };
    let mut check = Check { manifest, faults: Vec::new() };
    if manifest.text("/apiVersion") != version {
        check.refuse("/apiVersion", format_args!("a {} is served only as {version}", manifest.kind()));
    }
    check.value(&manifest.value, schema, "");
    check.metadata();
    check.faults
}

struct Check<'a> {
    manifest: &'a Manifest,
    faults: Vec<Fault>,
}

impl Check<'_> {
    fn refuse(&mut self, pointer: &str, cause: impl Display) {
        self.faults.push(self.manifest.fault(pointer, cause));
    }

    fn metadata(&mut self) {
        let metadata = &self.manifest.value["metadata"];
        if metadata["name"].as_str().is_some_and(|name| syntax::check_key(&format!("{name}/a")).is_err()) {
            let rule = "must be at most 253 lower-case letters, digits, '-' or '.', with a letter or digit at each end";
            self.refuse("/metadata/name", rule);
        }
        for (key, value) in metadata["labels"].as_object().into_iter().flatten() {
            if let Err(cause) = syntax::check_key(key).and(syntax::check_value(value.as_str().unwrap_or_default())) {
                self.refuse(&child_pointer("/metadata/labels", key), cause);
            }
        }
        for key in metadata["annotations"].as_object().into_iter().flat_map(Map::keys) {
            if let Err(cause) = syntax::check_key(&key.to_lowercase()) {
                self.refuse(&child_pointer("/metadata/annotations", key), cause);
            }
        }
    }

    fn value(&mut self, value: &Value, schema: &JSONSchemaProps, pointer: &str) {
        let expected = match (schema.type_.as_deref(), value) {
            (None, Value::String(_)) => None,
            (None, _) if schema.x_kubernetes_int_or_string == Some(true) && !value.is_i64() => {
                Some("a whole number or a string")
            }
            (None, _) => None,
            (_, Value::Null) if schema.nullable == Some(true) => None,
            (Some("object"), Value::Object(fields)) => return self.object(fields, schema, pointer),
            (Some("array"), Value::Array(items)) => return self.items(items, schema, pointer),
            (Some("object"), _) => Some("a map of keys and values"),
            (Some("array"), _) => Some("a list"),
            (Some("string"), _) => (!value.is_string()).then_some("a string"),
            (Some("boolean"), _) => (!value.is_boolean()).then_some("true or false"),
            (Some("integer"), _) => (!value.is_i64()).then_some("a whole number"),
            (Some(_), _) => (!value.is_number()).then_some("a number"),
        };
        let cause = match expected {
            Some(expected) => Some(self.wrong_type(value, expected, pointer)),
            None => out_of_bounds(value, schema),
        };
        if let Some(cause) = cause {
            self.refuse(pointer, cause);
        }
    }

    fn wrong_type(&self, value: &Value, expected: &str, pointer: &str) -> String {
        let found = match value {
            Value::Null => "null".to_owned(),
            Value::Bool(_) => format!("the boolean {value}"),
            Value::Number(_) => format!("the number {value}"),
            Value::String(_) => "a string".to_owned(),
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "a map".to_owned(),
        };
        match self.manifest.spelling(pointer) {
            Some(word) if expected == "a string" => format!("must be a string, not {found}; quote it: \"{word}\""),
            _ => format!("must be {expected}, not {found}"),
        }
    }

    fn items(&mut self, items: &[Value], schema: &JSONSchemaProps, pointer: &str) {
        let Some(JSONSchemaPropsOrArray::Schema(schema)) = &schema.items else { return };
        for (index, item) in items.iter().enumerate() {
            self.value(item, schema, &child_pointer(pointer, index));
        }
    }

    /// A key without a value counts as left out.
    fn object(&mut self, fields: &Map<String, Value>, schema: &JSONSchemaProps, pointer: &str) {
        let known = || schema.properties.iter().flat_map(BTreeMap::keys).map(String::as_str);
        let mut misspelt = Vec::new();
        for (key, value) in fields {
            let pointer = child_pointer(pointer, key);
            let inner = match &schema.additional_properties {
                Some(JSONSchemaPropsOrBool::Schema(inner)) => Some(&**inner),
                _ => schema.properties.as_ref().and_then(|known| known.get(key)),
            };
            match inner {
                Some(_) if value.is_null() => {}
                Some(inner) => self.value(value, inner, &pointer),
                None if schema.x_kubernetes_preserve_unknown_fields == Some(true) => {}
                None => {
                    misspelt.extend(nearest(key, known()));
                    self.refuse(&pointer, format_args!("unknown field{}", choices(key, &known().collect::<Vec<_>>())));
                }
            }
        }
        for key in schema.required.iter().flatten() {
            if fields.get(key).is_none_or(Value::is_null) && !misspelt.contains(&key.as_str()) {
                self.refuse(&child_pointer(pointer, key), "is required");
            }
        }
    }
}

fn choices(typed: &str, known: &[&str]) -> String {
    match nearest(typed, known.iter().copied()) {
        Some(near) => format!("; did you mean {near}?"),
        None if known.is_empty() => String::new(),
        None => format!("; expected one of {}", known.join(", ")),
    }
}

fn out_of_bounds(value: &Value, schema: &JSONSchemaProps) -> Option<String> {
    let format = schema.format.as_deref();
    if let Some(number) = value.as_f64() {
        let widest = if format == Some("int32") { f64::from(i32::MAX) } else { f64::INFINITY };
        let (least, most) = (schema.minimum.unwrap_or(-widest - 1.0), schema.maximum.unwrap_or(widest));
        let too_small = (number < least).then(|| format!("must be at least {least}"));
        return too_small.or_else(|| (number > most).then(|| format!("must be at most {most}")));
    }
    let text = value.as_str()?;
    let allowed: Vec<_> = schema.enum_.iter().flatten().filter_map(|allowed| allowed.0.as_str()).collect();
    let fails = |pattern: &&String| regex_automata::meta::Regex::new(pattern).is_ok_and(|regex| !regex.is_match(text));
    if !allowed.is_empty() && !allowed.contains(&text) {
        Some(format!("unsupported value {text:?}{}", choices(text, &allowed)))
    } else if format == Some("date-time") && syntax::canonical_time(text).is_none() {
        Some("must be a time such as 2030-01-31T12:00:00Z".to_owned())
    } else {
        schema.pattern.as_ref().filter(fails).map(|pattern| format!("must match {pattern}"))
    }
}
