//! The signs of another master.

mod pod;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;

pub use self::pod::SlimPod;

/// Upstream's, and ours.
pub const LEASE_NAME: &str = "nfd-master.nfd.kubernetes.io";
/// Upstream's Lease has one name for every `-instance`. Ours says which it is.
pub const INSTANCE_ANNOTATION: &str = "nfd.node.kubernetes.io/instance";
/// The pods of upstream's chart; of its manifests and operator; and of our chart.
pub const POD_SELECTORS: [&str; 3] =
    ["role=master", "app=nfd-master", "app.kubernetes.io/name=nodewise,app.kubernetes.io/component=master"];

/// A Lease that we see for the first time has only its holder's clock to say that it is fresh.
const CLOCK_SKEW_SECONDS: i64 = 30;

/// What a master's command line says that it writes.
pub struct Intent<'a> {
    /// Its `-instance`.
    pub instance: &'a str,
    publishes: bool,
}

impl<'a> Intent<'a> {
    /// None if the command line is no master's.
    pub fn of(words: &[&'a str]) -> Option<Self> {
        let program = words.first()?.rsplit('/').next();
        matches!(program, Some("nfd-master" | "nodewise-master")).then(|| {
            let (mut instance, mut publishes) = ("", true);
            let mut flags = words.iter().copied().skip(1);
            while let Some(word) = flags.next() {
                let flag = word.trim_start_matches('-');
                match flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))) {
                    ("instance", value) => instance = value.or_else(|| flags.next()).unwrap_or_default(),
                    ("no-publish", value) => publishes = value.map(nodewise_runtime::flags::boolean) == Some(Ok(false)),
                    _ => {}
                }
            }
            Self { instance, publishes }
        })
    }

    /// Whether it writes what a master of this instance writes.
    pub fn competes_with(&self, instance: &str) -> bool {
        self.publishes && self.instance == instance
    }
}

/// How long a renewal counts, within reason.
pub fn lease_seconds(lease: &Lease) -> u32 {
    lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds).unwrap_or_default().clamp(0, 600).unsigned_abs()
}

/// When its holder says that it last renewed the Lease.
pub fn renewed(lease: &Lease) -> Option<Timestamp> {
    Some(lease.spec.as_ref()?.renew_time.as_ref()?.0)
}

/// Whether a master of this instance has the Lease, however long ago it renewed that.
pub fn is_held(lease: &Lease, instance: &str) -> bool {
    let holder = lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_ref());
    let its = lease.metadata.annotations.as_ref().and_then(|all| all.get(INSTANCE_ANNOTATION));
    holder.is_some_and(|holder| !holder.is_empty()) && its.map_or("", String::as_str) == instance
}

/// Whether such a master is at work, as far as one look at the Lease can tell.
pub fn is_live(lease: &Lease, instance: &str, now: Timestamp) -> bool {
    let life = i64::from(lease_seconds(lease)) + CLOCK_SKEW_SECONDS;
    is_held(lease, instance) && renewed(lease).is_some_and(|time| now.as_second() - time.as_second() < life)
}
