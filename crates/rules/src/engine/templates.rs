//! A rule's two templates: their input, and how their output is read.

use std::collections::BTreeMap;

use nodewise_api_nfd::{Rule, StringMap};
use nodewise_template::{Template, Value};

use super::limits::{Budget, work};
use super::term::Entry;
use super::{Error, Output};

/// To copy an entry, or one of its attributes, into a template's data.
const FIELD_STEPS: usize = 250;
/// Of data and of output. It is more than a copy takes, so that it bounds the memory for the data too.
const STEPS_PER_BYTE: usize = 8;

/// The matched entries, by domain and feature.
pub(super) type Matches<'a> = BTreeMap<&'a str, BTreeMap<&'a str, Vec<Entry<'a>>>>;

#[derive(Debug)]
struct Field {
    name: &'static str,
    /// One that cannot be parsed fails only the nodes that match.
    template: Result<Template, Error>,
}

impl Field {
    fn new(name: &'static str, text: &str) -> Option<Self> {
        let parse = || Template::parse(text).map_err(|error| format!("{name}: {error}").into());
        (!text.is_empty()).then(|| Self { name, template: parse() })
    }

    fn expand(&self, data: &Value, into: &mut StringMap, budget: &mut Budget) -> Result<(), Error> {
        let template = self.template.as_ref().map_err(Clone::clone)?;
        budget.start_expansion()?;
        let text = template.render_within(data, &budget.meter);
        // This fails with the object's message if it was the object's steps that the template ran out of.
        work(&budget.meter, FIELD_STEPS + STEPS_PER_BYTE * text.as_ref().map_or(0, String::len))?;
        let text = text.map_err(|error| format!("{}: {error}", self.name))?;
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            budget.write_output(line.len())?;
            work(&budget.meter, FIELD_STEPS)?;
            let (key, value) = line.split_once('=').unwrap_or((line, "true"));
            into.insert(key.to_owned(), value.to_owned());
        }
        Ok(())
    }
}

#[derive(Debug, Default)]
pub(super) struct Templates {
    labels: Option<Field>,
    vars: Option<Field>,
}

impl Templates {
    pub fn new(rule: &Rule) -> Self {
        Self {
            labels: Field::new("labelsTemplate", &rule.labels_template),
            vars: Field::new("varsTemplate", &rule.vars_template),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_none() && self.vars.is_none()
    }

    pub fn gives_labels(&self) -> bool {
        self.labels.is_some()
    }

    pub fn faults(&self) -> impl Iterator<Item = &Error> {
        self.labels.iter().chain(&self.vars).filter_map(|field| field.template.as_ref().err())
    }

    pub fn expand(&self, matches: &Matches<'_>, into: &mut Output, budget: &mut Budget) -> Result<(), Error> {
        for entry in matches.values().flat_map(BTreeMap::values).flatten() {
            work(&budget.meter, copy_steps(entry))?;
        }
        let data = Value::map(matches.iter().map(|(domain, features)| {
            let lists = features.iter().map(|(name, list)| ((*name).to_owned(), Value::list(list.iter().map(value))));
            ((*domain).to_owned(), Value::map(lists))
        }));
        for (field, into) in [(&self.labels, &mut into.labels), (&self.vars, &mut into.vars)] {
            if let Some(field) = field {
                field.expand(&data, into, budget)?;
            }
        }
        Ok(())
    }
}

fn copy_steps(entry: &Entry<'_>) -> usize {
    let field = |key: &str, text: &str| FIELD_STEPS + STEPS_PER_BYTE * (key.len() + text.len());
    FIELD_STEPS
        + match *entry {
            Entry::Element(name, value) => field("", name) + value.map_or(0, |value| field("", value)),
            Entry::Instance(attributes) => attributes.iter().map(|(key, text)| field(key, text)).sum(),
        }
}

fn value(entry: &Entry<'_>) -> Value {
    match *entry {
        Entry::Element(name, value) => {
            let fields = [("Name", name)].into_iter().chain(value.map(|value| ("Value", value)));
            Value::string_map(fields.map(|(key, text)| (key.to_owned(), text.to_owned())))
        }
        Entry::Instance(attributes) => Value::string_map(attributes.clone()),
    }
}
