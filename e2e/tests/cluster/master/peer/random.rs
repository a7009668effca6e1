//! Seeded rules and features, from few enough words that rules often match, and sometimes fail.
//!
//! They stay clear of what the manual lists as different on purpose: a term in which upstream's result is random, a
//! kernel's version with an underscore, a template line without `=`, and an invalid value that overrides a valid one.

use fastrand::Rng;
use serde_json::{Value, json};

const FEATURES: [&str; 7] = ["x.flags", "x.values", "x.numbers", "x.things", "x.mixed", "X.Values", "x.none"];
const NAMES: [&str; 4] = ["a", "b", "c", "Dd"];
const WORDS: [&str; 9] = ["true", "false", "1", "-3", "010", "42", "ab", "1.2.3", "v5.15.0-91-generic"];
const NUMBERS: [&str; 6] = ["-3", "0", "1", "+7", "010", "42"];
const PATTERNS: [&str; 8] = ["^a", r"^\d+$", "(?i)^d", "[[:alpha:]]{2}", "e$|^1", r"\Q.2\E", "{x}", "b"];
const PREFIXES: [&str; 8] = [
    "",
    "example.com/",
    "a.denied.io/",
    "b.denied.io/",
    "other.io/",
    "sub.feature.node.kubernetes.io/",
    "profile.node.kubernetes.io/",
    "node-role.kubernetes.io/",
];
const TEMPLATES: [&str; 7] = [
    "{{ range $domain, $all := . }}{{ range $name, $found := $all }}KEY-{{ $domain }}-{{ $name }}={{ len $found }}\n{{ end }}{{ end }}",
    "{{ range .x.values }}KEY-{{ .Name | lower }}={{ .Value | replace \"-\" \"m\" | trunc 5 | trimSuffix \".\" }}\n{{ end }}",
    "{{ range $place, $thing := .x.things }}KEY-{{ add1 $place }}={{ index $thing \"a\" | default \"none\" | len }}\n{{ end }}",
    "{{- if gt (len .x) 1 }}KEY=many{{ else }}KEY=one{{ end -}}",
    "KEY={{ (index .x.flags 0).Name | printf \"%s-%d\" | len | add 1 }}",
    "{{ with .x.numbers }}KEY={{ (index . 0).Value | atoi | max 0 | mul 2 }}{{ end }}",
    "KEY=@x.numbers.a\n  KEY-{{ list 3 1 2 | sortAlpha | join \".\" }}={{ semverCompare \">=1.2\" \"1.10.0\" }}",
];

