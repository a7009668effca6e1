//! Runs the statements of a template.

mod evaluate;

use std::mem;

use crate::budget::{Budget, MAX_CALL_DEPTH, Text, VISIT};
use crate::error::{Outcome, fault};
use crate::functions::RegexCache;
use crate::syntax::{Branch, Definitions, Node, Pipeline, ROOT, Statement, Variable};
use crate::{Meter, TemplateError, Value, format};

pub(crate) fn render(definitions: &Definitions, data: &Value, meter: &Meter) -> Result<String, TemplateError> {
    let mut renderer = Renderer {
        definitions,
        budget: Budget::new(meter),
        regexes: RegexCache::default(),
        variables: Vec::new(),
        depth: 0,
        line: 1,
        output: Text::default(),
    };
    let result = renderer.template("", data);
    let output = renderer.output.finish();
    let paid = meter.spend(renderer.budget.total(&output, result.as_ref().err()));
    result.and_then(|_| Ok(paid?)).map(|()| output).map_err(|fault| fault.at(renderer.line))
}

struct Renderer<'a> {
    definitions: &'a Definitions,
    budget: Budget,
    regexes: RegexCache,
    /// The innermost declaration is last.
    variables: Vec<(Variable, Value)>,
    depth: usize,
    line: u32,
    output: Text,
}

#[derive(PartialEq)]
enum Flow {
    Onward,
    Break,
    Continue,
}

impl Renderer<'_> {
    fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == MAX_CALL_DEPTH {
            return Err(fault!("templates, blocks and parentheses are nested more than {MAX_CALL_DEPTH} deep"));
        }
        self.depth += 1;
        let result = run(self);
        self.depth -= 1;
        result
    }

    /// Runs a block, and forgets the variables that it declared.
    fn scoped(&mut self, run: impl FnOnce(&mut Self) -> Outcome<Flow>) -> Outcome<Flow> {
        let outer = self.variables.len();
        let flow = self.nested(run);
        self.variables.truncate(outer);
        flow
    }

    fn template(&mut self, name: &str, dot: &Value) -> Outcome<Flow> {
        self.budget.work(4 * VISIT + name.len())?;
        let body = self.definitions.get(name).ok_or_else(|| fault!("template {name:?} is not defined"))?;
        let outer = mem::replace(&mut self.variables, vec![(ROOT, dot.clone())]);
        let flow = self.nested(|this| this.body(body, dot));
        self.variables = outer;
        flow
    }

    fn body(&mut self, nodes: &[Node], dot: &Value) -> Outcome<Flow> {
        for node in nodes {
            self.line = node.line;
            self.budget.work(VISIT)?;
            let flow = self.statement(&node.statement, dot)?;
            if flow != Flow::Onward {
                return Ok(flow);
            }
        }
        Ok(Flow::Onward)
    }

    fn statement(&mut self, statement: &Statement, dot: &Value) -> Outcome<Flow> {
        match statement {
            Statement::Text(text) => self.output.push(text).map(|()| Flow::Onward),
            Statement::Action(pipeline) => self.action(pipeline, dot).map(|()| Flow::Onward),
            Statement::Choice { sets_dot, branches, otherwise } => self.scoped(|this| {
                for branch in branches {
                    this.line = branch.line;
                    let value = this.pipeline(&branch.pipeline, dot)?;
                    if value.is_true() {
                        return this.body(&branch.body, if *sets_dot { &value } else { dot });
                    }
                }
                this.body(otherwise, dot)
            }),
            Statement::Range { each, otherwise } => self.scoped(|this| this.range(each, otherwise, dot)),
            Statement::Template { name, argument } => {
                let argument = argument.as_ref().map_or(Ok(Value::Nil), |argument| self.pipeline(argument, dot))?;
                self.template(name, &argument)
            }
            Statement::Break => Ok(Flow::Break),
            Statement::Continue => Ok(Flow::Continue),
        }
    }

    fn action(&mut self, pipeline: &Pipeline, dot: &Value) -> Outcome<()> {
        match self.pipeline(pipeline, dot)? {
            _ if !pipeline.targets.is_empty() => Ok(()),
            Value::Nil => self.output.push("<no value>"),
            value => format::write(&mut self.output, &self.budget, &value),
        }
    }

    fn range(&mut self, each: &Branch, otherwise: &[Node], dot: &Value) -> Outcome<Flow> {
        let subject = self.pipeline(&each.pipeline, dot)?;
        let counted = |make: fn(i64) -> Value, end: i64| Box::new((0..end).map(move |n| (Value::Nil, make(n))));
        let rounds: Box<dyn Iterator<Item = (Value, Value)>> = match &subject {
            Value::List(list) => Box::new((0..).map(Value::Int).zip(list.items.iter().cloned())),
            Value::Nil | Value::Map(_) | Value::Dict(_) => {
                Box::new(self.budget.entries(&subject)?.into_iter().map(|(key, value)| (Value::String(key), value)))
            }
            _ if subject.integer().is_some() && each.pipeline.targets.len() > 1 => {
                return Err(fault!("a range over an integer sets only one variable"));
            }
            Value::Int(end) => counted(Value::Int, *end),
            Value::Int64(end) => counted(Value::Int64, *end),
            Value::Uint64(end) => Box::new((0..*end).map(|n| (Value::Nil, Value::Uint64(n)))),
            Value::Byte(end) => Box::new((0..*end).map(|n| (Value::Nil, Value::Byte(n)))),
            other => return Err(fault!("cannot range over {}", other.type_name())),
        };
        let mut rounds = rounds.peekable();
        if rounds.peek().is_none() {
            // In Go a break in the else part leaves only this range, while a continue reaches the one around it.
            return self.body(otherwise, dot).map(|flow| if flow == Flow::Break { Flow::Onward } else { flow });
        }
        let outer = self.variables.len();
        for (key, item) in rounds {
            self.line = each.line;
            self.budget.work(VISIT)?;
            if let [first, _] = each.pipeline.targets[..] {
                *self.variable(first)? = key;
            }
            if let Some(last) = each.pipeline.targets.last() {
                *self.variable(*last)? = item.clone();
            }
            if self.body(&each.body, &item)? == Flow::Break {
                break;
            }
            self.variables.truncate(outer);
        }
        Ok(Flow::Onward)
    }
}
