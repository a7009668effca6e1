//! Parses what an action computes.

use super::blocks::{Parser, unexpected};
use super::lexer::Token;
use super::{Command, Operand, Pipeline, Term, Variable};
use crate::error::{Outcome, fault};
use crate::functions;

impl Parser<'_> {
    /// Parses a pipeline and the `closing` symbol.
    pub fn pipeline(&mut self, most_targets: usize, closing: &str) -> Outcome<Pipeline> {
        let (targets, declares) = self.targets(most_targets)?;
        let mut commands = vec![self.command()?];
        while self.eat("|") && !self.sees(closing) {
            let command = self.command()?;
            if matches!(command.head.term, Term::Dot | Term::Constant(_)) && command.head.fields.is_empty() {
                return Err(fault!("a constant or a dot cannot follow |"));
            }
            commands.push(command);
        }
        self.expect(closing)?;
        Ok(Pipeline { targets, declares, commands })
    }

    fn targets(&mut self, most: usize) -> Outcome<(Vec<Variable>, bool)> {
        let mut targets = Vec::new();
        while let (Token::Variable(name), Token::Symbol(mark @ ("," | "=" | ":="))) = (self.peek(0), self.peek(1)) {
            self.take();
            self.take();
            let unused = self.names.len();
            let variable = *self.names.entry(name).or_insert(unused);
            targets.push(variable);
            self.scope.push(variable);
            if *mark != "," {
                return Ok((targets, *mark == ":="));
            }
            if targets.len() == most {
                return Err(fault!("too many variables are declared"));
            }
        }
        if targets.is_empty() { Ok((targets, true)) } else { Err(unexpected(self.take(), "a variable and :=")) }
    }

    fn command(&mut self) -> Outcome<Command> {
        let head = self.operand()?;
        let mut arguments = Vec::new();
        while !matches!(self.peek(0), Token::Symbol("|" | ")" | "}}")) {
            if self.touches() {
                return Err(unexpected(self.take(), "a space"));
            }
            arguments.push(self.operand()?);
        }
        arguments.shrink_to_fit();
        Ok(Command { head, arguments })
    }

    /// Whether the next token follows the last one without a space.
    fn touches(&self) -> bool {
        self.rest.first().is_some_and(|next| !next.after_space)
    }

    fn operand(&mut self) -> Outcome<Operand> {
        let mut fields = Vec::new();
        let term = match self.take() {
            Token::Constant(value) => return Ok(Operand { term: Term::Constant(value.clone()), fields }),
            Token::Symbol(".") => return Ok(Operand { term: Term::Dot, fields }),
            Token::Field(name) => {
                fields.push((*name).into());
                Term::Dot
            }
            Token::Variable(name) => {
                let known = self.names.get(name).filter(|variable| self.scope.contains(variable));
                Term::Variable(*known.ok_or_else(|| fault!("undefined variable {name}"))?)
            }
            Token::Symbol("(") => Term::Group(self.nested(|this| this.pipeline(1, ")"))?),
            Token::Symbol(name) if name.starts_with(crate::regex::is_word_char) => {
                Term::Function(functions::find(name)?)
            }
            other => return Err(unexpected(other, "a value")),
        };
        while let Token::Field(name) = self.peek(0)
            && self.touches()
        {
            self.take();
            fields.push((*name).into());
        }
        Ok(Operand { term, fields })
    }
}
