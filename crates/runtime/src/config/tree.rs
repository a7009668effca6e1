//! YAML text to a tree, with aliases and merge keys resolved and every scalar still as it was spelt.

use std::collections::HashMap;
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StrInput, Tag};

use super::{Dialect, Problem, child_key, scalar};

pub(super) const REPEATED_KEY: &str = "the key is given twice";

/// Both limits count an alias as a copy of its anchor, since that is what decoding makes of it.
const MAX_DEPTH: usize = 64;
const MAX_EXPANDED_BYTES: usize = 16 << 20;
/// For a stream of objects, which may be a whole cluster's. Its aliases alone keep to the limit above.
const MAX_STREAM_BYTES: usize = 512 << 20;
const BYTES_PER_NODE: usize = 32;

/// A value in a file, and where it stands. A clone shares its content.
#[derive(Clone)]
pub struct Node {
    pub(super) line: usize,
    pub(super) value: Value,
    height: usize,
}

#[derive(Clone)]
pub(super) enum Value {
    /// A bare word, whose type depends on the field that it is for.
    Plain(Rc<str>),
    /// Quoted, a block, or tagged as a string.
    Text(Rc<str>),
    List(Rc<[Node]>),
    Map(Rc<[(Node, Node)]>),
}

impl Node {
    pub(super) fn spelling(&self) -> Option<&str> {
        match &self.value {
            Value::Plain(text) | Value::Text(text) => Some(text),
            Value::List(_) | Value::Map(_) => None,
        }
    }

    /// The spelling of a word without quotes.
    pub fn plain(&self) -> Option<&str> {
        self.spelling().filter(|_| matches!(self.value, Value::Plain(_)))
    }

    pub(super) fn is_null(&self) -> bool {
        self.plain().is_some_and(scalar::is_null)
    }

    /// A key in the same place, spelt another way.
    pub(super) fn respelt(&self, text: &str) -> Self {
        Self { value: Value::Text(text.into()), ..*self }
    }

    /// Lays each node over those before it: maps merge, null changes nothing, and the rest replaces.
    ///
    /// Only the type to fill knows which keys are the same, so a merged map has them all, in order, for the decoder.
    pub(super) fn overlay(layers: &[&Self]) -> Option<Self> {
        let filled: Vec<&Self> = layers.iter().copied().filter(|layer| !layer.is_null()).collect();
        let top = *filled.last().or(layers.last())?;
        let mut maps: Vec<_> = filled.iter().rev().map_while(|layer| layer.entries()).collect();
        maps.reverse();
        Some(if maps.len() > 1 { Self { value: Value::Map(maps.concat().into()), ..*top } } else { top.clone() })
    }

    /// Leaves out the keys that are set to `""`, here and in the maps below, apart from all under the keys to `spare`.
    pub(super) fn without_blanks(&self, spare: &dyn Fn(&str) -> bool) -> Self {
        let Some(entries) = self.entries() else { return self.clone() };
        let kept = entries.iter().filter_map(|(name, value)| match &value.value {
            _ if name.spelling().is_some_and(spare) => Some((name.clone(), value.clone())),
            Value::Text(text) if text.is_empty() => None,
            _ => Some((name.clone(), value.without_blanks(&|_| false))),
        });
        Self { value: Value::Map(kept.collect()), ..*self }
    }

    pub(super) fn entries(&self) -> Option<&[(Self, Self)]> {
        if let Value::Map(entries) = &self.value { Some(entries) } else { None }
    }
}

/// `None` if there are only comments. Later documents are not looked at.
pub(super) fn first_document(text: &str) -> Result<Option<Node>, Problem> {
    let mut builder = Builder::new(text, Dialect::Yaml);
    let root = builder.next_node("", 0)?;
    // Go silently drops what follows a root that ends early, as when only the first key is indented. That could be the
    // part with the passwords, so reading goes on to where the parser objects.
    while !matches!(builder.next_event()?.0, Event::DocumentStart(..) | Event::StreamEnd) {}
    Ok(root)
}

