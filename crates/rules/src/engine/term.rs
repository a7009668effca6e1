//! One term against one feature, in all the shapes that the feature has.

use nodewise_api_nfd::names::MATCHED_FEATURE;
use nodewise_api_nfd::{AttributeSet, FlagSet, Instance, StringMap, Term};
use nodewise_template::Meter;

use super::expression::{CompiledExpression, Element};
use super::limits::{Patterns, lookup_steps, work};
use super::{Error, FeatureView, quoted};

/// To find a feature in its three shapes.
const TERM_STEPS: usize = 500;
/// To go on to the next name or instance, and to note it as matched.
const ENTRY_STEPS: usize = 20;

/// Something that a term matched, as a template sees it.
#[derive(Clone, Copy)]
pub(super) enum Entry<'a> {
    /// A flag, or an attribute with its value.
    Element(&'a str, Option<&'a str>),
    Instance(&'a StringMap),
}

/// Where matched entries go. Only templates read them, so other rules collect none.
pub(super) struct Entries<'a>(pub Option<Vec<Entry<'a>>>);

impl<'a> Entries<'a> {
    fn push(&mut self, entry: Entry<'a>) {
        if let Some(entries) = &mut self.0 {
            entries.push(entry);
        }
    }

    fn len(&self) -> usize {
        self.0.as_ref().map_or(0, Vec::len)
    }

    fn truncate(&mut self, length: usize) {
        if let Some(entries) = &mut self.0 {
            entries.truncate(length);
        }
    }

    fn sort_from(&mut self, start: usize) {
        if let Some(entries) = self.0.as_mut().and_then(|entries| entries.get_mut(start..)) {
            entries.sort_by_key(|entry| if let Entry::Element(name, _) = entry { *name } else { "" });
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Feature<'a> {
    pub flags: Option<&'a FlagSet>,
    pub attributes: Option<&'a AttributeSet>,
    pub instances: &'a [Instance],
}

impl<'a> Feature<'a> {
    /// Nothing if the node has it in no shape.
    pub fn find(view: &'a dyn FeatureView, name: &str) -> Option<Self> {
        let (flags, attributes, instances) = (view.flags(name), view.attributes(name), view.instances(name));
        let exists = flags.is_some() || attributes.is_some() || instances.is_some();
        exists.then(|| Self { flags, attributes, instances: instances.map_or(&[], |set| &set.elements) })
    }
}

#[derive(Debug)]
pub(super) struct CompiledTerm {
    /// In lower case, for the lookup.
    pub feature: String,
    /// The two keys under which templates find the entries, in the case written.
    pub path: (String, String),
    pub expressions: Option<Vec<(String, CompiledExpression)>>,
    pub name: Option<CompiledExpression>,
}

impl CompiledTerm {
    pub fn new(term: &Term, patterns: &mut Patterns) -> Self {
        let feature = term.feature.to_lowercase();
        let (domain, name) = term.feature.split_once('.').unwrap_or((&feature, ""));
        let path = (domain.to_owned(), name.to_owned());
        let mut compile = |expression, what: &str| {
            CompiledExpression::new(expression, format!("{what} of {}", quoted(&term.feature)), patterns)
        };
        let expressions = term.match_expressions.as_ref().map(|expressions| {
            expressions.iter().map(|(name, expression)| (name.clone(), compile(expression, &quoted(name)))).collect()
        });
        let name = term.match_name.as_ref().map(|expression| compile(expression, "matchName"));
        Self { feature, path, expressions, name }
    }

    pub fn faults(&self) -> impl Iterator<Item = &Error> {
        let expressions = self.expressions.iter().flatten().map(|(_, expression)| expression);
        expressions.chain(&self.name).filter_map(CompiledExpression::fault)
    }

    /// Elements of `rule.matched` that would make the term's expressions give `result`.
    pub fn example_vars(&self, result: bool, meter: &Meter) -> impl Iterator<Item = (String, String)> {
        let is_read = self.feature == MATCHED_FEATURE;
        let elements = self.expressions.iter().filter(move |_| is_read).flatten();
        let elements =
            elements.filter_map(move |(name, expression)| Some((name.clone(), expression.example(result, meter)?)));
        let name =
            self.name.as_ref().filter(|_| is_read && result).and_then(|expression| expression.example(true, meter));
        elements.chain(name.map(|name| (name, "true".to_owned())))
    }

    pub fn holds<'a>(
        &'a self,
        view: &'a dyn FeatureView,
        entries: &mut Entries<'a>,
        meter: &Meter,
    ) -> Result<bool, Error> {
        work(meter, TERM_STEPS + 8 * self.feature.len())?;
        let Some(feature) = Feature::find(view, &self.feature) else { return Ok(false) };
        if let Some(expressions) = &self.expressions {
            let by_elements = match_elements(expressions, feature, entries, meter)?;
            let by_instances = match_instances(feature, entries, meter, |attributes| {
                all(expressions.iter().map(|(name, expression)| {
                    work(meter, lookup_steps(name, attributes.len()))?;
                    expression.holds(attributes.get(name).into(), meter)
                }))
            })?;
            if !by_elements && !by_instances {
                return Ok(false);
            }
        }
        self.name.as_ref().map_or(Ok(true), |expression| match_names(expression, feature, entries, meter))
    }
}

/// Expressions have no order, so one that is false decides even if another fails.
fn all(results: impl Iterator<Item = Result<bool, Error>>) -> Result<bool, Error> {
    let mut verdict = Ok(true);
    for result in results {
        if result == Ok(false) {
            return result;
        }
        verdict = verdict.and(result);
    }
    verdict
}

/// Flags and attributes count as one set: a name may be in either, and is absent only if it is in neither.
pub(super) fn match_elements<'a>(
    expressions: &'a [(String, CompiledExpression)],
    feature: Feature<'a>,
    entries: &mut Entries<'a>,
    meter: &Meter,
) -> Result<bool, Error> {
    if feature.flags.is_none() && feature.attributes.is_none() {
        return Ok(false);
    }
    let start = entries.len();
    let holds = all(expressions.iter().map(|(name, expression)| {
        let counts = [feature.flags.map(|set| set.elements.len()), feature.attributes.map(|set| set.elements.len())];
        work(meter, counts.into_iter().flatten().map(|count| lookup_steps(name, count)).sum())?;
        let flag = feature
            .flags
            .map(|flags| (if flags.elements.contains_key(name) { Element::Flag } else { Element::Absent }, None));
        let attribute = feature.attributes.map(|attributes| {
            let value = attributes.elements.get(name);
            (value.into(), Some(value.map_or("", String::as_str)))
        });
        let mut holds = false;
        for (element, value) in flag.into_iter().chain(attribute) {
            if expression.holds(element, meter)? {
                holds = true;
                entries.push(Entry::Element(name, value));
            } else if expression.asks_for_absence() {
                return Ok(false);
            }
        }
        Ok(holds)
    }))?;
    if !holds {
        entries.truncate(start);
    }
    Ok(holds)
}

