//! The functions that a template can call: Go's own and Sprig's.

mod builtins;
mod call;
mod cases;
mod decimal;
mod dicts;
mod encodings;
mod json;
mod lists;
mod logic;
mod numbers;
mod paths;
mod regexes;
mod strings;
mod versions;

use std::fmt;

pub(crate) use call::Call;
pub(crate) use regexes::RegexCache;
pub(crate) use versions::method;

use crate::Value;
use crate::budget::VISIT;
use crate::error::{Fault, Outcome, fault};

const TABLES: [&[Function]; 12] = [
    builtins::FUNCTIONS,
    strings::FUNCTIONS,
    cases::FUNCTIONS,
    numbers::FUNCTIONS,
    logic::FUNCTIONS,
    lists::FUNCTIONS,
    dicts::FUNCTIONS,
    regexes::FUNCTIONS,
    versions::FUNCTIONS,
    json::FUNCTIONS,
    encodings::FUNCTIONS,
    paths::FUNCTIONS,
];

/// Sprig's functions whose result depends on the clock, the time zone, chance or the host.
const NOT_DETERMINISTIC: &str = "now ago date dateInZone date_in_zone dateModify date_modify mustDateModify \
    must_date_modify toDate mustToDate durationRound htmlDate htmlDateInZone unixEpoch randAlpha randAlphaNum \
    randAscii randNumeric randInt randBytes shuffle uuidv4 bcrypt htpasswd genPrivateKey genCA genCAWithKey \
    genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey encryptAES env expandenv \
    getHostByName";
const NOT_SUPPORTED: &str = "duration derivePassword buildCustomCert decryptAES urlParse urlJoin";

/// The steps for each byte of a string argument, which covers a pass over its characters.
const STEPS_PER_BYTE: usize = 8;

type Body = fn(&Call) -> Outcome<Value>;

pub(crate) struct Function {
    /// The name and its aliases.
    names: &'static [&'static str],
    fewest: usize,
    most: usize,
    body: Body,
}

const fn fixed(names: &'static [&'static str], count: usize, body: Body) -> Function {
    Function { names, fewest: count, most: count, body }
}

const fn variadic(names: &'static [&'static str], fewest: usize, body: Body) -> Function {
    Function { names, fewest, most: usize::MAX, body }
}

pub(crate) fn find(name: &str) -> Outcome<&'static Function> {
    TABLES.into_iter().flatten().find(|function| function.names.contains(&name)).ok_or_else(|| {
        let is_in = |names: &str| names.split(' ').any(|known| known == name);
        if is_in(NOT_DETERMINISTIC) {
            fault!("Sprig's function {name:?} is left out because it is not deterministic")
        } else if is_in(NOT_SUPPORTED) {
            fault!("Sprig's function {name:?} is not supported")
        } else {
            fault!("function {name:?} is not defined")
        }
    })
}

impl Function {
    fn name(&self) -> &'static str {
        self.names.first().unwrap_or(&"")
    }

    /// For `and` and `or`, the truth of an argument that ends the evaluation of the others.
    pub fn decisive_truth(&self) -> Option<bool> {
        match self.name() {
            "and" => Some(false),
            "or" => Some(true),
            _ => None,
        }
    }

    pub fn check_count(&self, count: usize) -> Outcome<()> {
        if count < self.fewest || count > self.most {
            let more = if self.most > self.fewest { " or more" } else { "" };
            return Err(fault!("{}: takes {}{more} arguments, not {count}", self.name(), self.fewest));
        }
        Ok(())
    }

    /// Pays for the arguments before the call and for the result after it. A function that does more than pass over
    /// them, or whose result can be far larger than they are, must also look to the bounds itself.
    pub fn call(&self, call: &Call) -> Outcome<Value> {
        let run = || {
            let bytes = call.values.iter().map(|value| if let Value::String(text) = value { text.len() } else { 0 });
            call.budget.work(3 * VISIT + STEPS_PER_BYTE * bytes.sum::<usize>())?;
            let result = (self.body)(call)?;
            call.budget.adopt(&result).map(|()| result)
        };
        run().map_err(|fault| Fault { cause: format!("{}: {}", self.name(), fault.cause).into(), ..fault })
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
