//! The lines of one feature file. Pure.

use std::collections::BTreeMap;
use std::time::SystemTime;

use nodewise_api_nfd::syntax::{check_key, check_value};

const MAX_FAULTS: usize = 10;

/// What a file says at one time.
#[derive(Debug, Default)]
pub(super) struct Parsed<'a> {
    pub features: BTreeMap<&'a str, &'a str>,
    pub labels: BTreeMap<&'a str, &'a str>,
    pub next_expiry: Option<SystemTime>,
    /// The first few, each with the number of its line.
    pub faults: Vec<(usize, String)>,
}

#[derive(Default)]
struct Directives {
    expiry: Option<SystemTime>,
    no_feature: bool,
    no_label: bool,
}

/// Every key and value, whether or not it has expired.
pub(super) fn entries(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| entry(line.trim()))
}

fn entry(line: &str) -> Option<(&str, &str)> {
    (!line.is_empty() && !line.starts_with('#')).then(|| line.split_once('=').unwrap_or((line, "true")))
}

pub(super) fn parse(text: &str, now: SystemTime) -> Parsed<'_> {
    let (mut parsed, mut directives) = (Parsed::default(), Directives::default());
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        let outcome = match (line.strip_prefix("# +"), entry(line)) {
            (Some(directive), _) => directives.obey(directive).map_err(|cause| format!("is ignored: {cause}")),
            (None, Some(entry)) if directives.expiry.is_none_or(|expiry| expiry > now) => {
                parsed.add(entry, &mut directives)
            }
            _ => Ok(()),
        };
        if let Err(fault) = outcome
            && parsed.faults.len() < MAX_FAULTS
        {
            parsed.faults.push((number, format!("{:?} {fault}", line.chars().take(100).collect::<String>())));
        }
    }
    parsed
}

impl<'a> Parsed<'a> {
    /// An entry that is no valid label is still added, because rules can match it.
    fn add(&mut self, (key, value): (&'a str, &'a str), directives: &mut Directives) -> Result<(), String> {
        let (no_feature, no_label) = (directives.no_feature, directives.no_label);
        (directives.no_feature, directives.no_label) = (false, false);
        for (entries, is_kept_out) in [(&mut self.features, no_feature), (&mut self.labels, no_label)] {
            let _earlier = if is_kept_out { entries.remove(key) } else { entries.insert(key, value) };
        }
        self.next_expiry = self.next_expiry.into_iter().chain(directives.expiry).min();
        if no_label {
            return Ok(());
        }
        check_key(key).and_then(|()| check_value(value)).map_err(|cause| format!("gives no label: {cause}"))
    }
}

impl Directives {
    fn obey(&mut self, directive: &str) -> Result<(), &'static str> {
        match directive.split_once('=').unwrap_or((directive, "")) {
            ("no-feature", _) => self.no_feature = true,
            ("no-label", _) => self.no_label = true,
            ("expiry-time", time) => self.expiry = expiry(time.trim())?,
            _ => return Err("the directives are expiry-time, no-feature and no-label"),
        }
        Ok(())
    }
}

/// Only RFC 3339 counts, so that an entry which never expired under Node Feature Discovery does not expire here.
fn expiry(text: &str) -> Result<Option<SystemTime>, &'static str> {
    const FAULT: &str = "the time must be written like 2030-01-31T23:59:00Z or 2030-01-31T23:59:00+01:00";
    let is_rfc_3339 = text.get(10..11) == Some("T")
        && text.get(16..17) == Some(":")
        && matches!(text.as_bytes(), [.., b'Z'] | [.., b'+' | b'-', _, _, b':', _, _]);
    match text.parse::<jiff::Timestamp>() {
        _ if !is_rfc_3339 => Err(FAULT),
        Ok(time) => Ok(Some(time.into())),
        // The usual way to say "never" is just past the last time that can be held.
        Err(_) if text.starts_with("9999-12-3") => Ok(None),
        Err(_) => Err(FAULT),
    }
}
