//! The text formats, written directly: a registry would build and sort an object for each of many series.

use bytes::Bytes;
use nodewise_runtime::http::{BodyWriter, Representation};
use nodewise_runtime::metrics::{Format, Metrics};

/// A whole number of millionths of the metric's unit.
#[derive(Clone, Copy, Debug)]
pub struct Micro(pub u64);

impl Micro {
    pub fn whole(count: u64) -> Self {
        Self(count.saturating_mul(1_000_000))
    }
}

/// The body of one answer.
pub struct Page {
    body: BodyWriter,
    format: Format,
}

impl Page {
    pub fn new(Representation { format, is_gzipped }: Representation, expected_bytes: usize) -> Self {
        Self { body: BodyWriter::new(is_gzipped, expected_bytes), format }
    }

    /// A name that ends in `_total` is a counter's, and any other a gauge's. `help` is not escaped.
    pub fn family<'a>(&'a mut self, name: &'a str, help: &'a str) -> Family<'a> {
        Family { page: self, name, unwritten_help: Some(help) }
    }

    pub fn finish(mut self, own_metrics: &Metrics) -> Bytes {
        own_metrics.append(self.body.tail(), self.format);
        if self.format == Format::OpenMetrics {
            self.body.tail().push_str("# EOF\n");
        }
        self.body.finish()
    }
}

/// The series of one metric. Its header is written with the first of them.
pub struct Family<'a> {
    page: &'a mut Page,
    name: &'a str,
    unwritten_help: Option<&'a str>,
}

impl Family<'_> {
    /// `labels` are rendered lists, of which the first is not empty.
    pub fn series(&mut self, labels: &[&str], Micro(value): Micro) {
        let text = self.page.body.tail();
        if let Some(help) = self.unwritten_help.take() {
            let (name, kind) = match (self.name.strip_suffix("_total"), self.page.format) {
                (Some(stem), Format::OpenMetrics) => (stem, "counter"),
                (Some(_), Format::Text) => (self.name, "counter"),
                (None, _) => (self.name, "gauge"),
            };
            text.extend(["# HELP ", name, " ", help, "\n# TYPE ", name, " ", kind, "\n"]);
        }
        text.push_str(self.name);
        for (index, list) in labels.iter().filter(|list| !list.is_empty()).enumerate() {
            text.push(if index == 0 { '{' } else { ',' });
            text.push_str(list);
        }
        text.push_str("} ");

        let mut digits = itoa::Buffer::new();
        text.push_str(digits.format(value / 1_000_000));
        if let fraction @ 1.. = value % 1_000_000 {
            // The added million keeps the leading zeros.
            text.push('.');
            text.push_str(digits.format(1_000_000 + fraction)[1..].trim_end_matches('0'));
        }
        text.push('\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(format: Format) -> Page {
        Page::new(Representation { format, is_gzipped: false }, 0)
    }

    #[test]
    fn values_are_exact_decimals() {
        let mut page = plain(Format::Text);
        let mut family = page.family("m", "Help.");
        for value in [0, 1, 2_000_000, 10_050_000, u64::MAX] {
            family.series(&["a=\"1\"", "", "b=\"2\""], Micro(value));
        }
        let text = page.body.tail();
        let values: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("m{a=\"1\",b=\"2\"} ")).collect();
        assert_eq!(values, ["0", "0.000001", "2", "10.05", "18446744073709.551615"]);
        assert!(text.starts_with("# HELP m Help.\n# TYPE m gauge\nm{"));
    }

    #[test]
    fn open_metrics_names_a_counters_family_without_its_suffix() {
        for (format, family) in [(Format::Text, "m_total"), (Format::OpenMetrics, "m")] {
            let mut page = plain(format);
            page.family("m_total", "Help.").series(&["a=\"1\""], Micro::whole(2));
            assert_eq!(
                *page.body.tail(),
                format!("# HELP {family} Help.\n# TYPE {family} counter\nm_total{{a=\"1\"}} 2\n")
            );
        }
    }
}
