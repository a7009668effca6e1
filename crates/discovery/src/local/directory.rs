//! Reads the feature files, within bounds.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use nodewise_api_nfd::syntax::check_key;

use super::parse::entries;
use crate::Host;
use crate::files::{Directory, ReadError, Result, open_regular, read_all};

const MAX_FILE_BYTES: u64 = 64 << 10;
pub(super) const MAX_FILES: usize = 1024;
/// An entry is published up to three times, and the whole object must fit in etcd.
const MAX_ENTRIES: usize = 4096;
const MAX_ENTRY_BYTES: usize = 256 << 10;
/// Comments too, since the text is remembered.
const MAX_TEXT_BYTES: usize = 1 << 20;

pub(super) enum Content {
    Text(String),
    /// It says something, and we cannot tell what.
    Unreadable(ReadError),
    /// A pipe, a socket or a device, which says nothing.
    Special,
}

/// One reading of the feature files.
pub struct Listing {
    pub(super) path: PathBuf,
    pub(super) files: Result<Vec<(String, Content)>>,
}

impl Listing {
    /// Reads them all.
    pub fn read(host: &Host) -> Self {
        let path = host.feature_files_directory();
        Self { files: read(&path), path }
    }
}

/// The files in the order of their names. Hidden files and directories are not among them.
fn read(path: &Path) -> Result<Vec<(String, Content)>> {
    let names = Directory::open(path.to_owned())?.names()?;
    let (mut files, mut budget) = (Vec::new(), Budget::default());
    for name in names.into_iter().filter(|name| !name.starts_with('.')) {
        let file = path.join(&name);
        let content = if files.len() < MAX_FILES {
            content(&file, &mut budget)
        } else {
            Err(io::Error::other(format!("there are more than {MAX_FILES} feature files")))
        };
        let content = content.unwrap_or_else(|cause| Some(Content::Unreadable(ReadError::new(file, cause))));
        files.extend(content.map(|content| (name, content)));
    }
    Ok(files)
}

fn content(path: &Path, budget: &mut Budget) -> io::Result<Option<Content>> {
    let text = match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => return Ok(None),
        Ok(metadata) if !metadata.is_file() => return Ok(Some(Content::Special)),
        result => result.and_then(|_| decode(&read_all(open_regular(path)?, MAX_FILE_BYTES)?)),
    };
    match text {
        // Its target may be on a volume that is not mounted yet.
        Err(error) if error.kind() == ErrorKind::NotFound && path.is_symlink() => {
            Err(io::Error::other("it is a link to nothing"))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => Ok(Some(Content::Text(budget.admit(text?)?))),
    }
}

/// A stray byte in a comment or a value costs only that line.
fn decode(bytes: &[u8]) -> io::Result<String> {
    let (text, _, has_stray_bytes) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') || has_stray_bytes && entries(&text).all(|(key, _)| check_key(key).is_err()) {
        return Err(io::Error::other("it is not text in UTF-8, or in UTF-16 with a byte order mark"));
    }
    Ok(if text.contains('\n') { text.into_owned() } else { text.replace('\r', "\n") })
}

/// What the files so far add up to.
#[derive(Default)]
struct Budget {
    entries: usize,
    entry_bytes: usize,
    text_bytes: usize,
}

impl Budget {
    /// A file counts whole or not at all.
    fn admit(&mut self, text: String) -> io::Result<String> {
        let after = Self {
            entries: self.entries + entries(&text).count(),
            entry_bytes: self.entry_bytes + entries(&text).map(|(key, value)| key.len() + value.len()).sum::<usize>(),
            text_bytes: self.text_bytes + text.len(),
        };
        let excess = if after.entries > MAX_ENTRIES {
            format!("{MAX_ENTRIES} entries")
        } else if after.entry_bytes > MAX_ENTRY_BYTES {
            format!("{} KiB of keys and values", MAX_ENTRY_BYTES >> 10)
        } else if after.text_bytes > MAX_TEXT_BYTES {
            format!("{} KiB of text", MAX_TEXT_BYTES >> 10)
        } else {
            *self = after;
            return Ok(text);
        };
        Err(io::Error::other(format!("with it, the feature files would have more than {excess}")))
    }
}
