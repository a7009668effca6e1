//! A set of nodes, checked. Whatever is wrong with it is an error, and never a set that matches less or more.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm};
use nodewise_api_nfd::syntax::{check_key, check_value};
use nodewise_api_yurt::NodeSet;
use nodewise_template::Regex;

use crate::Node;

#[derive(Default)]
pub struct Selection {
    included: Names,
    excluded: Names,
    /// One of them must be met whole.
    terms: Vec<Vec<Requirement>>,
}

#[derive(Default)]
struct Names {
    exact: BTreeSet<String>,
    patterns: Vec<Regex>,
}

struct Requirement {
    /// Without one, it is about the name.
    label: Option<String>,
    test: Test,
}

enum Test {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists(bool),
    Above(i64),
    Below(i64),
}

impl Selection {
    /// An error starts with the field's path within the set.
    pub fn new(set: &NodeSet) -> Result<Self, String> {
        let included = Names::new(&set.names, [("namePattern", &set.name_pattern), ("pattern", &set.pattern)])?;
        let exclusions =
            [("excludedNamePattern", &set.excluded_name_pattern), ("excludedPattern", &set.excluded_pattern)];
        let terms = set.selector.iter().flat_map(|selector| &selector.node_selector_terms).enumerate();
        let terms = terms
            .map(|(at, term)| requirements(term).map_err(|why| format!("selector.nodeSelectorTerms[{at}]: {why}")));
        Ok(Self {
            included,
            excluded: Names::new(&set.excluded_names, exclusions)?,
            terms: terms.collect::<Result<_, _>>()?,
        })
    }

    pub fn lists(&self, name: &str) -> bool {
        self.included.exact.contains(name)
    }

    pub fn contains(&self, name: &str, node: &Node) -> bool {
        // To Kubernetes too, an empty term matches nothing.
        let is_met = |term: &Vec<Requirement>| !term.is_empty() && term.iter().all(|each| each.is_met_by(name, node));
        (self.included.contain(name) || self.terms.iter().any(is_met)) && !self.excluded.contain(name)
    }

    pub fn label_keys(&self) -> impl Iterator<Item = &str> {
        self.terms.iter().flatten().filter_map(|requirement| requirement.label.as_deref())
    }
}

impl Names {
    fn new(exact: &[String], patterns: [(&str, &Option<String>); 2]) -> Result<Self, String> {
        // An empty pattern would match every name. To upstream it is no pattern.
        let given = patterns
            .into_iter()
            .filter_map(|(field, text)| Some((field, text.as_ref().filter(|text| !text.is_empty())?)));
        let patterns = given.map(|(field, text)| pattern(text).map_err(|why| format!("{field}: {why}")));
        Ok(Self { exact: exact.iter().cloned().collect(), patterns: patterns.collect::<Result<_, _>>()? })
    }

    fn contain(&self, name: &str) -> bool {
        self.exact.contains(name) || self.patterns.iter().any(|pattern| pattern.is_match(name))
    }
}

fn pattern(text: &str) -> Result<Regex, String> {
    // A block scalar in YAML leaves one, and an exclusion that ends so would exclude nothing.
    if text.ends_with(['\n', '\r']) {
        return Err("it ends in a line break, which no name has; after | or > in YAML, add a -".to_owned());
    }
    Regex::new(text).map_err(|error| error.to_string())
}

fn requirements(term: &NodeSelectorTerm) -> Result<Vec<Requirement>, String> {
    let on_labels = term.match_expressions.iter().flatten().map(|expression| {
        let key = &expression.key;
        check_key(key).map_err(|why| format!("the key {key:?}: {why}"))?;
        for value in expression.values.iter().flatten().filter(|_| expression.operator.ends_with("In")) {
            check_value(value).map_err(|why| format!("the value {value:?}: {why}"))?;
        }
        Ok(Requirement { label: Some(key.clone()), test: Test::new(expression)? })
    });
    let on_fields = term.match_fields.iter().flatten().map(|field| match (field.key.as_str(), Test::new(field)?) {
        ("metadata.name", test @ (Test::In(_) | Test::NotIn(_))) => Ok(Requirement { label: None, test }),
        _ => Err("matchFields takes only metadata.name, with In or NotIn".to_owned()),
    });
    on_labels.chain(on_fields).collect()
}

impl Test {
    fn new(NodeSelectorRequirement { key, operator, values }: &NodeSelectorRequirement) -> Result<Self, String> {
        let values = values.as_deref().unwrap_or_default();
        let number = || match values {
            [only] if let Ok(number) = only.parse() => Ok(number),
            _ => Err(format!("{operator} on {key} needs one whole number")),
        };
        match (operator.as_str(), values) {
            ("In" | "NotIn", []) => Err(format!("{operator} on {key} needs values")),
            ("In", _) => Ok(Self::In(values.to_vec())),
            ("NotIn", _) => Ok(Self::NotIn(values.to_vec())),
            ("Exists" | "DoesNotExist", []) => Ok(Self::Exists(operator == "Exists")),
            ("Exists" | "DoesNotExist", _) => Err(format!("{operator} on {key} takes no values")),
            ("Gt", _) => number().map(Self::Above),
            ("Lt", _) => number().map(Self::Below),
            _ => Err(format!("{operator:?} is none of In, NotIn, Exists, DoesNotExist, Gt and Lt")),
        }
    }
}

impl Requirement {
    fn is_met_by(&self, name: &str, node: &Node) -> bool {
        let found = self.label.as_ref().map_or(Some(name), |label| node.labels.get(label).map(String::as_str));
        let is_among = |values: &[String]| values.iter().any(|value| Some(value.as_str()) == found);
        let number = || found.and_then(|found| found.parse::<i64>().ok());
        match &self.test {
            Test::In(values) => is_among(values),
            Test::NotIn(values) => !is_among(values),
            Test::Exists(wanted) => found.is_some() == *wanted,
            Test::Above(bound) => number().is_some_and(|number| number > *bound),
            Test::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}
