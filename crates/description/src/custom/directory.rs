//! Reads `custom.d` and the directories directly in it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use nodewise_runtime::config::read_text;

const MAX_ENTRIES: usize = 1024;
const MAX_TOTAL_BYTES: usize = 4 << 20;

/// Each file's text. What cannot be read, be it a directory, has the cause instead.
pub type Texts = Vec<(PathBuf, Result<String, String>)>;

/// A directory that is not there has no files.
pub fn read_directory(directory: &Path) -> Texts {
    let mut walk = Walk { texts: Vec::new(), entries: 0, bytes: 0 };
    walk.visit(directory, true);
    if walk.is_over_limit() {
        let cause = format!("{} has more than {MAX_ENTRIES} entries or 4 MiB of rules", directory.display());
        return vec![(directory.to_owned(), Err(cause))];
    }
    walk.texts
}

struct Walk {
    texts: Texts,
    entries: usize,
    bytes: usize,
}

impl Walk {
    fn is_over_limit(&self) -> bool {
        self.entries > MAX_ENTRIES || self.bytes > MAX_TOTAL_BYTES
    }

    fn visit(&mut self, directory: &Path, descend: bool) {
        let listed = std::fs::read_dir(directory).and_then(|entries| {
            entries.take(MAX_ENTRIES + 1).map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()
        });
        let paths = match listed {
            Ok(paths) => paths,
            Err(error) if error.kind() == ErrorKind::NotFound => return,
            Err(error) => {
                let cause = format!("{}: cannot list: {error}", directory.display());
                return self.texts.push((directory.to_owned(), Err(cause)));
            }
        };
        self.entries += paths.len();
        for path in paths {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            match path.metadata() {
                _ if self.is_over_limit() => return,
                // A mounted ConfigMap has its files a second time, below names such as `..data`.
                Ok(found) if found.is_dir() && descend && !name.starts_with(b"..") => self.visit(&path, false),
                Ok(found) if !found.is_file() => {}
                _ if name.starts_with(b".") => {}
                _ => {
                    let text = read_text(&path).map_err(|error| error.to_string());
                    self.bytes += text.as_ref().map_or(0, String::len);
                    self.texts.push((path, text));
                }
            }
        }
    }
}
