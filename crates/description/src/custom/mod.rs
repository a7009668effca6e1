//! The rules that run in the worker: the built-in ones, then the config's, then those in `custom.d`.

mod directory;
mod origins;
mod schema;
mod shorthand;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nodewise_api_nfd::{Features, Rule, StringMap};
use nodewise_rules::{Evaluation, RuleObject, RuleSet};
use nodewise_runtime::config::{Parsed, parse_go_json_style};

pub use self::directory::{Texts, read_directory};
pub use self::origins::{Doubts, RuleKeys};
pub(crate) use self::schema::CustomRule;

/// Objects run in the order of their names, so each name starts with its rank.
const BUILT_IN: &str = "0built-in";
const IN_CONFIG: &str = "1sources.custom";
const FILE_RANK: char = '2';
/// Sorts before every character of a name, so that a directory's files run in the directory's place.
const SEPARATOR: &str = "\0";

/// The rules, compiled, and what they gave the last time.
pub struct CustomRules {
    built_in: Option<Compiled>,
    in_config: Compiled,
    files: BTreeMap<PathBuf, RuleFile>,
    set: RuleSet,
    evaluation: Option<Evaluation>,
}

#[derive(Default)]
struct RuleFile {
    /// What was last read, so that it is compiled only when it changes.
    text: Option<String>,
    last_good: Option<Compiled>,
    fault: Option<String>,
}

struct Compiled {
    object: Arc<RuleObject>,
    place: String,
    /// The name of a rule, and a feature that it reads.
    reads: BTreeSet<(String, String)>,
}

impl Compiled {
    fn new(name: &str, rules: &[Rule]) -> Self {
        let mut reads = BTreeSet::new();
        for rule in rules {
            let terms = rule.match_any.iter().flat_map(|branch| &branch.match_features).chain(&rule.match_features);
            reads.extend(terms.map(|term| (rule.name.clone(), term.feature.to_lowercase())));
        }
        Self { object: Arc::new(RuleObject::compile(name, rules)), place: origins::place_of(name), reads }
    }
}

impl CustomRules {
    /// The built-in rules and those of the config, with no files yet.
    pub fn new(in_config: &[Rule]) -> Self {
        let built_in = compile(BUILT_IN, Path::new(BUILT_IN), include_str!("built-in.yaml")).ok();
        let in_config = Compiled::new(IN_CONFIG, in_config);
        let (files, set) = Default::default();
        let mut rules = Self { built_in, in_config, files, set, evaluation: None };
        rules.assemble();
        rules
    }

    /// Replaces the rules of the config.
    pub fn configure(&mut self, in_config: &[Rule]) {
        self.in_config = Compiled::new(IN_CONFIG, in_config);
        self.assemble();
    }

    /// A file keeps its last good rules if it or its directory is broken, unreadable or `unfinished`.
    pub fn update_files(&mut self, mut texts: Texts, unfinished: &BTreeSet<PathBuf>) {
        let is_unfinished = |path: &Path| path.ancestors().any(|path| unfinished.contains(path));
        texts.retain(|(path, _)| !is_unfinished(path));
        let mut earlier: BTreeMap<_, _> = self.files.extract_if(.., |path, _| !is_unfinished(path)).collect();
        for path in unfinished {
            self.files.entry(path.clone()).or_default();
        }
        for (path, text) in texts {
            let mut file = earlier.remove(&path).unwrap_or_default();
            match text {
                Ok(text) if file.text.as_ref() == Some(&text) => {}
                Ok(text) => {
                    file.fault =
                        compile(&object_name(&path), &path, &text).map(|rules| file.last_good = Some(rules)).err();
                    file.text = Some(text);
                }
                Err(cause) => {
                    (file.text, file.fault) = (None, Some(cause));
                    self.files.extend(earlier.extract_if(.., |below, _| below.starts_with(&path)));
                }
            }
            self.files.insert(path, file);
        }
        self.assemble();
    }

    fn assemble(&mut self) {
        self.set = RuleSet::new(self.compiled().map(|compiled| compiled.object.clone()));
    }

    fn compiled(&self) -> impl Iterator<Item = &Compiled> {
        let in_files = self.files.values().filter_map(|file| file.last_good.as_ref());
        self.built_in.iter().chain([&self.in_config]).chain(in_files)
    }

    /// The labels, as the rules spell them. A rule that fails gives what it gave the last time.
    pub fn evaluate(&mut self, features: &Features) -> StringMap {
        let evaluation = self.set.evaluate(features, self.evaluation.as_ref());
        let outcomes = &self.evaluation.insert(evaluation).outcomes;
        outcomes.iter().flat_map(|outcome| outcome.output.labels.clone()).collect()
    }

    /// One sentence for each file and each rule that fails.
    pub fn problems(&self) -> Vec<String> {
        let faults = self.files.values().filter_map(|file| file.fault.as_ref());
        let outcomes = self.evaluation.iter().flat_map(|evaluation| &evaluation.outcomes);
        let errors = outcomes.filter_map(|outcome| {
            let (rule, error) = (&outcome.rule, outcome.error.as_ref()?);
            let place = outcome.object.get(1..)?.replace(SEPARATOR, "/");
            Some(format!("the rule {rule:?} in {place} keeps its earlier labels, if any: {error}"))
        });
        faults.map(|fault| format!("a rule file keeps its earlier rules, if any: {fault}")).chain(errors).collect()
    }
}

fn object_name(path: &Path) -> String {
    format!("{FILE_RANK}{}", path.to_string_lossy().replace('/', SEPARATOR))
}

/// An unknown key spoils the file: a rule whose `matchFeatures` is misspelt would match every node.
fn compile(name: &str, path: &Path, text: &str) -> Result<Compiled, String> {
    let Parsed { value, unknown_keys } =
        parse_go_json_style::<Vec<CustomRule>>(path, text).map_err(|error| error.to_string())?;
    if let Some(key) = unknown_keys.first() {
        return Err(format!("{}: {key}: unknown key", path.display()));
    }
    Ok(Compiled::new(name, &value.into_iter().map(Rule::from).collect::<Vec<_>>()))
}
