//! The short ways to write an expression, which only the worker's own rules have. Each is checked as it is read.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use nodewise_api_nfd::{Expression, OPERATORS};
use nodewise_rules::Regex;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// `matchExpressions`: a map, in which null means `Exists`, or a list of `name` and `name=value`.
pub(super) struct Expressions(pub(super) BTreeMap<String, Expression>);

impl<'de> Deserialize<'de> for Expressions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let exists = || expression("Exists", Vec::new());
        let from_word = |word: String| match word.split_once('=') {
            Some((name, value)) => (name.to_owned(), expression("In", vec![value.to_owned()])),
            None => (word, exists()),
        };
        Ok(Self(match Shape::<BTreeMap<String, Option<OneExpression>>>::deserialize(deserializer)? {
            Shape::Word(_) => return Err(D::Error::custom("expected a map or a list")),
            Shape::List(words) => words.into_iter().map(from_word).collect(),
            Shape::Map(map) => {
                map.into_iter().map(|(name, one)| (name, one.map_or_else(exists, |one| one.0))).collect()
            }
        }))
    }
}

/// An expression in full, or one or more values, which mean `In`.
pub(super) struct OneExpression(pub(super) Expression);

impl<'de> Deserialize<'de> for OneExpression {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let read = match Shape::<BTreeMap<String, Option<Values>>>::deserialize(deserializer)? {
            Shape::Word(word) => expression("In", vec![word]),
            Shape::List(words) => expression("In", words),
            Shape::Map(fields) => from_fields(fields).map_err(D::Error::custom)?,
        };
        check(&read).map(|()| Self(read)).map_err(D::Error::custom)
    }
}

fn expression(op: &str, value: Vec<String>) -> Expression {
    Expression { op: op.to_owned(), value, type_: String::new() }
}

/// Other keys are ignored, as upstream ignores them here even in `custom.d`.
fn from_fields(fields: BTreeMap<String, Option<Values>>) -> Result<Expression, &'static str> {
    let (mut read, mut has_other_keys) = (Expression::default(), false);
    for (name, values) in fields {
        let values = values.map(|values| values.0).unwrap_or_default();
        match name.to_ascii_lowercase().as_str() {
            "op" => read.op = values.join(","),
            "value" => read.value = values,
            "type" => read.type_ = values.join(","),
            _ => has_other_keys = true,
        }
    }
    // Without an operator it would match everything.
    if has_other_keys && read.op.is_empty() { Err("expected the keys op and value") } else { Ok(read) }
}

fn check(Expression { op, value, type_ }: &Expression) -> Result<(), String> {
    let (counts, wanted) = match op.as_str() {
        "" | "Exists" | "DoesNotExist" | "IsTrue" | "IsFalse" => (0..=0, "no value"),
        "In" | "NotIn" | "InRegexp" => (1..=usize::MAX, "at least one value"),
        "Gt" | "Ge" | "Lt" | "Le" => (1..=1, "one value"),
        "GtLt" | "GeLe" => (2..=2, "two values"),
        _ => return Err(format!("expected an op among {}", OPERATORS.join(", "))),
    };
    if !counts.contains(&value.len()) {
        return Err(format!("the op {op:?} takes {wanted}"));
    }
    match op.as_str() {
        "InRegexp" => {
            value.iter().try_for_each(|pattern| Regex::new(pattern).map(drop)).map_err(|error| error.to_string())
        }
        "Gt" | "Ge" | "Lt" | "Le" | "GtLt" | "GeLe" if type_ != "version" => {
            match value.iter().map(|text| text.parse()).collect::<Result<Vec<i64>, _>>().as_deref() {
                Ok([low, high]) if low >= high => Err(format!("the op {op:?} takes the lower value first")),
                Ok(_) => Ok(()),
                Err(_) => Err(format!("the op {op:?} takes whole numbers")),
            }
        }
        _ => Ok(()),
    }
}

/// A list of values, or one without its brackets.
struct Values(Vec<String>);

impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Shape::<BTreeMap<String, Option<Self>>>::deserialize(deserializer)? {
            Shape::Word(word) => Ok(Self(vec![word])),
            Shape::List(words) => Ok(Self(words)),
            Shape::Map(_) => Err(D::Error::custom("expected one value or a list")),
        }
    }
}

/// Unlike an untagged enum, this keeps the line and the cause of an error inside.
enum Shape<M> {
    Word(String),
    List(Vec<String>),
    Map(M),
}

impl<'de, M: Deserialize<'de>> Deserialize<'de> for Shape<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyShape(PhantomData))
    }
}

struct AnyShape<M>(PhantomData<M>);

macro_rules! as_words {
    ($($method:ident($type:ty))*) => {$(
        fn $method<E: Error>(self, value: $type) -> Result<Shape<M>, E> {
            Ok(Shape::Word(value.to_string()))
        }
    )*};
}

impl<'de, M: Deserialize<'de>> Visitor<'de> for AnyShape<M> {
    type Value = Shape<M>;

    as_words!(visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str));

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value, a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Shape<M>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Shape<M>, A::Error> {
        M::deserialize(MapAccessDeserializer::new(entries)).map(Shape::Map)
    }
}

#[cfg(test)]
mod tests {
    use nodewise_runtime::config::parse_go_json_style;

    use super::*;

    fn read(text: &str) -> Result<String, String> {
        let parsed =
            parse_go_json_style::<Option<Expressions>>("a".as_ref(), text).map_err(|error| error.to_string())?;
        let show = |(name, one): (String, Expression)| format!("{name} {} {}", one.op, one.value.join("|"));
        Ok(parsed.value.unwrap().0.into_iter().map(show).collect::<Vec<_>>().join("; "))
    }

    #[test]
    fn shorthands() {
        for (text, meaning) in [
            ("[a, b=c=d]", "a Exists ; b In c=d"),
            ("{a: , b: x, c: [0300, 8086]}", "a Exists ; b In x; c In 0300|8086"),
            ("{a: 0300, b: 1.10, c: yes, d: -5}", "a In 0300; b In 1.10; c In true; d In -5"),
            ("{a: {Op: Gt, VALUE: 4}, b: {op: Exists, value: , note: x}}", "a Gt 4; b Exists "),
            ("{a: {op: GeLe, value: [5.4, 6.10], type: version}}", "a GeLe 5.4|6.10"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(meaning));
        }
    }

    #[test]
    fn a_bad_expression_is_located_and_explained() {
        for (text, cause) in [
            ("{op: Like}", "an op among In, "),
            ("[]", "at least one value"),
            ("{op: Exists, value: x}", "no value"),
            ("{op: Gt, value: [1, 2]}", "one value"),
            ("{op: Lt, value: 1.5}", "whole numbers"),
            ("{op: GtLt, value: [2, 2]}", "lower value first"),
            ("{op: InRegexp, value: '('}", ""),
            ("{operator: Exists}", "the keys op and value"),
        ] {
            let error = read(&format!("\nkey: {text}")).unwrap_err();
            assert!(error.starts_with("a: line 2: key: ") && error.contains(cause), "{error}");
        }
    }
}
