//! Go's templates and regular expressions, as NFD's rules use them. It does no I/O and has no clock.
//!
//! [`Template`] is `text/template` with `missingkey=error` and Sprig's deterministic functions, [`Regex`] is `regexp`,
//! and [`Version`] is the loose semantic version of `Masterminds/semver`.
//!
//! The engine is our own. The nearest crate, `gtmpl-ng`, compares values of types that Go refuses to compare and lacks
//! much of Sprig. It also counts loop rounds and bounds time by the clock, while a rule must give the same result on
//! a busy machine as on an idle one, which takes a budget that every function pays into.

mod budget;
mod constraint;
mod error;
mod format;
mod functions;
mod meter;
mod number;
mod regex;
mod render;
mod syntax;
mod value;
mod version;

pub use error::TemplateError;
pub use meter::{Exhausted, Meter};
pub use regex::{Regex, RegexError};
pub use value::Value;
pub use version::{Version, VersionError};

use budget::MAX_SOURCE_BYTES;
use error::fault;

/// A parsed template.
#[derive(Debug)]
pub struct Template {
    definitions: syntax::Definitions,
}

impl Template {
    /// Parses a template. A function that is not known is an error here, even in a branch that never runs.
    pub fn parse(source: &str) -> Result<Self, TemplateError> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(fault!("the template has {} bytes, and may have {MAX_SOURCE_BYTES}", source.len()).at(1));
        }
        Ok(Self { definitions: syntax::parse(source)? })
    }

    /// Runs the template with `data` as its dot. Work, memory and output are bounded, and `data` is never changed.
    pub fn render(&self, data: &Value) -> Result<String, TemplateError> {
        self.render_within(data, &Meter::new(usize::MAX))
    }

    /// As [`render`](Self::render), but takes no more steps than `meter` has left, and pays for them even if it fails.
    pub fn render_within(&self, data: &Value, meter: &Meter) -> Result<String, TemplateError> {
        render::render(&self.definitions, data, meter)
    }
}
