//! Cuts the source into text and the tokens of actions. Comments and trimmed space end here.

use super::literal;
use crate::error::{Outcome, fault};
use crate::regex::is_word_char;
use crate::{TemplateError, Value};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Clone, Debug)]
pub(super) enum Token<'a> {
    Text(&'a str),
    /// One of `{{ }} ( ) | , = := .`, a keyword or the name of a function.
    Symbol(&'a str),
    Field(&'a str),
    Variable(&'a str),
    Constant(Value),
    End,
}

pub(super) struct Lexeme<'a> {
    pub token: Token<'a>,
    pub line: u32,
    pub after_space: bool,
}

pub(super) fn tokenize(source: &str) -> Result<Vec<Lexeme<'_>>, TemplateError> {
    let mut lexer = Lexer { rest: source, line: 1, lexemes: Vec::new() };
    lexer.run().map_err(|fault| fault.at(lexer.line))?;
    Ok(lexer.lexemes)
}

struct Lexer<'a> {
    rest: &'a str,
    line: u32,
    lexemes: Vec<Lexeme<'a>>,
}

impl<'a> Lexer<'a> {
    /// Moves on to `rest`, which is an end of the source, and returns what lies before it.
    fn advance_to(&mut self, rest: &'a str) -> &'a str {
        let passed = &self.rest[..self.rest.len() - rest.len()];
        self.line += passed.bytes().map(|byte| u32::from(byte == b'\n')).sum::<u32>();
        self.rest = rest;
        passed
    }

    fn emit(&mut self, token: Token<'a>, after_space: bool) {
        self.lexemes.push(Lexeme { token, line: self.line, after_space });
    }

    fn run(&mut self) -> Outcome<()> {
        while let Some((text, inside)) = self.rest.split_once("{{") {
            let trimmed = inside.strip_prefix('-').and_then(|rest| rest.strip_prefix(SPACE));
            self.text(if trimmed.is_some() { text.trim_end_matches(SPACE) } else { text });
            self.advance_to(trimmed.unwrap_or(inside));
            if let Some(comment) = self.rest.strip_prefix("/*") {
                let (_, rest) = comment.split_once("*/").ok_or_else(|| fault!("unclosed comment"))?;
                self.advance_to(after_closing(rest).ok_or_else(|| fault!("a comment must end its action"))?);
            } else {
                self.action()?;
            }
        }
        self.text(self.rest);
        self.advance_to("");
        self.emit(Token::End, false);
        Ok(())
    }

    fn text(&mut self, text: &'a str) {
        if !text.is_empty() {
            self.emit(Token::Text(text), false);
        }
    }

    fn action(&mut self) -> Outcome<()> {
        self.emit(Token::Symbol("{{"), false);
        let mut after_space = false;
        loop {
            if let Some(rest) = after_closing(self.rest) {
                self.emit(Token::Symbol("}}"), after_space);
                self.advance_to(rest);
                return Ok(());
            }
            if let Some(rest) = self.rest.strip_prefix(SPACE) {
                self.advance_to(rest);
                after_space = true;
            } else {
                let token = self.token()?;
                self.emit(token, after_space);
                after_space = false;
            }
        }
    }

    fn token(&mut self) -> Outcome<Token<'a>> {
        let mut chars = self.rest.chars();
        let first = chars.next().ok_or_else(|| fault!("unclosed action"))?;
        let rest = chars.as_str();
        let read = match first {
            '(' | ')' | '|' | ',' | '=' => return Ok(Token::Symbol(self.advance_to(rest))),
            ':' if rest.starts_with('=') => return Ok(Token::Symbol(self.advance_to(&rest[1..]))),
            '"' | '`' | '\'' => literal::quoted(first, rest),
            '+' | '-' | '0'..='9' => literal::number(self.rest),
            '.' if rest.starts_with(|c: char| c.is_ascii_digit()) => literal::number(self.rest),
            _ if first == '.' || first == '$' || is_word_char(first) => return self.word(rest),
            _ => Err(fault!("unexpected {first:?} in an action")),
        };
        let (value, rest) = read?;
        self.advance_to(rest);
        Ok(Token::Constant(value))
    }

    fn word(&mut self, after_first: &'a str) -> Outcome<Token<'a>> {
        let word = self.advance_to(after_first.trim_start_matches(is_word_char));
        let ends_word = |c: &char| SPACE.contains(c) || ".,|:()".contains(*c) || self.rest.starts_with("}}");
        if let Some(next) = self.rest.chars().next().filter(|c| !ends_word(c)) {
            return Err(fault!("unexpected {next:?} after {word}"));
        }
        Ok(match word {
            "true" | "false" => Token::Constant(Value::Bool(word == "true")),
            "nil" => Token::Constant(Value::Nil),
            "." => Token::Symbol(word),
            _ if word.starts_with('$') => Token::Variable(word),
            _ => word.strip_prefix('.').map_or(Token::Symbol(word), Token::Field),
        })
    }
}

/// If `text` starts with the end of an action, what follows that.
fn after_closing(text: &str) -> Option<&str> {
    text.strip_prefix("}}").or_else(|| Some(text.strip_prefix(SPACE)?.strip_prefix("-}}")?.trim_start_matches(SPACE)))
}
