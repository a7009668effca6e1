//! One expression against one element.

use std::collections::BTreeSet;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use nodewise_api_nfd::Expression;
use nodewise_template::{Meter, Regex, Version};

use super::limits::{Patterns, lookup_steps, out_of_steps, work};
use super::{Error, quoted};

const TEST_STEPS: usize = 20;
const VERSION_STEPS: usize = 500;
/// To word an error, which a false expression beside it may then discard.
const ERROR_STEPS: usize = 4000;

/// What a feature has under one name.
#[derive(Clone, Copy)]
pub(super) enum Element<'a> {
    Absent,
    Flag,
    Value(&'a str),
}

impl<'a> From<Option<&'a String>> for Element<'a> {
    fn from(value: Option<&'a String>) -> Self {
        value.map_or(Self::Absent, |value| Self::Value(value))
    }
}

type Interval<T> = (Bound<T>, Bound<T>);

#[derive(Debug)]
enum Test {
    Anything,
    Exists,
    DoesNotExist,
    In(BTreeSet<String>),
    NotIn(BTreeSet<String>),
    InRegexp(Vec<Arc<Regex>>),
    Integer(Interval<i64>),
    Version(Interval<[u64; 3]>),
    /// Fails whatever the element.
    Invalid(Error),
    /// Fails only if there is a value to test, so that a rule which NFD lets pass on a node passes here too.
    InvalidForValues(Error),
}

#[derive(Debug)]
pub(super) struct CompiledExpression {
    /// Where it stands in its rule, for messages.
    context: String,
    test: Test,
}

impl CompiledExpression {
    pub fn new(expression: &Expression, context: String, patterns: &mut Patterns) -> Self {
        let error = |cause: String| Error::from(format!("{context}: {cause}"));
        let without_value = |test| operands::<0>(expression).map_or_else(|cause| Test::Invalid(error(cause)), |_| test);
        let test = match expression.op.as_str() {
            "" => without_value(Test::Anything),
            "Exists" => without_value(Test::Exists),
            "DoesNotExist" => without_value(Test::DoesNotExist),
            op => match value_test(expression, patterns) {
                Ok(Some(test)) => test,
                Ok(None) => Test::Invalid(error(format!("{} is not an operator", quoted(op)))),
                Err(cause) => Test::InvalidForValues(error(cause)),
            },
        };
        Self { context, test }
    }

    pub fn fault(&self) -> Option<&Error> {
        match &self.test {
            Test::Invalid(error) | Test::InvalidForValues(error) => Some(error),
            _ => None,
        }
    }

    pub fn asks_for_absence(&self) -> bool {
        matches!(self.test, Test::DoesNotExist)
    }

    /// The steps for a test. Regular expressions pay for their own.
    fn steps(&self, element: Element<'_>) -> usize {
        let Element::Value(value) = element else { return TEST_STEPS };
        TEST_STEPS
            + match &self.test {
                Test::In(values) | Test::NotIn(values) => lookup_steps(value, values.len()),
                Test::Integer(_) => 2 * value.len(),
                Test::Version(_) => VERSION_STEPS + 40 * value.len(),
                _ => 0,
            }
    }

    pub fn holds(&self, element: Element<'_>, meter: &Meter) -> Result<bool, Error> {
        work(meter, self.steps(element))?;
        let in_context = |cause: String| {
            work(meter, ERROR_STEPS).err().unwrap_or_else(|| format!("{}: {cause}", self.context).into())
        };
        Ok(match (&self.test, element) {
            (Test::Invalid(error), _) | (Test::InvalidForValues(error), Element::Value(_)) => return Err(error.clone()),
            (Test::Anything, _) => true,
            (Test::Exists, _) => !matches!(element, Element::Absent),
            (Test::DoesNotExist, _) => matches!(element, Element::Absent),
            (_, Element::Absent | Element::Flag) => false,
            (Test::In(values), Element::Value(value)) => values.contains(value),
            (Test::NotIn(values), Element::Value(value)) => !values.contains(value),
            (Test::InRegexp(patterns), Element::Value(value)) => {
                let mut results = patterns.iter().map(|regex| regex.is_match_within(value, meter));
                results.find(|result| *result != Ok(false)).unwrap_or(Ok(false)).map_err(out_of_steps)?
            }
            (Test::Integer(interval), Element::Value(value)) => interval.contains(&integer(value).map_err(in_context)?),
            (Test::Version(interval), Element::Value(value)) => interval.contains(&version(value).map_err(in_context)?),
        })
    }

