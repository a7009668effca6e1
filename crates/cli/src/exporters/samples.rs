//! Prometheus' text format, read as it arrives, so that only the wanted samples take memory.

use std::io::{self, Write};

const MAX_PAGE_BYTES: usize = 64 << 20;
const MAX_LINE_BYTES: usize = 64 << 10;
const MAX_KEPT_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub name: &'static str,
    labels: Vec<(String, String)>,
    /// It is finite.
    pub value: f64,
}

impl Sample {
    /// Empty if it has none, as in PromQL.
    pub fn label(&self, name: &str) -> &str {
        self.labels.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }
}

pub(super) struct Parser<'a> {
    wanted: &'a [&'static str],
    line: Vec<u8>,
    read_bytes: usize,
    kept_bytes: usize,
    samples: Vec<Sample>,
}

impl<'a> Parser<'a> {
    pub fn new(wanted: &'a [&'static str]) -> Self {
        Self { wanted, line: Vec::new(), read_bytes: 0, kept_bytes: 0, samples: Vec::new() }
    }

    pub fn finish(mut self) -> io::Result<Vec<Sample>> {
        self.end_line().map(|()| self.samples)
    }

    fn end_line(&mut self) -> io::Result<()> {
        let first_word = self.line.split(|byte| matches!(byte, b'{' | b' ')).next().unwrap_or_default();
        if let Some(name) = self.wanted.iter().find(|name| name.as_bytes() == first_word) {
            let sample = sample(name, &String::from_utf8_lossy(&self.line));
            let sample = sample.ok_or_else(|| io::Error::other(format!("a line of {name} is not a sample")))?;
            self.kept_bytes += self.line.len();
            self.samples.extend(sample.value.is_finite().then_some(sample));
        }
        self.line.clear();
        Ok(())
    }
}

impl Write for Parser<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.read_bytes += bytes.len();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if self.line.len() > MAX_LINE_BYTES {
                return Err(io::Error::other(format!("a line has more than {} KiB", MAX_LINE_BYTES >> 10)));
            }
            if piece.ends_with(b"\n") {
                self.end_line()?;
            }
        }
        if self.read_bytes > MAX_PAGE_BYTES || self.kept_bytes > MAX_KEPT_BYTES {
            return Err(io::Error::other("there are too many; take `process` out of the metric levels"));
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn sample(name: &'static str, line: &str) -> Option<Sample> {
    let (mut rest, mut labels) = (line.strip_prefix(name)?, Vec::new());
    if let Some(inside) = rest.strip_prefix('{') {
        rest = inside;
        while !rest.starts_with('}') {
            let (key, after_key) = rest.split_once("=\"")?;
            let (value, after_value) = quoted(after_key)?;
            labels.push((key.to_owned(), value));
            rest = after_value.trim_start_matches([',', ' ']);
        }
        rest = rest.strip_prefix('}')?;
    }
    Some(Sample { name, labels, value: rest.split_whitespace().next()?.parse().ok()? })
}

/// The text up to the closing quote, and what follows that.
fn quoted(text: &str) -> Option<(String, &str)> {
    let (mut value, mut rest) = (String::new(), text.chars());
    loop {
        match rest.next()? {
            '"' => return Some((value, rest.as_str())),
            '\\' => value.push(rest.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })?),
            plain => value.push(plain),
        }
    }
}

#[cfg(test)]
pub fn parse(page: &str, wanted: &[&'static str]) -> io::Result<Vec<Sample>> {
    let mut parser = Parser::new(wanted);
    parser.write_all(page.as_bytes())?;
    parser.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = "# HELP a Text.\na{x=\"é}, \\\"\\\\\\n\",y=\"\"} 1.5e3 17\nab 2\na NaN\nb{broken\na 4";

    #[test]
    fn only_wanted_numbers_are_kept_however_the_page_is_cut() {
        let whole = parse(PAGE, &["a"]).unwrap();
        let found: Vec<_> = whole.iter().map(|sample| (sample.label("x"), sample.value)).collect();
        assert_eq!(found, [("é}, \"\\\n", 1500.0), ("", 4.0)]);
        for size in 1..PAGE.len() {
            let mut parser = Parser::new(&["a"]);
            PAGE.as_bytes().chunks(size).for_each(|chunk| parser.write_all(chunk).unwrap());
            assert_eq!(parser.finish().unwrap(), whole);
        }
    }

    #[test]
    fn a_broken_or_endless_page_is_an_error() {
        assert_eq!(parse(PAGE, &["b"]).unwrap_err().to_string(), "a line of b is not a sample");
        assert!(parse(&"x".repeat(MAX_LINE_BYTES + 1), &[]).unwrap_err().to_string().contains("64 KiB"));
        let mut parser = Parser { read_bytes: MAX_PAGE_BYTES, ..Parser::new(&[]) };
        assert!(parser.write(b"\n").unwrap_err().to_string().contains("too many"));
    }
}
