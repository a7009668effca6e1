//! A page of metrics.

/// In either of Prometheus' text formats, with no timestamps.
pub struct Page(pub String);

impl Page {
    /// The values of a metric's series that have each of these texts among their labels.
    pub fn values<'a>(&'a self, name: &'a str, labels: &'a [&str]) -> impl Iterator<Item = f64> + 'a {
        self.0.lines().filter_map(move |line| {
            let rest = line.strip_prefix(name).filter(|rest| rest.starts_with(['{', ' ']))?;
            let (has, value) = rest.rsplit_once(' ')?;
            labels.iter().all(|label| has.contains(label)).then(|| value.parse().ok())?
        })
    }

    pub fn sum(&self, name: &str, labels: &[&str]) -> f64 {
        // `sum` of nothing is minus zero.
        self.values(name, labels).fold(0.0, |sum, value| sum + value)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_named_metrics_matching_series_count() {
        let text = "# HELP a 9\na{x=\"1\",y=\"p q\"} 1.5\na{x=\"1\"} 2e1\na{x=\"2\"} 4\na_total{x=\"1\"} 8\nb 3\n";
        let page = super::Page(text.to_owned());
        assert_eq!(page.values("a", &["x=\"1\""]).collect::<Vec<_>>(), [1.5, 20.0]);
        assert_eq!(page.values("a", &["x=\"1\"", "y="]).collect::<Vec<_>>(), [1.5]);
        assert_eq!(page.values("b", &[]).collect::<Vec<_>>(), [3.0]);
    }
}
