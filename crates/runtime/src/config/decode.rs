//! Fills a type from the tree. As in Go, the field decides what a bare word means.

use std::cell::RefCell;
use std::collections::HashMap;

use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use super::scalar::{self, Number};
use super::tree::{Node, Value};
use super::{Dialect, Parsed, Problem, child_key};

pub(super) fn decode<T: DeserializeOwned>(root: &Node, dialect: Dialect) -> Result<Parsed<T>, Problem> {
    let unknown_keys = RefCell::default();
    let value = Place { node: root, key: "", dialect, unknown_keys: &unknown_keys }.fill(std::marker::PhantomData)?;
    Ok(Parsed { value, unknown_keys: unknown_keys.into_inner() })
}

/// A node, and the way to it.
#[derive(Clone, Copy)]
struct Place<'a> {
    node: &'a Node,
    key: &'a str,
    dialect: Dialect,
    unknown_keys: &'a RefCell<Vec<String>>,
}

impl<'a> Place<'a> {
    fn fill<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Problem> {
        seed.deserialize(self).map_err(|problem| problem.at(self.node.line, self.key))
    }

    /// Null is the zero of every type. It only gets here as a value in a map, where no default applies.
    fn number(self, expected: &str) -> Result<Number, Problem> {
        let number =
            if self.node.is_null() { Some(Number::Signed(0)) } else { self.node.plain().and_then(scalar::number) };
        number.ok_or_else(|| Problem::new(format_args!("expected {expected}")))
    }

    fn text(self) -> Result<&'a str, Problem> {
        let text = match (self.dialect, self.node.plain().and_then(scalar::boolean)) {
            (Dialect::Json, Some(boolean)) => Some(if boolean { "true" } else { "false" }),
            _ if self.node.is_null() => Some(""),
            _ => self.node.spelling(),
        };
        text.ok_or_else(|| Problem::new("expected one value, not a list or map"))
    }

    /// What a bare word is where any type would do. In JSON's dialect `0300` and `1.10` stay text, to be kept whole.
    fn guess(self, word: &str) -> (Option<bool>, Option<Number>) {
        match self.dialect {
            Dialect::Yaml => (scalar::strict_boolean(word), scalar::number(word)),
            Dialect::Json => (scalar::boolean(word), scalar::number(word).filter(|number| number.prints_as(word))),
        }
    }

    /// Leaves out the empty ones among `fields`, so that they keep their defaults.
    fn visit_entries<'de, V: Visitor<'de>>(self, fields: &[&str], visitor: V) -> Result<V::Value, Problem> {
        let entries = match &self.node.value {
            Value::Map(entries) => &**entries,
            _ if self.node.is_null() => &[],
            _ => return Err(Problem::new("expected a map of keys and values")),
        };
        let merged = (self.dialect == Dialect::Json).then(|| merge_equal_keys(entries, fields));
        let entries = merged.as_deref().unwrap_or(entries);
        let is_field = |name: &Node| name.spelling().is_some_and(|name| fields.contains(&name));
        let entries = entries.iter().filter(|(name, value)| !(value.is_null() && is_field(name)));
        visitor.visit_map(Entries { parent: self, remaining: entries, pending: None })
    }
}

/// One entry for each key, where a field's name is one key in whatever case it is spelt.
fn merge_equal_keys(entries: &[(Node, Node)], fields: &[&str]) -> Vec<(Node, Node)> {
    let (mut places, mut layers) = (HashMap::new(), Vec::<(Node, Vec<&Node>)>::new());
    for (name, value) in entries {
        let spelling = name.spelling().unwrap_or_default();
        let exact = fields.iter().find(|field| **field == spelling);
        let field = exact.or_else(|| fields.iter().find(|field| field.eq_ignore_ascii_case(spelling))).copied();
        let place = *places.entry(field.unwrap_or(spelling)).or_insert(layers.len());
        match layers.get_mut(place) {
            Some((_, values)) => values.push(value),
            None => layers.push((field.map_or_else(|| name.clone(), |field| name.respelt(field)), vec![value])),
        }
    }
    layers.into_iter().filter_map(|(name, values)| Some((name, Node::overlay(&values)?))).collect()
}

