//! A stream of documents as kubectl reads it: a word alone decides its type, whatever field it is for.

use super::scalar::{self, Number};
pub use super::tree::Node;
use super::tree::{self, Value};

/// Why a text is no stream of documents.
#[derive(Debug)]
pub struct Malformed {
    /// It counts from 1.
    pub line: usize,
    /// The dotted path, or nothing.
    pub key: String,
    /// It quotes no value.
    pub cause: String,
}

impl Malformed {
    /// Whether a map has a key twice, of which kubectl would drop the first in silence.
    pub fn is_repeated_key(&self) -> bool {
        self.cause == tree::REPEATED_KEY
    }
}

/// What a node means.
pub enum Content<'a> {
    /// Nothing, `~` or `null`.
    Null,
    /// `yes`, `on` and `y` count too.
    Bool(bool),
    /// `0300` is octal.
    Signed(i64),
    /// Too large to be signed.
    Unsigned(u64),
    /// It need not be finite.
    Float(f64),
    /// All other scalars.
    Text(&'a str),
    /// Its items.
    List(&'a [Node]),
    /// Its keys and values, with merges resolved. Every key is a scalar.
    Map(&'a [(Node, Node)]),
}

impl<'a> Content<'a> {
    /// What a word means without quotes.
    pub fn of_word(word: &'a str) -> Self {
        match (scalar::boolean(word), scalar::number(word)) {
            _ if scalar::is_null(word) => Self::Null,
            (Some(boolean), _) => Self::Bool(boolean),
            (_, Some(Number::Signed(number))) => Self::Signed(number),
            (_, Some(Number::Unsigned(number))) => Self::Unsigned(number),
            (_, Some(Number::Float(number))) => Self::Float(number),
            (None, None) => Self::Text(word),
        }
    }
}

impl Node {
    /// Where it starts, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// What it means to kubectl.
    pub fn content(&self) -> Content<'_> {
        match &self.value {
            Value::Plain(word) => Content::of_word(word),
            Value::Text(text) => Content::Text(text),
            Value::List(items) => Content::List(items),
            Value::Map(entries) => Content::Map(entries),
        }
    }
}

/// The documents that are not empty. They nest at most 64 deep, and their aliases stand for at most 16 MiB.
pub fn documents(text: &str) -> Result<Vec<Node>, Malformed> {
    tree::each_document(text).map_err(|problem| Malformed {
        line: problem.line.unwrap_or(1),
        key: problem.key,
        cause: problem.cause,
    })
}
