//! The host's files, wherever they are mounted. Paths are written without the leading `/`.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;

/// The largest file that we read is a kernel's configuration, of about 300 kB.
const MAX_FILE_BYTES: u64 = 4 << 20;

pub(crate) type Result<T> = std::result::Result<T, ReadError>;

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub(crate) struct ReadError {
    path: PathBuf,
    cause: io::Error,
}

/// The machine whose features are read.
#[derive(Clone, Debug)]
pub struct Host {
    root: Option<PathBuf>,
    pub(crate) node_name: String,
}

impl Host {
    /// With a `root`, every file is read below it. Without one, `/sys` is read at `/host-sys` if that exists, and
    /// likewise `/boot`, `/etc`, `/lib` and `/usr`; that is how Node Feature Discovery's pods mount them.
    pub fn new(node_name: String, root: Option<PathBuf>) -> Self {
        Self { root, node_name }
    }

    fn locate(&self, path: &str) -> PathBuf {
        let top = path.split('/').next().unwrap_or_default();
        match &self.root {
            Some(root) => root.join(path),
            // What we read in procfs is the same in every container.
            None if top != "proc" && Path::new(&format!("/host-{top}")).exists() => format!("/host-{path}").into(),
            None => Path::new("/").join(path),
        }
    }

    /// The trimmed text of a file that must exist. A name that ends in `.gz` is unpacked.
    pub(crate) fn read(&self, path: &str) -> Result<String> {
        let path = self.locate(path);
        read_text(&path).map_err(|cause| ReadError { path, cause })
    }

    /// The text of a file whose absence is a fact about the machine.
    pub(crate) fn read_if_present(&self, path: &str) -> Result<Option<String>> {
        self.if_present(path, self.read(path))
    }

    /// The text of a cpufreq file. That of an offline CPU is missing, or refuses to be read.
    #[cfg(target_arch = "x86_64")]
    pub(crate) fn read_if_online(&self, path: &str) -> Result<Option<String>> {
        match self.read_if_present(path) {
            Err(error) if error.cause.kind() == ErrorKind::ResourceBusy => Ok(None),
            result => result,
        }
    }

    /// The first of these files that can be read, else the most telling error.
    pub(crate) fn read_first(&self, first: &str, others: &[String]) -> Result<String> {
        others.iter().fold(self.read(first), |result, path| match result {
            Ok(text) => Ok(text),
            Err(earlier) if earlier.cause.kind() == ErrorKind::NotFound => self.read(path),
            Err(earlier) => self.read(path).map_err(|_| earlier),
        })
    }

    pub(crate) fn exists(&self, path: &str) -> Result<bool> {
        let located = self.locate(path);
        let result = fs::metadata(&located).map_err(|cause| ReadError { path: located, cause });
        Ok(self.if_present(path, result)?.is_some())
    }

    /// The names in a directory, sorted. There are none if it is absent.
    pub(crate) fn list(&self, path: &str) -> Result<Vec<String>> {
        let located = self.locate(path);
        let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
        let result = fs::read_dir(&located).and_then(|entries| entries.map(name).collect());
        let mut names: Vec<String> =
            self.if_present(path, result.map_err(|cause| ReadError { path: located, cause }))?.unwrap_or_default();
        names.sort_unstable();
        Ok(names)
    }

    /// A file that is missing because all of sysfs is says nothing about the machine.
    fn if_present<T>(&self, path: &str, result: Result<T>) -> Result<Option<T>> {
        let is_mounted = || !path.starts_with("sys/") || self.locate("sys/devices").exists();
        match result {
            Err(error) if error.cause.kind() == ErrorKind::NotFound && is_mounted() => Ok(None),
            result => result.map(Some),
        }
    }

    /// The error for a file whose text makes no sense.
    pub(crate) fn invalid(&self, path: &str, cause: &str) -> ReadError {
        ReadError { path: self.locate(path), cause: io::Error::other(cause) }
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    let file = File::open(path)?;
    let packed = path.extension().is_some_and(|extension| extension == "gz");
    let reader: Box<dyn Read> = if packed { Box::new(GzDecoder::new(file)) } else { Box::new(file) };
    let mut bytes = Vec::with_capacity(256);
    if reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 4 MiB"));
    }
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().to_owned())
}
