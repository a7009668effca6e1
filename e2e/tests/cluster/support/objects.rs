//! Objects, named in kubectl's words: `-n nodewise pod a`, `kepler/kepler`, or `roles,rolebindings -A -l a=b`.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::Value;

use super::proxy::{exchange, send};

const DISCOVERY: &str = "Accept: application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

static KINDS: Mutex<Vec<Kind>> = Mutex::new(Vec::new());

#[derive(Clone)]
struct Kind {
    /// Each way to say it.
    words: Vec<String>,
    root: String,
    plural: String,
    has_namespace: bool,
}

impl Kind {
    fn find(word: &str) -> Result<Self, String> {
        let among = |kinds: &[Self]| kinds.iter().find(|kind| kind.words.contains(&word.to_lowercase())).cloned();
        let mut kinds = KINDS.lock().unwrap();
        if among(&kinds).is_none() {
            *kinds = [Self::discover("/api")?, Self::discover("/apis")?].concat();
        }
        among(&kinds).ok_or(format!("404: the kind {word} is not served"))
    }

    fn discover(top: &str) -> Result<Vec<Self>, String> {
        let answer: Value = serde_json::from_str(&exchange("GET", top, DISCOVERY, "")?).unwrap();
        let (mut kinds, text) = (Vec::new(), |value: &Value| value.as_str().unwrap_or_default().to_owned());
        for group in items(&answer["items"]) {
            for version in items(&group["versions"]) {
                let (group, resources, version) =
                    (text(&group["metadata"]["name"]), items(&version["resources"]), text(&version["version"]));
                for resource in resources {
                    let (plural, root) = (text(&resource["resource"]), format!("{top}/{group}/{version}"));
                    let mut words =
                        vec![format!("{plural}.{group}"), format!("{plural}.{version}.{group}"), plural.clone()];
                    words
                        .extend(items(&resource["shortNames"]).iter().chain([&resource["singularResource"]]).map(text));
                    let has_namespace = resource["scope"] == "Namespaced";
                    kinds.push(Self { words, root: root.replace("//", "/"), plural, has_namespace });
                }
            }
        }
        Ok(kinds)
    }
}

/// Those of the objects that are named, or else of the collections.
fn paths(what: &str) -> Result<Vec<String>, String> {
    let (mut words, mut flags, mut plain) = (what.split_whitespace(), HashMap::new(), Vec::new());
    while let Some(word) = words.next() {
        match word {
            "-A" => drop(flags.insert(word, "")),
            "-n" | "-l" | "--field-selector" | "--subresource" => drop(flags.insert(word, words.next().unwrap())),
            _ if word.starts_with('-') => panic!("{word} takes kubectl itself"),
            _ => plain.push(word),
        }
    }
    let flag = |name| flags.get(name).copied().unwrap_or_default();
    let collection = |kind: &str| {
        let Kind { root, plural, has_namespace, .. } = Kind::find(kind)?;
        let namespace = flags.get("-n").unwrap_or(&"default");
        let is_within = has_namespace && !flags.contains_key("-A");
        Ok::<_, String>(if is_within {
            format!("{root}/namespaces/{namespace}/{plural}")
        } else {
            format!("{root}/{plural}")
        })
    };
    let object = |(kind, name)| {
        Ok(format!("{}/{name}/{}", collection(kind)?, flag("--subresource")).trim_end_matches('/').to_owned())
    };
    let selectors = format!("labelSelector={}&fieldSelector={}", flag("-l"), flag("--field-selector"));
    match plain[..] {
        [first, ..] if first.contains('/') => plain.iter().map(|pair| object(pair.split_once('/').unwrap())).collect(),
        [kinds] => kinds.split(',').map(|kind| Ok(format!("{}?{selectors}", collection(kind)?))).collect(),
        [kind, ref names @ ..] => names.iter().map(|name| object((kind, name))).collect(),
        [] => panic!("{what} names no kind"),
    }
}

#[track_caller]
pub fn path_of(what: &str) -> Result<String, String> {
    let [path] = paths(what)?.try_into().unwrap_or_else(|_| panic!("{what} is more than one"));
    Ok(path)
}

pub fn fetch(what: &str) -> Result<Value, String> {
    send("GET", &path_of(what)?, &Value::Null)
}

#[track_caller]
pub fn get(what: &str) -> Value {
    fetch(what).unwrap()
}

pub fn try_list(what: &str) -> Result<Vec<Value>, String> {
    let mut objects = Vec::new();
    for path in paths(what)? {
        let mut list = send("GET", &path, &Value::Null)?;
        if list.get("items").is_none() {
            objects.push(list);
            continue;
        }
        for mut object in serde_json::from_value::<Vec<Value>>(list["items"].take()).unwrap() {
            object["apiVersion"] = list["apiVersion"].clone();
            object["kind"] = list["kind"].as_str().unwrap().trim_end_matches("List").into();
            objects.push(object);
        }
    }
    Ok(objects)
}

#[track_caller]
pub fn list(what: &str) -> Vec<Value> {
    try_list(what).unwrap()
}

/// As in `clusterrole/admin`.
#[track_caller]
pub fn names(what: &str) -> Vec<String> {
    let name = |object: &Value| format!("{}/{}", object["kind"].as_str().unwrap().to_lowercase(), super::name(object));
    list(what).iter().map(name).collect()
}

/// Whether any of them does.
#[track_caller]
pub fn exists(what: &str) -> bool {
    paths(what).unwrap().iter().any(|path| match send("GET", path, &Value::Null) {
        Err(complaint) if complaint.starts_with("404") => false,
        found => found.unwrap()["items"].as_array().is_none_or(|items| !items.is_empty()),
    })
}

#[track_caller]
pub fn patch(what: &str, patch: &Value) {
    for path in paths(what).unwrap() {
        send("PATCH", &path, patch).unwrap();
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
