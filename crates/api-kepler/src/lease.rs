//! The Lease by which an operator shows that it is at work.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::jiff::Timestamp;

/// Upstream's, so that in one namespace the two operators take turns.
pub const NAME: &str = "0d9cbc82.sustainable.computing.io";

/// Upstream's lasts 15 s. One that reaches much further was not written by a running operator.
const LONGEST: Duration = Duration::from_mins(5);

/// How much longer it counts, if it does.
pub fn time_left(lease: &LeaseSpec, now: Timestamp) -> Option<Duration> {
    lease.holder_identity.as_ref().filter(|holder| !holder.is_empty())?;
    let end = lease.renew_time.as_ref()?.0.as_second().saturating_add(lease.lease_duration_seconds?.into());
    let left = Duration::from_secs(u64::try_from(end.saturating_sub(now.as_second())).ok()? + 1);
    (left <= LONGEST).then_some(left)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_lease_counts_until_it_runs_out_or_is_given_up() {
        let left = |holder: &str, now: i64| {
            let lease = json!({"holderIdentity": holder, "renewTime": "1970-01-01T00:01:40.000000Z", "leaseDurationSeconds": 15});
            time_left(&serde_json::from_value(lease).unwrap(), Timestamp::from_second(now).unwrap())
        };
        assert_eq!([left("a", 110), left("a", 116), left("", 110)], [Some(Duration::from_secs(6)), None, None]);
        assert_eq!(left("a", -1000), None);
    }
}