/// Every instance is tried, so that whether the rule fails does not depend on their order.
fn match_instances<'a>(
    feature: Feature<'a>,
    entries: &mut Entries<'a>,
    meter: &Meter,
    test: impl Fn(&StringMap) -> Result<bool, Error>,
) -> Result<bool, Error> {
    let mut holds = false;
    for Instance { attributes } in feature.instances {
        work(meter, ENTRY_STEPS)?;
        if test(attributes)? {
            holds = true;
            entries.push(Entry::Instance(attributes));
        }
    }
    Ok(holds)
}

pub(super) fn match_names<'a>(
    expression: &CompiledExpression,
    feature: Feature<'a>,
    entries: &mut Entries<'a>,
    meter: &Meter,
) -> Result<bool, Error> {
    let flags = feature.flags.into_iter().flat_map(|set| set.elements.keys()).map(|name| (name, None));
    let attributes = feature.attributes.into_iter().flat_map(|set| &set.elements);
    let (start, mut by_elements) = (entries.len(), false);
    for (name, value) in flags.chain(attributes.map(|(name, value)| (name, Some(value.as_str())))) {
        work(meter, ENTRY_STEPS + name.len() / 4)?;
        if expression.holds(Element::Value(name), meter)? {
            by_elements = true;
            entries.push(Entry::Element(name, value));
        }
    }
    entries.sort_from(start);
    let by_instances = match_instances(feature, entries, meter, |attributes| {
        attributes.keys().try_fold(false, |any, name| Ok(expression.holds(Element::Value(name), meter)? || any))
    })?;
    Ok(by_elements || by_instances)
}
