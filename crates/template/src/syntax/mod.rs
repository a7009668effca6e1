//! The tree of a parsed template.

mod blocks;
mod lexer;
mod literal;
mod pipeline;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use blocks::parse;

use crate::Value;
use crate::functions::Function;

/// The bodies of the named templates. The main one has the empty name.
pub(crate) type Definitions = BTreeMap<Arc<str>, Vec<Node>>;

/// The number of a variable's name.
pub(crate) type Variable = usize;
/// The variable `$`.
pub(crate) const ROOT: Variable = 0;

#[derive(Debug)]
pub(crate) struct Node {
    pub line: u32,
    pub statement: Statement,
}

#[derive(Debug)]
pub(crate) enum Statement {
    Text(Box<str>),
    Action(Pipeline),
    /// An `if` or a `with`, and its chain of `else if` or `else with`.
    Choice {
        sets_dot: bool,
        branches: Vec<Branch>,
        otherwise: Vec<Node>,
    },
    Range {
        each: Branch,
        otherwise: Vec<Node>,
    },
    Template {
        name: Arc<str>,
        argument: Option<Pipeline>,
    },
    Break,
    Continue,
}

#[derive(Debug)]
pub(crate) struct Branch {
    pub line: u32,
    pub pipeline: Pipeline,
    pub body: Vec<Node>,
}

#[derive(Debug)]
pub(crate) struct Pipeline {
    /// The variables that take the result.
    pub targets: Vec<Variable>,
    /// Whether they are new (`:=`) or not (`=`).
    pub declares: bool,
    pub commands: Vec<Command>,
}

#[derive(Debug)]
pub(crate) struct Command {
    pub head: Operand,
    pub arguments: Vec<Operand>,
}

/// A term and the fields or methods chained to it.
#[derive(Debug)]
pub(crate) struct Operand {
    pub term: Term,
    pub fields: Vec<Box<str>>,
}

#[derive(Debug)]
pub(crate) enum Term {
    Dot,
    Constant(Value),
    Variable(Variable),
    Function(&'static Function),
    Group(Pipeline),
}
