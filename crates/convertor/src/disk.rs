//! The host's files. Every change is atomic, durable once it returns, and can be repeated.

use std::ffi::OsString;
use std::fmt::Write as _;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::host::Host;

pub const PUBLIC: u32 = 0o644;
pub const SECRET: u32 = 0o600;
pub const EXECUTABLE: u32 = 0o755;

const MOST_BYTES: u64 = 4 << 20;
const PROGRAM_DIRECTORIES: [&str; 7] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/run/current-system/sw/bin"];

#[derive(Clone, Copy)]
pub struct Disk<'a>(pub &'a dyn Host);

impl Disk<'_> {
    /// Where this process finds a path of the host.
    pub fn real(self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.0.root().join(path.strip_prefix("/").unwrap_or(path))
    }

    /// A dangling link exists too.
    pub fn exists(self, path: impl AsRef<Path>) -> bool {
        self.real(path).symlink_metadata().is_ok()
    }

    pub fn open(self, path: impl AsRef<Path>) -> Result<File> {
        File::open(self.real(&path)).with_context(|| cannot("read", path))
    }

    pub fn read(self, path: impl AsRef<Path>) -> Result<String> {
        let mut bytes = Vec::new();
        self.open(&path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes).with_context(|| cannot("read", &path))?;
        ensure!(bytes.len() as u64 <= MOST_BYTES, "{} is too large", path.as_ref().display());
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn holds(self, path: &str, text: &str) -> bool {
        self.read(path).is_ok_and(|found| found == text)
    }

    /// The paths in a directory, sorted. One that cannot be read has none.
    pub fn list(self, directory: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.real(&directory)).into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(|entry| directory.as_ref().join(entry.file_name())).collect();
        paths.sort();
        paths
    }

    pub fn find_program(self, name: &str) -> Result<PathBuf> {
        let mut candidates = PROGRAM_DIRECTORIES.iter().map(|directory| Path::new(directory).join(name));
        candidates.find(|path| self.real(path).is_file()).with_context(|| format!("the host has no program {name}"))
    }

    pub fn write(self, path: &str, text: &str, mode: u32) -> Result<()> {
        if self.holds(path, text) { Ok(()) } else { self.fill(path, text.as_bytes(), mode) }
    }

    pub fn fill(self, path: impl AsRef<Path>, mut content: impl Read, mode: u32) -> Result<()> {
        let (target, temporary) = (self.real(&path), self.real(temporary(path.as_ref())));
        let mut attempt = || {
            self.make_parents(&target)?;
            absent_is_fine(fs::remove_file(&temporary))?;
            let mut file = File::options().write(true).create_new(true).mode(SECRET).open(&temporary)?;
            io::copy(&mut content, &mut file)?;
            file.set_permissions(Permissions::from_mode(mode))?;
            self.0.sync(&file)?;
            drop(file);
            fs::rename(&temporary, &target)?;
            self.sync_parent(&target)
        };
        // Half a program may be what has filled the disk, and rolling back needs room.
        attempt().inspect_err(|_| drop(fs::remove_file(&temporary))).with_context(|| cannot("write", path))
    }

    pub fn link(self, path: &str, target: &str) -> Result<()> {
        let link = self.real(path);
        if fs::read_link(&link).is_ok_and(|found| found == Path::new(target)) {
            return Ok(());
        }
        self.remove(path)?;
        let made = self.make_parents(&link).and_then(|()| symlink(target, &link));
        made.and_then(|()| self.sync_parent(&link)).with_context(|| cannot("create", path))
    }

    /// Within one directory.
    pub fn rename(self, from: &Path, to: &Path) -> Result<()> {
        let target = self.real(to);
        fs::rename(self.real(from), &target)
            .and_then(|()| self.sync_parent(&target))
            .with_context(|| cannot("move", from))
    }

    /// Removes a file or a whole tree, and what an interrupted write of it has left.
    pub fn remove(self, path: impl AsRef<Path>) -> Result<()> {
        for victim in [self.real(temporary(path.as_ref())), self.real(&path)] {
            let Ok(metadata) = victim.symlink_metadata() else { continue };
            let removed = if metadata.is_dir() { fs::remove_dir_all(&victim) } else { fs::remove_file(&victim) };
            absent_is_fine(removed)
                .and_then(|()| self.sync_parent(&victim))
                .with_context(|| cannot("remove", &path))?;
        }
        Ok(())
    }

    pub fn remove_if_empty(self, directory: impl AsRef<Path>) -> Result<()> {
        use ErrorKind::{DirectoryNotEmpty, NotADirectory, NotFound, ResourceBusy};
        let real = self.real(&directory);
        match fs::remove_dir(&real) {
            Err(error) if matches!(error.kind(), NotFound | DirectoryNotEmpty | NotADirectory | ResourceBusy) => Ok(()),
            removed => removed.and_then(|()| self.sync_parent(&real)).with_context(|| cannot("remove", directory)),
        }
    }

    fn make_parents(self, real: &Path) -> io::Result<()> {
        let missing: Vec<_> = real.ancestors().skip(1).take_while(|directory| !directory.exists()).collect();
        for directory in missing.into_iter().rev() {
            fs::create_dir(directory)?;
            // A container's umask may be 0.
            fs::set_permissions(directory, Permissions::from_mode(EXECUTABLE))?;
            self.sync_parent(directory)?;
        }
        Ok(())
    }

    fn sync_parent(self, real: &Path) -> io::Result<()> {
        real.parent().map_or(Ok(()), |parent| self.0.sync(&File::open(parent)?))
    }
}

/// A name beside a path, which systemd takes for neither a unit nor a drop-in.
pub fn sibling(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(".");
    name.extend([path.file_name().unwrap_or_default(), suffix.as_ref()]);
    path.with_file_name(name)
}

/// SHA-256, in hexadecimal.
pub fn digest(mut content: impl Read) -> io::Result<String> {
    let (mut hash, mut buffer) = (ring::digest::Context::new(&ring::digest::SHA256), vec![0; 64 << 10]);
    loop {
        match content.read(&mut buffer)? {
            0 => break,
            length => hash.update(&buffer[..length]),
        }
    }
    Ok(hash.finish().as_ref().iter().fold(String::new(), |mut text, byte| {
        write!(text, "{byte:02x}").ok();
        text
    }))
}

fn temporary(path: &Path) -> PathBuf {
    sibling(path, ".nodewise-new")
}

fn absent_is_fine(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn cannot(verb: &str, path: impl AsRef<Path>) -> String {
    format!("cannot {verb} {}", path.as_ref().display())
}
