//! Reading a small text file, whatever the path turns out to be.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::{ConfigError, Problem};

/// The most that [`read_text`] reads.
pub const MAX_FILE_BYTES: u64 = 1 << 20;
/// For a pipe, such as a shell's `<(command)`, to deliver all of its text.
const PIPE_DEADLINE: Duration = Duration::from_secs(2);

/// Reads up to 1 MiB of UTF-8, or of UTF-16 that starts with a byte order mark. A pipe gets 2 s to end.
pub fn read_text(path: &Path) -> Result<String, ConfigError> {
    decode(path, read_bytes(path))
}

/// Like [`read_text`], for a file that need not exist.
pub fn read_text_if_found(path: &Path) -> Result<Option<String>, ConfigError> {
    match read_bytes(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => decode(path, read).map(Some),
    }
}

fn decode(path: &Path, read: io::Result<Vec<u8>>) -> Result<String, ConfigError> {
    let bytes = read.map_err(|error| Problem::new(format_args!("cannot read: {error}")).in_file(path))?;
    to_text(&bytes).ok_or_else(|| Problem::new("not text in UTF-8 or UTF-16").in_file(path))
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let deadline = Instant::now() + PIPE_DEADLINE;
    // A pipe that has no writer yet reads as empty, which would pass for a file of defaults.
    if file.metadata()?.file_type().is_fifo() {
        wait_for_input(&file, deadline)?;
    }
    let mut bytes = Vec::new();
    let mut limited = (&file).take(MAX_FILE_BYTES + 1);
    loop {
        match limited.read_to_end(&mut bytes) {
            Ok(_) if limited.limit() == 0 => return Err(io::Error::other("larger than 1 MiB")),
            Ok(_) => return Ok(bytes),
            Err(error) if error.kind() == ErrorKind::WouldBlock => wait_for_input(&file, deadline)?,
            Err(error) => return Err(error),
        }
    }
}

fn wait_for_input(file: &File, deadline: Instant) -> io::Result<()> {
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        let left = Timespec::try_from(left).map_err(io::Error::other)?;
        match poll(&mut [PollFd::new(file, PollFlags::IN)], Some(&left)) {
            Ok(0) | Err(Errno::INTR) => {}
            Ok(_) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
    Err(io::Error::new(ErrorKind::TimedOut, format!("its text did not end within {PIPE_DEADLINE:?}")))
}

fn to_text(bytes: &[u8]) -> Option<String> {
    let from_utf16 = |bytes: &[u8], to_unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().copied().map(to_unit)).collect::<Result<_, _>>().ok(),
        _ => None,
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => str::from_utf8(rest).ok().map(str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encodings() {
        let utf16 = |to_bytes: fn(u16) -> [u8; 2]| "\u{feff}a: é".encode_utf16().flat_map(to_bytes).collect::<Vec<_>>();
        for bytes in ["a: é".into(), "\u{feff}a: é".into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            assert_eq!(to_text(&bytes).as_deref(), Some("a: é"));
        }
        for bytes in [&b"a: \xe9"[..], b"\xff\xfea", b"\xff\xfe\x00\xd8"] {
            assert_eq!(to_text(bytes), None);
        }
    }

    #[test]
    fn what_is_not_a_small_file_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        File::create(path("full")).unwrap().set_len(MAX_FILE_BYTES).unwrap();
        File::create(path("large")).unwrap().set_len(1 << 30).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, path("pipe"), Mode::RWXU).unwrap();
        assert!(read_text(&path("full")).is_ok());
        for (name, cause) in [("large", "1 MiB"), ("pipe", "did not end"), ("none", "No such"), (".", "directory")] {
            let message = read_text(&path(name)).unwrap_err().to_string();
            assert!(message.starts_with(path(name).to_str().unwrap()) && message.contains(cause), "{message}");
        }
    }

    #[test]
    fn a_pipe_is_read_when_its_writer_comes_late() {
        let folder = tempfile::tempdir().unwrap();
        let pipe = folder.path().join("pipe");
        rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, Mode::RWXU).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(50));
                std::fs::write(&pipe, "a: 1").unwrap();
            });
            assert_eq!(read_text(&pipe).unwrap(), "a: 1");
        });
    }
}