/// Every document that says something, as one: maps are laid over each other, and lists are joined.
pub(super) fn all_documents(text: &str) -> Result<Option<Node>, Problem> {
    let mut roots = Builder::new(text, Dialect::Json).documents()?;
    let [first, _, ..] = roots.as_slice() else { return Ok(roots.pop()) };
    let mut items = Vec::new();
    for root in &roots {
        match (&first.value, &root.value) {
            (Value::Map(_), Value::Map(_)) => {}
            (Value::List(_), Value::List(more)) => items.extend_from_slice(more),
            _ => return Err(Problem::new("the documents must be all maps or all lists").at(root.line, "")),
        }
    }
    Ok(match first.value {
        Value::List(_) => Some(Node { value: Value::List(items.into()), ..*first }),
        _ => Node::overlay(&roots.iter().collect::<Vec<_>>()),
    })
}

/// Every document that says something, each on its own.
pub(super) fn each_document(text: &str) -> Result<Vec<Node>, Problem> {
    Builder { for_kubectl: true, ..Builder::new(text, Dialect::Yaml) }.documents()
}

struct Builder<'text> {
    dialect: Dialect,
    for_kubectl: bool,
    parser: Parser<'text, StrInput<'text>>,
    /// Each finished anchor, and its expanded size.
    anchors: HashMap<usize, (Node, usize)>,
    expanded_bytes: usize,
    aliased_bytes: usize,
}

impl<'text> Builder<'text> {
    fn new(text: &'text str, dialect: Dialect) -> Self {
        let parser = Parser::new_from_str(text.strip_prefix('\u{feff}').unwrap_or(text));
        Self { dialect, for_kubectl: false, parser, anchors: HashMap::new(), expanded_bytes: 0, aliased_bytes: 0 }
    }

    fn documents(mut self) -> Result<Vec<Node>, Problem> {
        let mut roots = Vec::new();
        loop {
            match self.next_event()?.0 {
                Event::DocumentStart(..) => roots.extend(self.next_node("", 0)?.filter(|root| !root.is_null())),
                Event::StreamEnd => return Ok(roots),
                _ => {}
            }
        }
    }

    fn next_event(&mut self) -> Result<(Event<'text>, usize), Problem> {
        match self.parser.next() {
            None => Ok((Event::StreamEnd, 0)),
            Some(Ok((event, span))) => Ok((event, span.start.line())),
            Some(Err(error)) => {
                let cause = match error.kind() {
                    ErrorKind::UnexpectedCharacter { .. } => "unexpected character".to_owned(),
                    _ => error.info(),
                };
                Err(Problem::new(format_args!("not valid YAML: {cause}")).at(error.marker().line(), ""))
            }
        }
    }

    /// `None` at the end of the enclosing list, map or document.
    fn next_node(&mut self, key: &str, depth: usize) -> Result<Option<Node>, Problem> {
        loop {
            let (event, line) = self.next_event()?;
            match event {
                Event::SequenceEnd | Event::MappingEnd | Event::DocumentEnd | Event::StreamEnd => return Ok(None),
                event if event.is_node() => {
                    return self.node(event, line, key, depth).map(Some).map_err(|problem| problem.at(line, key));
                }
                _ => {}
            }
        }
    }

