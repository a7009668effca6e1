//! The body of `/metrics`, compressed as it is written. Its plain text can be ten times the size, and is never held whole.

use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::metrics::Format;

/// Little enough to stay in the CPU's cache until it is compressed.
const CHUNK_BYTES: usize = 16 * 1024;

/// How a client wants the metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Representation {
    /// How they are written down.
    pub format: Format,
    /// Whether that is then compressed.
    pub is_gzipped: bool,
}

/// Collects text, and gives it back as it is or gzipped.
pub struct BodyWriter {
    pending: String,
    encoder: Option<GzEncoder<Vec<u8>>>,
}

impl BodyWriter {
    /// `expected_bytes` is a guess at the size of the finished body.
    pub fn new(is_gzipped: bool, expected_bytes: usize) -> Self {
        let encoder = is_gzipped.then(|| GzEncoder::new(Vec::with_capacity(expected_bytes), Compression::fast()));
        Self { pending: String::with_capacity(if is_gzipped { 2 * CHUNK_BYTES } else { expected_bytes }), encoder }
    }

    /// The end of the text, to be added to. Ask for it anew every few lines.
    pub fn tail(&mut self) -> &mut String {
        if self.pending.len() >= CHUNK_BYTES {
            self.compress_pending();
        }
        &mut self.pending
    }

    /// The whole body.
    pub fn finish(mut self) -> Bytes {
        self.compress_pending();
        self.encoder.map_or_else(|| self.pending.into(), |encoder| encoder.finish().unwrap_or_default().into())
    }

    fn compress_pending(&mut self) {
        if let Some(encoder) = &mut self.encoder {
            let _infallible = encoder.write_all(self.pending.as_bytes());
            self.pending.clear();
        }
    }
}

pub(super) fn gzip(plain: &[u8]) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    let _infallible = encoder.write_all(plain);
    encoder.finish().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gzipped_body_is_the_plain_one_and_little_of_that_is_ever_held() {
        let (mut plain, mut gzipped) = (BodyWriter::new(false, 0), BodyWriter::new(true, 0));
        for line in (0..20_000).map(|number| format!("é{number}\n")) {
            plain.tail().push_str(&line);
            gzipped.tail().push_str(&line);
            assert!(gzipped.pending.len() < CHUNK_BYTES + line.len());
        }
        let unzipped = std::io::read_to_string(flate2::read::GzDecoder::new(&*gzipped.finish())).unwrap();
        assert!(unzipped.lines().count() == 20_000 && unzipped == plain.finish());
    }
}
