//! Kubernetes objects from files, as people save them. A file means here what it means to kubectl.

mod documents;
mod json;
mod manifest;
mod schema;
#[cfg(test)]
mod tests;
mod text;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

pub use self::manifest::{Fault, Manifest, child_pointer};

const STANDARD_INPUT: &str = "-";
const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Files {
    /// A file of YAML or JSON, a directory of such files, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", value_hint = clap::ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
}

/// Every object, in order, with lists flattened. NFD's bare export of features comes as a NodeFeature.
pub fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<Manifest>> {
    let mut all = Vec::new();
    for file in files(paths)? {
        all.extend(read_file(&file)?);
    }
    Ok(all)
}

/// The paths, with each directory replaced by the files directly in it, in the order of their names.
pub fn files(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if path == Path::new(STANDARD_INPUT) || !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut inside: Vec<PathBuf> = entries.with_context(|| format!("{}: cannot read", path.display()))?;
        inside.retain(|file| has_known_extension(file) && !file.is_dir());
        ensure!(!inside.is_empty(), "{}: there is no .yaml, .yml or .json file in this directory", path.display());
        inside.sort();
        files.append(&mut inside);
    }
    Ok(files)
}

/// Hidden files are editors' locks and macOS's `._` companions.
fn has_known_extension(file: &Path) -> bool {
    let is_hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden && file.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// A [`Fault`] in its text is the error itself.
pub fn read_file(path: &Path) -> anyhow::Result<Vec<Manifest>> {
    if path == Path::new(STANDARD_INPUT) {
        return Ok(from_bytes("<stdin>", &text::read_standard_input()?)?);
    }
    let name = path.display().to_string();
    if name.starts_with("http://") || name.starts_with("https://") {
        bail!("{name}: only files are read; download it, or pipe it into -f -");
    }
    let bytes = std::fs::File::open(path).and_then(text::read_bounded);
    Ok(from_bytes(&name, &bytes.with_context(|| format!("{name}: cannot read"))?)?)
}

/// `file` is only for messages.
pub fn from_bytes(file: &str, bytes: &[u8]) -> Result<Vec<Manifest>, Fault> {
    documents::manifests(&file.into(), &text::decode(file, bytes)?)
}