    fn node(&mut self, event: Event<'_>, line: usize, key: &str, depth: usize) -> Result<Node, Problem> {
        let (anchor, bytes_before) = (event.anchor_id(), self.expanded_bytes);
        self.charge(BYTES_PER_NODE, depth)?;
        let (value, height) = match event {
            Event::Scalar(text, style, _, tag) => {
                self.charge(text.len(), depth)?;
                (scalar_value(&text, style, tag.as_deref())?, 0)
            }
            Event::SequenceStart(..) => self.list(key, depth + 1)?,
            Event::MappingStart(..) => self.map(key, depth + 1)?,
            alias => {
                let anchored = alias.alias_id().and_then(|id| self.anchors.get(&id)).cloned();
                let (node, bytes) = anchored.ok_or_else(|| Problem::new("an anchor contains itself"))?;
                self.aliased_bytes += bytes;
                self.charge(bytes, depth + node.height)?;
                (node.value, node.height)
            }
        };
        let node = Node { line, value, height };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (node.clone(), self.expanded_bytes - bytes_before));
        }
        Ok(node)
    }

    fn charge(&mut self, bytes: usize, depth: usize) -> Result<(), Problem> {
        self.expanded_bytes += bytes;
        let counted = if self.for_kubectl { self.aliased_bytes } else { self.expanded_bytes };
        if depth > MAX_DEPTH {
            Err(Problem::new(format_args!("nested more than {MAX_DEPTH} deep")))
        } else if counted > MAX_EXPANDED_BYTES {
            Err(Problem::new("too large once its aliases are expanded"))
        } else if self.expanded_bytes > MAX_STREAM_BYTES {
            Err(Problem::new("too many values; split the file"))
        } else {
            Ok(())
        }
    }

    fn list(&mut self, key: &str, depth: usize) -> Result<(Value, usize), Problem> {
        let mut items = Vec::new();
        while let Some(item) = self.next_node(&format!("{key}[{}]", items.len()), depth)? {
            items.push(item);
        }
        let height = items.iter().map(|item| item.height + 1).max().unwrap_or_default();
        Ok((Value::List(items.into()), height))
    }

    fn map(&mut self, parent: &str, depth: usize) -> Result<(Value, usize), Problem> {
        let (mut entries, mut inherited, mut places) = (Vec::new(), Vec::new(), HashMap::new());
        while let Some(name) = self.next_node(parent, depth)? {
            let Some(spelling) = name.spelling() else {
                return Err(Problem::new("a list or map cannot be a key").at(name.line, parent));
            };
            let key = child_key(parent, spelling);
            let Some(value) = self.next_node(&key, depth)? else { break };
            if name.plain() == Some("<<") {
                let known = inherited.len();
                inherit(&value, &mut inherited).map_err(|problem| problem.at(name.line, &key))?;
                // To kubectl a merge also replaces the keys that stand before it.
                for merged in inherited.iter().skip(known).rev().filter(|_| self.for_kubectl) {
                    let place = merged.0.spelling().and_then(|spelling| places.get(spelling).copied());
                    if let Some(earlier) = place.and_then(|place: usize| entries.get_mut(place)) {
                        *earlier = merged.clone();
                    }
                }
                continue;
            }
            let place = *places.entry(spelling.to_owned()).or_insert(entries.len());
            match (entries.get_mut(place), self.dialect) {
                (None, _) => entries.push((name, value)),
                (Some(earlier), Dialect::Json) => *earlier = (name, value),
                (Some(_), Dialect::Yaml) => return Err(Problem::new(REPEATED_KEY).at(name.line, &key)),
            }
        }
        // A map's own keys win over merged ones, and an earlier merged map over a later one.
        inherited.retain(|(name, _)| places.insert(name.spelling().unwrap_or_default().to_owned(), 0).is_none());
        entries.append(&mut inherited);
        let height = entries.iter().map(|(_, value)| value.height + 1).max().unwrap_or_default();
        Ok((Value::Map(entries.into()), height))
    }
}

fn inherit(source: &Node, entries: &mut Vec<(Node, Node)>) -> Result<(), Problem> {
    let maps = if let Value::List(items) = &source.value { items } else { std::slice::from_ref(source) };
    for map in maps {
        let Value::Map(more) = &map.value else { return Err(Problem::new("expected a map or a list of maps")) };
        entries.extend_from_slice(more);
    }
    Ok(())
}

fn scalar_value(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Problem> {
    match tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")).as_deref() {
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
            let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            text.map(|text| Value::Text(text.into())).ok_or_else(|| Problem::new("expected text in base64"))
        }
        Some("bool" | "float" | "int" | "merge" | "null") => Ok(Value::Plain(text.into())),
        _ if tag.is_none() && style == ScalarStyle::Plain => Ok(Value::Plain(text.into())),
        _ => Ok(Value::Text(text.into())),
    }
}
