//! Parses the statements of a template: text, actions and the blocks that hold them.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use super::lexer::{Lexeme, Token, tokenize};
use super::{Branch, Definitions, Node, ROOT, Statement, Variable};
use crate::budget::MAX_NESTING;
use crate::error::{Fault, Outcome, fault};
use crate::{TemplateError, Value};

pub(crate) fn parse(source: &str) -> Result<Definitions, TemplateError> {
    let lexemes = tokenize(source)?;
    let mut parser = Parser {
        rest: &lexemes,
        line: 1,
        depth: 0,
        in_range: false,
        names: HashMap::from([("$", ROOT)]),
        scope: vec![ROOT],
        definitions: Definitions::new(),
    };
    parser.main().map_err(|fault| fault.at(parser.line))?;
    Ok(parser.definitions)
}

pub(super) struct Parser<'a> {
    pub rest: &'a [Lexeme<'a>],
    line: u32,
    depth: usize,
    in_range: bool,
    pub names: HashMap<&'a str, Variable>,
    /// The variables that may be used here.
    pub scope: Vec<Variable>,
    definitions: Definitions,
}

impl<'a> Parser<'a> {
    pub fn peek(&self, ahead: usize) -> &'a Token<'a> {
        self.rest.get(ahead).map_or(&Token::End, |lexeme| &lexeme.token)
    }

    pub fn take(&mut self) -> &'a Token<'a> {
        let Some(lexeme) = self.rest.split_off_first() else { return &Token::End };
        self.line = lexeme.line;
        &lexeme.token
    }

    pub fn sees(&self, symbol: &str) -> bool {
        matches!(self.peek(0), Token::Symbol(next) if *next == symbol)
    }

    pub fn eat(&mut self, symbol: &str) -> bool {
        self.sees(symbol).then(|| self.take()).is_some()
    }

    pub fn expect(&mut self, symbol: &str) -> Outcome<()> {
        if self.eat(symbol) { Ok(()) } else { Err(unexpected(self.take(), symbol)) }
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == MAX_NESTING {
            return Err(fault!("blocks and parentheses are nested more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn main(&mut self) -> Outcome<()> {
        let body = self.body()?;
        match self.take() {
            Token::End => self.define("".into(), body),
            other => Err(unexpected(other, "an action")),
        }
    }

    /// Parses statements up to the end of the source, or to the keyword of an `else` or an `end`.
    fn body(&mut self) -> Outcome<Vec<Node>> {
        let mut nodes = Vec::new();
        while !matches!(self.peek(0), Token::End) {
            let token = self.take();
            let line = self.line;
            if let Token::Text(text) = token {
                nodes.push(Node { line, statement: Statement::Text((*text).into()) });
            } else if self.sees("else") || self.sees("end") {
                break;
            } else if self.depth == 0 && self.eat("define") {
                let name = self.name()?;
                self.expect("}}")?;
                self.definition(name)?;
            } else {
                nodes.push(Node { line, statement: self.statement()? });
            }
        }
        nodes.shrink_to_fit();
        Ok(nodes)
    }

    fn statement(&mut self) -> Outcome<Statement> {
        let Token::Symbol(keyword @ ("if" | "with" | "range" | "template" | "block" | "break" | "continue")) =
            *self.peek(0)
        else {
            return self.pipeline(1, "}}").map(Statement::Action);
        };
        self.take();
        match keyword {
            "template" | "block" => {
                let name = self.name()?;
                let bare = keyword == "template" && self.eat("}}");
                let argument = if bare { None } else { Some(self.pipeline(1, "}}")?) };
                if keyword == "block" {
                    self.definition(name.clone())?;
                }
                Ok(Statement::Template { name, argument })
            }
            "break" | "continue" if !self.in_range => Err(fault!("{keyword} outside a range")),
            "break" => self.expect("}}").map(|()| Statement::Break),
            "continue" => self.expect("}}").map(|()| Statement::Continue),
            _ => {
                let outer = self.scope.len();
                let block = self.nested(|this| if keyword == "range" { this.range() } else { this.choice(keyword) });
                self.scope.truncate(outer);
                block
            }
        }
    }

    fn branch(&mut self, most_targets: usize) -> Outcome<Branch> {
        Ok(Branch { line: self.line, pipeline: self.pipeline(most_targets, "}}")?, body: self.body()? })
    }

    fn choice(&mut self, keyword: &str) -> Outcome<Statement> {
        let mut branches = vec![self.branch(1)?];
        while self.sees("else") && matches!(self.peek(1), Token::Symbol(next) if *next == keyword) {
            self.take();
            self.take();
            branches.push(self.branch(1)?);
        }
        Ok(Statement::Choice { sets_dot: keyword == "with", branches, otherwise: self.otherwise()? })
    }

    fn range(&mut self) -> Outcome<Statement> {
        let outer = mem::replace(&mut self.in_range, true);
        let each = self.branch(2)?;
        self.in_range = outer;
        Ok(Statement::Range { each, otherwise: self.otherwise()? })
    }

    /// Parses the `else` part of a block, if it has one, and its `end`.
    fn otherwise(&mut self) -> Outcome<Vec<Node>> {
        let body = if self.eat("else") { self.expect("}}").and_then(|()| self.body())? } else { Vec::new() };
        self.end().map(|()| body)
    }

    fn end(&mut self) -> Outcome<()> {
        self.expect("end")?;
        self.expect("}}")
    }

    fn name(&mut self) -> Outcome<Arc<str>> {
        match self.take() {
            Token::Constant(Value::String(name)) => Ok(name.clone()),
            other => Err(unexpected(other, "the name of a template")),
        }
    }

    /// A named template sees neither the variables nor the loops around it.
    fn definition(&mut self, name: Arc<str>) -> Outcome<()> {
        let outer = (mem::replace(&mut self.scope, vec![ROOT]), mem::take(&mut self.in_range));
        let body = self.nested(Self::body)?;
        self.end()?;
        (self.scope, self.in_range) = outer;
        self.define(name, body)
    }

    /// Of several definitions of a name, all but one must be blank.
    fn define(&mut self, name: Arc<str>, body: Vec<Node>) -> Outcome<()> {
        let is_blank = |body: &[Node]| {
            body.iter().all(|node| matches!(&node.statement, Statement::Text(text) if text.trim_start().is_empty()))
        };
        if self.definitions.get(&name).is_none_or(|known| is_blank(known)) {
            self.definitions.insert(name, body);
        } else if !is_blank(&body) {
            return Err(fault!("template {name:?} is defined twice"));
        }
        Ok(())
    }
}

pub(super) fn unexpected(found: &Token, wanted: &str) -> Fault {
    match found {
        Token::Text(text) | Token::Symbol(text) | Token::Variable(text) => fault!("expected {wanted}, found {text}"),
        Token::Field(name) => fault!("expected {wanted}, found .{name}"),
        Token::Constant(_) => fault!("expected {wanted}, found a constant"),
        Token::End => fault!("expected {wanted}, but the template stops"),
    }
}
