//! What one object may cost.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use nodewise_template::{Exhausted, Meter, Regex, RegexError};

use super::{Error, quoted};

pub(super) const MAX_RULES: usize = 4096;
const MAX_PATTERNS: usize = 256;
const MAX_PATTERN_BYTES: usize = 16 * 1024;
/// Of all of an object's regular expressions. It bounds the time to compile them too.
const MAX_COMPILED_BYTES: usize = 4 << 20;
/// Of all of an object's expressions, searches and templates on one node.
const MAX_STEPS: usize = 100_000_000;
const MAX_EXPANSIONS: usize = 1024;
const MAX_TEMPLATE_ELEMENTS: usize = 64 * 1024;
const MAX_TEMPLATE_OUTPUT_BYTES: usize = 256 * 1024;

/// One object's regular expressions. Each is compiled once, however often it is used.
#[derive(Default)]
pub(super) struct Patterns {
    known: BTreeMap<String, Result<Arc<Regex>, String>>,
    compiled_bytes: usize,
}

impl Patterns {
    pub fn compile(&mut self, pattern: &str) -> Result<Arc<Regex>, String> {
        if let Some(known) = self.known.get(pattern) {
            return known.clone();
        }
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(format!("a regular expression may have at most {MAX_PATTERN_BYTES} bytes"));
        }
        if self.known.len() >= MAX_PATTERNS {
            return Err(format!("one object may have at most {MAX_PATTERNS} different regular expressions"));
        }
        self.check_size()?;
        let compiled = Regex::new(pattern);
        self.compiled_bytes += match &compiled {
            Ok(regex) => regex.effort(),
            // One that is refused has been built in part.
            Err(RegexError::TooLarge) => MAX_COMPILED_BYTES / 4,
            Err(_) => MAX_COMPILED_BYTES / 64,
        };
        if compiled.is_ok() {
            self.check_size()?;
        }
        let compiled =
            compiled.map(Arc::new).map_err(|error| format!("{} is not a regular expression: {error}", quoted(pattern)));
        self.known.insert(pattern.to_owned(), compiled.clone());
        compiled
    }

    fn check_size(&self) -> Result<(), String> {
        if self.compiled_bytes > MAX_COMPILED_BYTES {
            return Err(format!(
                "the regular expressions of one object may compile to at most {MAX_COMPILED_BYTES} bytes"
            ));
        }
        Ok(())
    }
}

/// Pays for work before it is done.
pub(super) fn work(meter: &Meter, steps: usize) -> Result<(), Error> {
    meter.spend(steps).map_err(out_of_steps)
}

pub(super) fn out_of_steps(_: Exhausted) -> Error {
    static ERROR: LazyLock<Error> = LazyLock::new(|| {
        format!("too much work: the rules of one object may take at most {MAX_STEPS} steps for a node").into()
    });
    ERROR.clone()
}

/// The steps to find a text among `count` sorted ones.
pub(super) fn lookup_steps(text: &str, count: usize) -> usize {
    (count.max(1).ilog2() as usize + 1) * (12 + text.len() / 2)
}

/// What one object has used on one node. Each expansion of a template has its own bounds besides.
pub(super) struct Budget {
    pub meter: Meter,
    expansions: usize,
    elements: usize,
    output_bytes: usize,
}

impl Budget {
    pub fn new() -> Self {
        Self { meter: Meter::new(MAX_STEPS), expansions: 0, elements: 0, output_bytes: 0 }
    }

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
