//! What a Lease says and what to write in it, by client-go's rules. No I/O and no clock.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

/// The record as we last saw it, and since when. The times in it are from another machine's clock, and never compared.
#[derive(Default)]
pub(super) struct Observer(Option<(LeaseSpec, Instant)>);

impl Observer {
    /// Whether the Lease is ours, nobody's, or has stayed the same for as long as its holder asked.
    pub(super) fn may_claim(&mut self, record: &LeaseSpec, identity: &str, now: Instant) -> bool {
        self.0.take_if(|(seen, _)| seen != record);
        let (_, since) = self.0.get_or_insert_with(|| (record.clone(), now));
        let seconds = record.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok()).unwrap_or_default();
        holder(record).is_none_or(|holder| holder == identity) || now - *since >= Duration::from_secs(seconds)
    }
}

pub(super) fn holder(record: &LeaseSpec) -> Option<&str> {
    record.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

/// The record that takes or renews the Lease.
pub(super) fn claimed(earlier: Option<LeaseSpec>, identity: &str, duration: Duration, now: Timestamp) -> LeaseSpec {
    let is_new = earlier.is_none();
    let mut record = earlier.unwrap_or_default();
    if holder(&record) != Some(identity) {
        record.holder_identity = Some(identity.to_owned());
        record.acquire_time = Some(MicroTime(now));
        record.lease_transitions = Some(record.lease_transitions.unwrap_or_default().saturating_add((!is_new).into()));
    }
    // Rounded up: others must not take over before our own deadline.
    record.lease_duration_seconds = Some(duration.as_nanos().div_ceil(1_000_000_000).try_into().unwrap_or(i32::MAX));
    record.renew_time = Some(MicroTime(now));
    record
}

/// The record that lets anyone take the Lease at once.
pub(super) fn released(held: LeaseSpec, now: Timestamp) -> LeaseSpec {
    let (holder_identity, renew_time) = (Some(String::new()), Some(MicroTime(now)));
    LeaseSpec { holder_identity, renew_time, lease_duration_seconds: Some(1), ..held }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(earlier: Option<&LeaseSpec>, identity: &str, second: i64) -> LeaseSpec {
        claimed(earlier.cloned(), identity, Duration::from_millis(14_500), Timestamp::from_second(second).unwrap())
    }

    #[test]
    fn a_lease_expires_by_our_clock_and_only_while_it_does_not_change() {
        let (start, mut observer) = (Instant::now(), Observer::default());
        let (first, renewed) = (claim(None, "a", 0), claim(None, "a", 1));
        for (record, identity, second, verdict) in [
            (&first, "b", 0, false),
            (&first, "a", 1, true),
            (&first, "b", 14, false),
            (&renewed, "b", 20, false),
            (&renewed, "b", 34, false),
            (&renewed, "b", 35, true),
            (&released(first.clone(), Timestamp::UNIX_EPOCH), "b", 36, true),
        ] {
            assert_eq!(observer.may_claim(record, identity, start + Duration::from_secs(second)), verdict, "{second}");
        }
    }

    #[test]
    fn only_a_new_holder_is_a_transition() {
        let first = claim(None, "a", 1);
        let renewed = claim(Some(&first), "a", 2);
        let taken = claim(Some(&renewed), "b", 3);
        let facts = [first, renewed, taken].map(|record| {
            let second = |time: Option<MicroTime>| time.unwrap().0.as_second();
            (record.lease_transitions.unwrap(), second(record.acquire_time), second(record.renew_time))
        });
        assert_eq!(facts, [(0, 1, 1), (0, 1, 2), (1, 3, 3)]);
    }
}
