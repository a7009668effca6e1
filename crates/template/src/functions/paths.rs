//! Sprig's paths, which are only text. The `os` forms are those of Linux.

use super::{Function, fixed};
use crate::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    fixed(&["base", "osBase"], 1, |call| Ok(base(call.str(0)?).into())),
    fixed(&["dir", "osDir"], 1, |call| Ok(clean(call.costly_str(0)?.trim_end_matches(|c| c != '/')).into())),
    fixed(&["clean", "osClean"], 1, |call| Ok(clean(call.costly_str(0)?).into())),
    fixed(&["ext", "osExt"], 1, |call| Ok(extension(call.str(0)?).into())),
    fixed(&["isAbs", "osIsAbs"], 1, |call| Ok(Value::Bool(call.str(0)?.starts_with('/')))),
];

fn base(path: &str) -> &str {
    path.rsplit('/').find(|name| !name.is_empty()).unwrap_or(if path.is_empty() { "." } else { "/" })
}

fn extension(path: &str) -> &str {
    path.rfind(['.', '/']).map(|start| &path[start..]).filter(|end| end.starts_with('.')).unwrap_or("")
}

fn clean(path: &str) -> String {
    let rooted = path.starts_with('/');
    let mut names = Vec::new();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        // The root is its own parent.
        let cancelled = name == ".." && (names.pop_if(|last| *last != "..").is_some() || rooted);
        if !cancelled {
            names.push(name);
        }
    }
    match names.join("/") {
        joined if rooted => format!("/{joined}"),
        joined if joined.is_empty() => ".".to_owned(),
        joined => joined,
    }
}
