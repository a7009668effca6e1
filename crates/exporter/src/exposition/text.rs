//! Prometheus' text format, written directly: a registry would build and sort an object for each of many series.

/// A whole number of millionths of the metric's unit.
#[derive(Clone, Copy, Debug)]
pub struct Micro(pub u64);

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Counter,
    Gauge,
}

/// The series of one metric. Its header is written with the first of them.
pub struct Family<'a> {
    text: &'a mut String,
    name: &'a str,
    header: Option<(Kind, &'a str)>,
}

impl<'a> Family<'a> {
    pub fn new(text: &'a mut String, name: &'a str, kind: Kind, help: &'a str) -> Self {
        Self { text, name, header: Some((kind, help)) }
    }

    /// `labels` are rendered lists, none of them empty.
    pub fn series(&mut self, labels: &[&str], Micro(value): Micro) {
        if let Some((kind, help)) = self.header.take() {
            let kind = match kind {
                Kind::Counter => "counter",
                Kind::Gauge => "gauge",
            };
            self.text.extend(["# HELP ", self.name, " ", help, "\n# TYPE ", self.name, " ", kind, "\n"]);
        }
        self.text.push_str(self.name);
        for (index, list) in labels.iter().enumerate() {
            self.text.push(if index == 0 { '{' } else { ',' });
            self.text.push_str(list);
        }
        self.text.push_str("} ");

        let mut digits = itoa::Buffer::new();
        self.text.push_str(digits.format(value / 1_000_000));
        if let fraction @ 1.. = value % 1_000_000 {
            // The added million keeps the leading zeros.
            self.text.push('.');
            self.text.push_str(digits.format(1_000_000 + fraction)[1..].trim_end_matches('0'));
        }
        self.text.push('\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_exact_decimals() {
        let mut text = String::new();
        let mut family = Family::new(&mut text, "m", Kind::Gauge, "Help.");
        for value in [0, 1, 2_000_000, 10_050_000, u64::MAX] {
            family.series(&["a=\"1\"", "b=\"2\""], Micro(value));
        }
        let values: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("m{a=\"1\",b=\"2\"} ")).collect();
        assert_eq!(values, ["0", "0.000001", "2", "10.05", "18446744073709.551615"]);
        assert!(text.starts_with("# HELP m Help.\n# TYPE m gauge\nm{"));
    }
}
