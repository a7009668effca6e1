//! What one object may cost.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodewise_template::Regex;

use super::{Error, quoted};

pub(super) const MAX_RULES: usize = 4096;
const MAX_PATTERNS: usize = 256;
const MAX_PATTERN_BYTES: usize = 16 * 1024;
const MAX_EXPANSIONS: usize = 1024;
const MAX_TEMPLATE_ELEMENTS: usize = 64 * 1024;
const MAX_TEMPLATE_OUTPUT_BYTES: usize = 256 * 1024;

/// One object's regular expressions. Each is compiled once, however often it is used.
#[derive(Default)]
pub(super) struct Patterns(BTreeMap<String, Result<Arc<Regex>, String>>);

impl Patterns {
    pub fn compile(&mut self, pattern: &str) -> Result<Arc<Regex>, String> {
        if let Some(known) = self.0.get(pattern) {
            return known.clone();
        }
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(format!("a regular expression may have at most {MAX_PATTERN_BYTES} bytes"));
        }
        if self.0.len() >= MAX_PATTERNS {
            return Err(format!("one object may have at most {MAX_PATTERNS} different regular expressions"));
        }
        let compiled = Regex::new(pattern)
            .map(Arc::new)
            .map_err(|error| format!("{} is not a regular expression: {error}", quoted(pattern)));
        self.0.insert(pattern.to_owned(), compiled.clone());
        compiled
    }
}

/// What one object's templates have used on one node. Each expansion has its own bounds besides.
#[derive(Default)]
pub(super) struct Budget {
    expansions: usize,
    elements: usize,
    output_bytes: usize,
}

impl Budget {
    pub fn start_expansion(&mut self) -> Result<(), Error> {
        spend(&mut self.expansions, 1, MAX_EXPANSIONS, "expansions")
    }

    pub fn read_elements(&mut self, count: usize) -> Result<(), Error> {
        spend(&mut self.elements, count, MAX_TEMPLATE_ELEMENTS, "matched elements")
    }

    pub fn write_output(&mut self, bytes: usize) -> Result<(), Error> {
        spend(&mut self.output_bytes, bytes, MAX_TEMPLATE_OUTPUT_BYTES, "bytes of output")
    }
}

fn spend(used: &mut usize, amount: usize, limit: usize, what: &str) -> Result<(), Error> {
    *used = used.saturating_add(amount);
    if *used > limit {
        return Err(format!("the templates of one object may have at most {limit} {what} for a node").into());
    }
    Ok(())
}