    /// A value for which the expression gives `result`, if one of the obvious ones does.
    pub fn example(&self, result: bool, meter: &Meter) -> Option<String> {
        let mut values: Vec<String> = ["true", "false", "0"].map(String::from).into();
        match &self.test {
            Test::In(listed) | Test::NotIn(listed) => values.extend(listed.first().cloned()),
            Test::Integer((low, high)) => {
                for bound in [low, high] {
                    if let Bound::Included(number) | Bound::Excluded(number) = bound {
                        values.extend([-1, 0, 1].map(|step| number.saturating_add(step).to_string()));
                    }
                }
            }
            Test::Version(_) => values.push(u32::MAX.to_string()),
            _ => {}
        }
        values.into_iter().find(|value| self.holds(Element::Value(value), meter) == Ok(result))
    }
}

/// The test for an operator that looks at values, or nothing if there is no such operator.
fn value_test(expression: &Expression, patterns: &mut Patterns) -> Result<Option<Test>, String> {
    let Expression { op, value, type_ } = expression;
    Ok(Some(match op.as_str() {
        "In" | "NotIn" | "InRegexp" if value.is_empty() => return Err(format!("{op} takes at least one value")),
        "In" => Test::In(value.iter().cloned().collect()),
        "NotIn" => Test::NotIn(value.iter().cloned().collect()),
        "InRegexp" => Test::InRegexp(value.iter().map(|pattern| patterns.compile(pattern)).collect::<Result<_, _>>()?),
        "IsTrue" | "IsFalse" => {
            operands::<0>(expression)?;
            Test::In([(op == "IsTrue").to_string()].into())
        }
        "Gt" | "Ge" | "Lt" | "Le" | "GtLt" | "GeLe" => match type_.as_str() {
            "" => match interval(expression, integer)? {
                (Bound::Included(low) | Bound::Excluded(low), Bound::Included(high) | Bound::Excluded(high))
                    if low >= high =>
                {
                    return Err(format!("the first value of {op} must be less than the second"));
                }
                interval => Test::Integer(interval),
            },
            "version" => Test::Version(interval(expression, version)?),
            other => return Err(format!("the type must be \"version\" or empty, not {}", quoted(other))),
        },
        _ => return Ok(None),
    }))
}

fn interval<T>(expression: &Expression, parse: fn(&str) -> Result<T, String>) -> Result<Interval<T>, String> {
    let op = expression.op.as_str();
    let bound = |text: &str| parse(text).map(if op.ends_with('e') { Bound::Included } else { Bound::Excluded });
    if matches!(op, "GtLt" | "GeLe") {
        let [low, high] = operands(expression)?;
        return Ok((bound(low)?, bound(high)?));
    }
    let [limit] = operands(expression)?;
    Ok(if op.starts_with('G') { (bound(limit)?, Bound::Unbounded) } else { (Bound::Unbounded, bound(limit)?) })
}

fn operands<const COUNT: usize>(expression: &Expression) -> Result<&[String; COUNT], String> {
    expression.value.as_slice().try_into().map_err(|_| {
        let op = if expression.op.is_empty() { "an empty operator" } else { &expression.op };
        format!("{op} takes {COUNT} value{}, not {}", if COUNT == 1 { "" } else { "s" }, expression.value.len())
    })
}

fn integer(text: &str) -> Result<i64, String> {
    text.parse().map_err(|_| format!("{} is not a 64-bit integer", quoted(text)))
}

fn version(text: &str) -> Result<[u64; 3], String> {
    let numbers = Version::parse(text).ok().map(|version| version.numbers());
    numbers.or_else(|| kernel_version(text)).ok_or_else(|| format!("{} is not a version", quoted(text)))
}

/// Three numbers, and after them whatever a distribution has added, as in `4.18.0-553.el8_10.x86_64`.
fn kernel_version(text: &str) -> Option<[u64; 3]> {
    let mut parts = text.splitn(3, '.');
    let (major, minor, rest) = (parts.next()?, parts.next()?, parts.next()?);
    let revision = rest.split(['.', '-', '_', '+', '~']).next()?;
    let number = |digits: &str| digits.parse().ok().filter(|_| !digits.starts_with('+'));
    Some([number(major)?, number(minor)?, number(revision)?])
}
