//! From bytes to text.

use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, ensure};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use super::Fault;

/// The NodeFeatures of about a thousand nodes.
const MAX_MEBIBYTES: u64 = 128;
const BYTE_ORDER_MARK: char = '\u{feff}';

pub fn read_bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let (mut bytes, mut limited) = (Vec::new(), source.take((MAX_MEBIBYTES << 20) + 1));
    limited.read_to_end(&mut bytes)?;
    if limited.limit() == 0 {
        return Err(io::Error::other(format!("it is larger than {MAX_MEBIBYTES} MiB; split it")));
    }
    Ok(bytes)
}

pub fn read_standard_input() -> anyhow::Result<Vec<u8>> {
    static TAKEN: AtomicBool = AtomicBool::new(false);
    ensure!(!TAKEN.swap(true, Ordering::Relaxed), "standard input can be read only once; give - to one flag only");
    read_bounded(io::stdin().lock()).context("<stdin>: cannot read")
}

pub fn decode(file: &str, bytes: &[u8]) -> Result<String, Fault> {
    // YAML's own rule where there is no mark: a stream starts with an ASCII character.
    let unmarked = match bytes {
        [0, _, ..] => UTF_16BE,
        [_, 0, ..] => UTF_16LE,
        _ => UTF_8,
    };
    let (text, encoding, is_broken) = unmarked.decode(bytes);
    if let Some(offset) = text.find(|next| next == '\0' || (is_broken && next == char::REPLACEMENT_CHARACTER)) {
        let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        return Err(Fault::new(file, line, format!("this is not text in {}; save the file as UTF-8", encoding.name())));
    }
    if !text.contains(BYTE_ORDER_MARK) {
        return Ok(text.into_owned());
    }
    // Files that were joined keep their marks.
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    Ok(text.replace("\n\u{feff}", "\n").replace("}\u{feff}{", "}{"))
}