pub struct Random {
    rng: Rng,
    rules: usize,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), rules: 0 }
    }

    fn pick(&mut self, words: &[&'static str]) -> &'static str {
        self.rng.choice(words).unwrap()
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    fn some(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> Value) -> Vec<Value> {
        (0..self.rng.usize(1..=most)).map(|_| make(self)).collect()
    }

    fn elements(&mut self, mut value: impl FnMut(&mut Self) -> Value) -> Value {
        let names: Vec<_> = NAMES.into_iter().filter(|_| !self.one_in(4)).collect();
        names.into_iter().map(|name| (name, value(self))).collect()
    }

    pub fn spec(&mut self) -> Value {
        let words = |random: &mut Self| random.elements(|random| random.pick(&WORDS).into());
        let flags = |random: &mut Self| json!({"elements": random.elements(|_| json!({}))});
        let things =
            |random: &mut Self| json!({"elements": random.some(3, |random| json!({"attributes": words(random)}))});
        let label = format!("{}shared-{}", self.pick(&PREFIXES), self.pick(&NAMES));
        json!({
            "labels": {label: self.pick(&["x", "y"]), "reference": "@x.values.c"},
            "features": {
                "flags": {"x.flags": flags(self), "x.mixed": flags(self)},
                "attributes": {
                    "x.values": {"elements": words(self)},
                    "x.numbers": {"elements": self.elements(|random| random.pick(&["0", "1", "7", "42"]).into())},
                    "x.mixed": {"elements": words(self)},
                },
                "instances": {"x.things": things(self), "x.mixed": things(self)},
            },
        })
    }

    fn expression_that_cannot_fail(&mut self) -> Value {
        match self.pick(&["Exists", "Exists", "DoesNotExist", "IsTrue", "IsFalse", "In", "NotIn", "InRegexp"]) {
            op @ ("In" | "NotIn") => {
                json!({"op": op, "value": self.some(5, |random| random.pick(&[&WORDS[..], &NAMES].concat()).into())})
            }
            "InRegexp" => json!({"op": "InRegexp", "value": self.some(3, |random| random.pick(&PATTERNS).into())}),
            op => json!({"op": op}),
        }
    }

    fn expression(&mut self) -> Value {
        let op = self.pick(&["Gt", "Ge", "Lt", "Le", "GtLt", "GeLe"]);
        let (type_, words) =
            if self.one_in(3) { ("version", &["1", "1.2.3", "v5.15", "42.0"][..]) } else { ("", &NUMBERS[..]) };
        match self.rng.u32(..20) {
            0 => json!({"op": "InRegexp", "value": ["a", "("]}),
            1 => json!({"op": self.pick(&["In", "Exists", "IsTrue", "Gt"]), "value": ["1", "2"], "type": "other"}),
            _ => {
                json!({"op": op, "type": type_, "value": (0..op.len() / 2).map(|_| self.pick(words)).collect::<Value>()})
            }
        }
    }

    fn term(&mut self) -> Value {
        if self.rules > 1 && self.one_in(6) {
            let name = format!("{}{}", self.pick(&["r", "v"]), self.rng.usize(..self.rules - 1));
            let op = self.pick(&["Exists", "DoesNotExist", "IsTrue"]);
            return json!({"feature": "rule.matched", "matchExpressions": {name: {"op": op}}});
        }
        let mut term = json!({"feature": self.pick(&FEATURES)});
        match self.rng.u32(..10) {
            0 => {}
            1 => term["matchExpressions"] = json!({}),
            2..=4 => term["matchExpressions"][self.pick(&NAMES)] = self.expression(),
            _ => {
                for _ in 0..self.rng.usize(1..=2) {
                    term["matchExpressions"][self.pick(&NAMES)] = self.expression_that_cannot_fail();
                }
            }
        }
        if self.one_in(5) {
            term["matchName"] = self.expression_that_cannot_fail();
        }
        term
    }

    pub fn rules(&mut self, count: usize) -> Vec<Value> {
        (0..count).map(|_| self.rule()).collect()
    }

    fn rule(&mut self) -> Value {
        let number = self.rules;
        self.rules += 1;
        let mut rule = json!({"name": format!("rule {number}"), "labels": {format!("r{number}"): "true"}});
        if !self.one_in(4) {
            rule["matchFeatures"] = self.some(2, Self::term).into();
        }
        if self.one_in(3) {
            rule["matchAny"] = self.some(3, |random| json!({"matchFeatures": random.some(2, Self::term)})).into();
        }
        let (prefix, shared) = (self.pick(&PREFIXES), format!("shared-{}", self.pick(&NAMES)));
        match self.rng.u32(..10) {
            0 => rule["labels"][format!("{prefix}{shared}")] = format!("from-{number}").into(),
            1 => {
                rule["labels"][format!("odd{number}")] =
                    self.pick(&["not valid", "@x.values.a", "@x.none.a", "@x"]).into();
            }
            2 => rule["annotations"][format!("{prefix}{shared}")] = format!("any text, {number}").into(),
            3 => rule["extendedResources"][format!("{prefix}{shared}")] = self.pick(&["1", "12", "2Ki"]).into(),
            4 => rule["extendedResources"][format!("e{number}")] = self.pick(&["@x.numbers.b", "many"]).into(),
            5 => {
                let (key, effect) = (format!("{prefix}t{number}"), self.pick(&["NoSchedule", "NoExecute"]));
                rule["taints"] = json!([{"key": key, "value": self.pick(&["", "v"]), "effect": effect}]);
            }
            6 => rule["varsTemplate"] = self.pick(&TEMPLATES).replace("KEY", &format!("v{number}")).into(),
            _ => rule["vars"][format!("v{number}")] = self.pick(&["true", "false"]).into(),
        }
        if self.one_in(3) {
            rule["labelsTemplate"] = self.pick(&TEMPLATES).replace("KEY", &format!("t{number}")).into();
        }
        rule
    }
}