fn visit_number<'de, V: Visitor<'de>>(number: Number, visitor: V) -> Result<V::Value, Problem> {
    match number {
        Number::Signed(number) => visitor.visit_i64(number),
        Number::Unsigned(number) => visitor.visit_u64(number),
        Number::Float(number) => visitor.visit_f64(number),
    }
}

macro_rules! same_as {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Place<'_> {
    type Error = Problem;

    same_as!(deserialize_i64: deserialize_i8 deserialize_i16 deserialize_i32);
    same_as!(deserialize_i64: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    same_as!(deserialize_f64: deserialize_f32);
    same_as!(deserialize_str: deserialize_char deserialize_string deserialize_identifier);
    serde::forward_to_deserialize_any!(bytes byte_buf unit unit_struct tuple tuple_struct);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.node.value {
            Value::Plain(text) if scalar::is_null(text) => visitor.visit_unit(),
            Value::Plain(text) => match self.guess(text) {
                (Some(boolean), _) => visitor.visit_bool(boolean),
                (_, Some(number)) => visit_number(number, visitor),
                _ => visitor.visit_str(text),
            },
            Value::Text(text) => visitor.visit_str(text),
            Value::List(items) => visitor.visit_seq(Items { parent: self, remaining: items.iter().enumerate() }),
            Value::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let boolean = if self.node.is_null() { Some(false) } else { self.node.spelling().and_then(scalar::boolean) };
        visitor.visit_bool(boolean.ok_or_else(|| Problem::new("expected true or false"))?)
    }

    #[expect(clippy::cast_possible_truncation, reason = "Go drops the fraction too")]
    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.number("a whole number")? {
            Number::Float(number) if number.abs() < 2_f64.powi(63) => visitor.visit_i64(number as i64),
            number => visit_number(number, visitor),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visit_number(self.number("a number")?, visitor)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_str(self.text()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.node.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let items = match &self.node.value {
            Value::List(items) => &**items,
            _ if self.node.is_null() => &[],
            _ => return Err(Problem::new("expected a list")),
        };
        visitor
            .visit_seq(Items { parent: self, remaining: items.iter().enumerate().filter(|(_, item)| !item.is_null()) })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.visit_entries(&[], visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, fields: &[&str], visitor: V) -> Result<V::Value, Problem> {
        self.visit_entries(fields, visitor)
    }

    /// Go has no variants with data, so an enum is always a name.
    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_enum(self.text()?.into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.unknown_keys.borrow_mut().push(self.key.to_owned());
        visitor.visit_unit()
    }
}

struct Items<'a, I> {
    parent: Place<'a>,
    remaining: I,
}

impl<'de, 'a, I: Iterator<Item = (usize, &'a Node)>> de::SeqAccess<'de> for Items<'a, I> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        let Some((index, node)) = self.remaining.next() else { return Ok(None) };
        Place { node, key: &format!("{}[{index}]", self.parent.key), ..self.parent }.fill(seed).map(Some)
    }
}

struct Entries<'a, I> {
    parent: Place<'a>,
    remaining: I,
    /// The value whose name was just handed out, and its key.
    pending: Option<(&'a Node, String)>,
}

impl<'de, 'a, I: Iterator<Item = &'a (Node, Node)>> de::MapAccess<'de> for Entries<'a, I> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        let Some((name, value)) = self.remaining.next() else { return Ok(None) };
        let (_, key) = self.pending.insert((value, child_key(self.parent.key, name.spelling().unwrap_or_default())));
        Place { node: name, key, ..self.parent }.fill(seed).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        let (node, key) = self.pending.take().ok_or_else(|| Problem::new("a value has no key"))?;
        Place { node, key: &key, ..self.parent }.fill(seed)
    }
}
