//! Computes the value of a pipeline.

use super::Renderer;
use crate::Value;
use crate::budget::VISIT;
use crate::error::{Outcome, fault};
use crate::functions::{self, Call, Function};
use crate::syntax::{Operand, Pipeline, Term, Variable};

/// What a function or a method is given: the operands after it, then the result of the command before it.
#[derive(Default)]
struct Arguments<'a> {
    written: &'a [Operand],
    piped: Option<Value>,
}

impl Arguments<'_> {
    fn is_empty(&self) -> bool {
        self.written.is_empty() && self.piped.is_none()
    }
}

impl Renderer<'_> {
    pub(super) fn variable(&mut self, wanted: Variable) -> Outcome<&mut Value> {
        let mut innermost_first = self.variables.iter_mut().rev().enumerate();
        let found = innermost_first.find(|(_, (variable, _))| *variable == wanted);
        let (distance, (_, value)) = found.ok_or_else(|| fault!("a variable is used that was not declared with :="))?;
        self.budget.work(2 * distance)?;
        Ok(value)
    }

    pub(super) fn pipeline(&mut self, pipeline: &Pipeline, dot: &Value) -> Outcome<Value> {
        let mut piped = None;
        for command in &pipeline.commands {
            if matches!(command.head.term, Term::Constant(Value::Nil)) {
                return Err(fault!("nil is not a command"));
            }
            piped = Some(self.operand(&command.head, Arguments { written: &command.arguments, piped }, dot)?);
        }
        let value = piped.unwrap_or(Value::Nil);
        for target in &pipeline.targets {
            if pipeline.declares {
                self.variables.push((*target, value.clone()));
            } else {
                *self.variable(*target)? = value.clone();
            }
        }
        Ok(value)
    }

    fn operand(&mut self, operand: &Operand, arguments: Arguments, dot: &Value) -> Outcome<Value> {
        self.budget.work(VISIT)?;
        let Some((last, path)) = operand.fields.split_last() else { return self.term(&operand.term, arguments, dot) };
        let mut value = self.term(&operand.term, Arguments::default(), dot)?;
        for name in path {
            value = self.field(value, name, Arguments::default(), dot)?;
        }
        self.field(value, last, arguments, dot)
    }

    fn term(&mut self, term: &Term, arguments: Arguments, dot: &Value) -> Outcome<Value> {
        match term {
            Term::Function(function) => self.call(function, None, arguments, dot),
            _ if !arguments.is_empty() => Err(fault!("only a function can be given arguments")),
            Term::Dot => Ok(dot.clone()),
            Term::Constant(value) => Ok(value.clone()),
            Term::Variable(variable) => self.variable(*variable).cloned(),
            Term::Group(pipeline) => self.nested(|this| this.pipeline(pipeline, dot)),
        }
    }

    fn field(&mut self, owner: Value, name: &str, arguments: Arguments, dot: &Value) -> Outcome<Value> {
        self.budget.work(VISIT + name.len())?;
        if !owner.is_map() {
            let method = functions::method(&owner, name);
            let method = method.ok_or_else(|| fault!("cannot evaluate field {name} of {}", owner.type_name()))?;
            return self.call(method, Some(owner), arguments, dot);
        }
        if !arguments.is_empty() {
            return Err(fault!("{name} is not a method, but is given arguments"));
        }
        owner.get(name).ok_or_else(|| fault!("map has no entry for key {name:?}"))
    }

    fn call(&mut self, function: &Function, owner: Option<Value>, arguments: Arguments, dot: &Value) -> Outcome<Value> {
        let Arguments { written, piped } = arguments;
        function.check_count(written.len() + usize::from(piped.is_some()))?;
        let decisive = function.decisive_truth();
        let mut values = Vec::with_capacity(written.len() + 1);
        values.extend(owner);
        let mut constants = 0_u8;
        for operand in written {
            let value = self.operand(operand, Arguments::default(), dot)?;
            if decisive.is_some_and(|truth| value.is_true() == truth) {
                return Ok(value);
            }
            if values.len() < 8 && matches!(operand.term, Term::Constant(_)) {
                constants |= 1 << values.len();
            }
            values.push(value);
        }
        values.extend(piped);
        function.call(&Call { values: &values, constants, budget: &self.budget, regexes: &self.regexes })
    }
}
