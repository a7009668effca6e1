//! What goes wrong, and where.

/// A cause quotes parts of the template and of its values, which can be long.
const MAX_CAUSE_CHARS: usize = 300;

/// Why a template could not be parsed or rendered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("template line {line}: {cause}")]
pub struct TemplateError {
    line: u32,
    cause: String,
}

impl TemplateError {
    /// The line of the template, counted from one.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// What is wrong, on one line.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

/// A cause that has no line yet.
pub(crate) struct Fault {
    pub cause: Box<str>,
    /// Something grew past its bound, and the work of making it has not been paid for.
    pub is_overflow: bool,
}

pub(crate) type Outcome<T> = Result<T, Fault>;

impl Fault {
    pub fn overflow(self) -> Self {
        Self { is_overflow: true, ..self }
    }

    pub fn at(self, line: u32) -> TemplateError {
        let mut chars = self.cause.chars().map(|c| if c.is_control() || c.is_whitespace() { ' ' } else { c });
        let mut cause: String = chars.by_ref().take(MAX_CAUSE_CHARS).collect();
        if chars.next().is_some() {
            cause.push_str("...");
        }
        TemplateError { line, cause }
    }
}

impl<E: std::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self { cause: error.to_string().into(), is_overflow: false }
    }
}

/// A [`Fault`] with a formatted cause.
macro_rules! fault {
    ($($cause:tt)*) => { $crate::error::Fault { cause: format!($($cause)*).into(), is_overflow: false } };
}
pub(crate) use fault;
