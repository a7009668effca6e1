//! Sprig's versions and their methods.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{Call, Function, fixed};
use crate::budget::VISIT;
use crate::error::{Outcome, fault};
use crate::{Value, Version, constraint};

pub(super) const FUNCTIONS: &[Function] = &[
    fixed(&["semver"], 1, |call| Ok(Value::Version(Arc::new(Version::parse(call.str(0)?)?)))),
    fixed(&["semverCompare"], 2, |call| {
        call.budget.work(8 * VISIT * call.str(0)?.len())?;
        constraint::admits(call.str(0)?, &Version::parse(call.str(1)?)?).map(Value::Bool)
    }),
];

/// The version itself comes first among the arguments, but is not counted.
const METHODS: &[Function] = &[
    fixed(&["Major"], 0, |call| Ok(Value::Uint64(version(call, 0)?.numbers()[0]))),
    fixed(&["Minor"], 0, |call| Ok(Value::Uint64(version(call, 0)?.numbers()[1]))),
    fixed(&["Patch"], 0, |call| Ok(Value::Uint64(version(call, 0)?.numbers()[2]))),
    fixed(&["Prerelease"], 0, |call| Ok(version(call, 0)?.prerelease().into())),
    fixed(&["Metadata"], 0, |call| Ok(version(call, 0)?.metadata().into())),
    fixed(&["Original"], 0, |call| Ok(version(call, 0)?.original().into())),
    fixed(&["String"], 0, |call| Ok(version(call, 0)?.to_string().into())),
    fixed(&["Compare"], 1, |call| Ok(Value::Int(order(call)? as i64))),
    fixed(&["Equal"], 1, |call| Ok(Value::Bool(!matches!(call.any(1), Value::Nil) && order(call)?.is_eq()))),
    fixed(&["LessThan"], 1, |call| Ok(Value::Bool(order(call)?.is_lt()))),
    fixed(&["LessThanEqual"], 1, |call| Ok(Value::Bool(order(call)?.is_le()))),
    fixed(&["GreaterThan"], 1, |call| Ok(Value::Bool(order(call)?.is_gt()))),
    fixed(&["GreaterThanEqual"], 1, |call| Ok(Value::Bool(order(call)?.is_ge()))),
    fixed(&["IncMajor"], 0, |call| increment::<0>(version(call, 0)?)),
    fixed(&["IncMinor"], 0, |call| increment::<1>(version(call, 0)?)),
    fixed(&["IncPatch"], 0, |call| match version(call, 0)? {
        release if release.prerelease().is_empty() => increment::<2>(release),
        candidate => derive(candidate, candidate.numbers(), "", ""),
    }),
    fixed(&["SetPrerelease"], 1, |call| {
        version(call, 0).and_then(|old| derive(old, old.numbers(), call.str(1)?, old.metadata()))
    }),
    fixed(&["SetMetadata"], 1, |call| {
        version(call, 0).and_then(|old| derive(old, old.numbers(), old.prerelease(), call.str(1)?))
    }),
];

pub(crate) fn method(owner: &Value, name: &str) -> Option<&'static Function> {
    let is_version = matches!(owner, Value::Version(_) | Value::PlainVersion(_));
    METHODS.iter().find(|method| is_version && method.name() == name)
}

fn version<'a>(call: &Call<'a>, position: usize) -> Outcome<&'a Version> {
    match call.any(position) {
        Value::Version(version) | Value::PlainVersion(version) => {
            call.budget.work(VISIT + 16 * version.original().len()).map(|()| &**version)
        }
        _ => Err(call.mismatch(position, "a version")),
    }
}

fn order(call: &Call) -> Outcome<Ordering> {
    Ok(version(call, 0)?.precedence(version(call, 1)?))
}

fn increment<const POSITION: usize>(old: &Version) -> Outcome<Value> {
    let mut numbers = old.numbers();
    numbers[POSITION] = numbers[POSITION].checked_add(1).ok_or_else(|| fault!("the number is too large"))?;
    numbers[POSITION + 1..].fill(0);
    derive(old, numbers, "", "")
}

/// A new version that keeps the `v` of the old one.
fn derive(old: &Version, [major, minor, patch]: [u64; 3], prerelease: &str, metadata: &str) -> Outcome<Value> {
    if prerelease.contains('+') {
        return Err(crate::VersionError::Prerelease.into());
    }
    let prefix = if old.original().starts_with('v') { "v" } else { "" };
    let marked = |mark, text: &str| if text.is_empty() { String::new() } else { format!("{mark}{text}") };
    let text = format!("{prefix}{major}.{minor}.{patch}{}{}", marked('-', prerelease), marked('+', metadata));
    Ok(Value::PlainVersion(Arc::new(Version::parse(&text)?)))
}
