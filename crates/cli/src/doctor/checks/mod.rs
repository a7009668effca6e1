//! From facts to findings. Nothing here does I/O.

mod components;
mod definitions;
mod edge;
mod labels;
mod power;
mod rivals;

use k8s_openapi::apimachinery::pkg::version::Info;

pub use self::definitions::OURS as DEFINITIONS;
pub use self::power::METRICS;
pub use self::rivals::instance;
use super::facts::{Facts, Read};
use super::report::{Check, Severity, Verdict};
use super::workloads::Component;

const OLDEST_KUBERNETES: (u32, u32) = (1, 30);

pub fn server(version: &Read<Info>) -> Verdict {
    let version = &version.as_ref()?.git_version;
    let mut numbers = version.trim_start_matches('v').split('.').map(|number| number.parse::<u32>().ok());
    let (major, minor) = OLDEST_KUBERNETES;
    let fix = format!("use Kubernetes {major}.{minor} or newer");
    let finding = match numbers.next().flatten().zip(numbers.next().flatten()) {
        Some(found) if found >= OLDEST_KUBERNETES => None,
        Some(_) => Some(Severity::Error.finding(format!("{version} is too old"), fix)),
        None => Some(Severity::Warning.finding(format!("the version {version:?} is not understood"), fix)),
    };
    Ok((version.clone(), Vec::from_iter(finding)))
}

pub fn all(facts: &Facts) -> Vec<Check> {
    let mut checks = vec![Check::new("crds", definitions::check(facts))];
    match components::none_to_check(facts) {
        Some(why) => checks.push(Check::new("components", Ok((String::new(), vec![why])))),
        None => checks.extend(Component::ALL.map(|one| Check::new(one.name(), components::check(facts, one)))),
    }
    checks.extend([
        Check::new("versions", components::versions(facts)),
        Check::new("power", power::resources(facts)),
        Check::new("meters", power::meters(facts)),
        Check::new("features", labels::features(facts)),
        Check::new("rules", labels::rules(facts)),
        Check::new("brake", labels::brake(facts)),
        Check::new("rivals", rivals::check(facts)),
        Check::new("edge", edge::check(facts)),
    ]);
    checks
}
