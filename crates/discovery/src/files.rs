//! Bounded reads that tell "it is not there" from "it cannot be read", in few system calls.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use rustix::fs::{Access, AtFlags, CWD, Mode, OFlags, RawDir, accessat, fstatfs, openat, readlinkat};
use rustix::io::{Errno, pread};

/// The largest file that we read is a kernel's configuration, of about 300 kB.
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_ENTRIES: usize = 1 << 16;
/// Opening a pipe must not wait for a writer.
const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK).union(OFlags::NOCTTY);

pub(crate) type Result<T> = std::result::Result<T, ReadError>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub(crate) struct ReadError {
    path: PathBuf,
    cause: String,
    pub kind: ErrorKind,
}

impl ReadError {
    pub fn new(path: impl Into<PathBuf>, cause: impl Into<io::Error>) -> Self {
        let cause = cause.into();
        Self { path: path.into(), kind: cause.kind(), cause: cause.to_string() }
    }

    /// For a file that makes no sense.
    pub fn invalid(path: impl Into<PathBuf>, cause: impl Display) -> Self {
        Self { path: path.into(), kind: ErrorKind::InvalidData, cause: cause.to_string() }
    }
}

/// An open directory. Reading below it spares the kernel the walk to it, which in sysfs is most of the cost.
pub(crate) struct Directory {
    descriptor: OwnedFd,
    pub path: PathBuf,
}

pub(crate) struct Entry {
    pub name: String,
    pub inode: u64,
}

impl Directory {
    pub fn open(path: PathBuf) -> Result<Self> {
        match openat(CWD, &path, READ | OFlags::DIRECTORY, Mode::empty()) {
            Ok(descriptor) => Ok(Self { descriptor, path }),
            Err(errno) => Err(ReadError::new(path, errno)),
        }
    }

    /// A directory below this one, if it is there.
    pub fn child(&self, name: &str) -> Result<Option<Self>> {
        let opened = openat(&self.descriptor, name, READ | OFlags::DIRECTORY, Mode::empty());
        // A device that leaves takes its name along, so a file in its place is not that.
        if opened.as_ref().is_err_and(|errno| *errno == Errno::NOTDIR) {
            return Err(self.invalid(name, "it is no directory"));
        }
        Ok(self.if_present(name, opened)?.map(|descriptor| Self { descriptor, path: self.path.join(name) }))
    }

    /// A directory that every kernel has.
    pub fn required_child(&self, name: &str) -> Result<Self> {
        self.child(name)?.ok_or_else(|| self.missing(name))
    }

    /// Sorted by name. It can be asked only once.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let (mut reader, mut entries) = (RawDir::new(self.descriptor.as_fd(), &mut buffer), Vec::new());
        while let Some(entry) = reader.next() {
            let Some(entry) = self.if_present("", entry)? else { break };
            let name = entry.file_name().to_string_lossy();
            if entries.len() == MAX_ENTRIES {
                return Err(ReadError::invalid(&self.path, format_args!("it has more than {MAX_ENTRIES} entries")));
            } else if name != "." && name != ".." {
                entries.push(Entry { name: name.into_owned(), inode: entry.ino() });
            }
        }
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// The sorted names in this directory. It can be asked only once.
    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.entries()?.into_iter().map(|entry| entry.name).collect())
    }

    /// The sorted names in a directory below this one. There are none if it is absent.
    pub fn list(&self, name: &str) -> Result<Vec<String>> {
        self.child(name)?.map_or(Ok(Vec::new()), |child| child.names())
    }

    /// The trimmed first page of a file, which is all of an attribute. Nothing if it is absent or has no value now.
    pub fn read(&self, name: &str) -> Result<Option<String>> {
        let mut page = [0; 4096];
        // A positioned read fails on a pipe, which would otherwise pass for an empty file.
        let length = openat(&self.descriptor, name, READ, Mode::empty()).and_then(|file| pread(file, &mut page, 0));
        Ok(self.if_present(name, length)?.map(|length| String::from_utf8_lossy(&page[..length]).trim().to_owned()))
    }

    /// The last name in the target of a link.
    pub fn link_name(&self, name: &str) -> Option<String> {
        let target = readlinkat(&self.descriptor, name, Vec::new()).ok()?;
        target.to_str().ok()?.rsplit('/').next().map(str::to_owned)
    }

    pub fn has(&self, name: &str) -> Result<bool> {
        Ok(self.if_present(name, accessat(&self.descriptor, name, Access::EXISTS, AtFlags::empty()))?.is_some())
    }

    /// Whether the kernel itself serves it, and so its rules on what can change hold.
    pub fn is_sysfs(&self) -> bool {
        const SYSFS_MAGIC: rustix::fs::FsWord = 0x6265_6572;
        fstatfs(&self.descriptor).is_ok_and(|filesystem| filesystem.f_type == SYSFS_MAGIC)
    }

    pub fn invalid(&self, name: &str, cause: &str) -> ReadError {
        ReadError::invalid(self.path.join(name), cause)
    }

    pub fn missing(&self, name: &str) -> ReadError {
        ReadError::new(self.path.join(name), Errno::NOENT)
    }

    /// The last three are how drivers say that a device is leaving or is off.
    fn if_present<T>(&self, name: &str, result: rustix::io::Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::NODEV | Errno::NXIO | Errno::INVAL) => Ok(None),
            Err(errno) => Err(ReadError::new(self.path.join(name), errno)),
        }
    }
}

/// The text of a whole file. A name that ends in `.gz` is unpacked.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let is_packed = path.extension().is_some_and(|extension| extension == "gz");
    let bytes = open_regular(path).and_then(|file| {
        if is_packed { read_all(GzDecoder::new(file), MAX_FILE_BYTES) } else { read_all(file, MAX_FILE_BYTES) }
    });
    Ok(encoding_rs::UTF_8.decode(&bytes.map_err(|cause| ReadError::new(path, cause))?).0.into_owned())
}

/// The first of these files that can be read, else the most telling error.
pub(crate) fn read_first(first: &Path, others: impl IntoIterator<Item = PathBuf>) -> Result<String> {
    others.into_iter().fold(read_text(first), |result, path| match result {
        Ok(text) => Ok(text),
        Err(earlier) if earlier.kind == ErrorKind::NotFound => read_text(&path),
        Err(earlier) => read_text(&path).map_err(|_| earlier),
    })
}

pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    let file = File::from(openat(CWD, path, READ, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

pub(crate) fn read_all(reader: impl Read, most_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    if reader.take(most_bytes + 1).read_to_end(&mut bytes)? as u64 > most_bytes {
        return Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than {} KiB", most_bytes >> 10)));
    }
    Ok(bytes)
}
