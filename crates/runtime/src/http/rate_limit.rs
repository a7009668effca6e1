//! A bucket of `burst` turns that gains one every `interval`.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use super::lock;

const MAX_ADDRESSES: usize = 256;

/// One bucket, which starts full.
pub struct RateLimit {
    interval: Duration,
    burst: u32,
    /// How long the bucket needed to fill up again, and when that was.
    debt: Mutex<(Duration, Instant)>,
}

impl RateLimit {
    /// With an interval of zero there is no limit.
    pub fn new(interval: Duration, burst: u32) -> Self {
        Self { interval, burst, debt: Mutex::new((Duration::ZERO, Instant::now())) }
    }

    /// Takes a turn, if there is one.
    #[must_use]
    pub fn take(&self, now: Instant) -> bool {
        let mut debt = lock(&self.debt);
        let owed = owed(*debt, now).saturating_add(self.interval);
        if owed > self.interval.saturating_mul(self.burst) {
            return false;
        }
        *debt = (owed, now);
        true
    }
}

fn owed((debt, since): (Duration, Instant), now: Instant) -> Duration {
    debt.saturating_sub(now.duration_since(since))
}

/// A bucket for each address, so that none can use up the turns of another.
pub struct RateLimitByAddress {
    interval: Duration,
    burst: u32,
    buckets: Mutex<HashMap<IpAddr, RateLimit>>,
}

impl RateLimitByAddress {
    /// With an interval of zero there is no limit.
    pub fn new(interval: Duration, burst: u32) -> Self {
        Self { interval, burst, buckets: Mutex::default() }
    }

    /// Takes a turn, if there is one.
    #[must_use]
    pub fn take(&self, peer: IpAddr, now: Instant) -> bool {
        let mut buckets = lock(&self.buckets);
        // To forget the fullest bucket gives away the fewest turns.
        if buckets.len() >= MAX_ADDRESSES
            && !buckets.contains_key(&peer)
            && let Some((&fullest, _)) = buckets.iter().min_by_key(|(_, bucket)| owed(*lock(&bucket.debt), now))
        {
            buckets.remove(&fullest);
        }
        buckets.entry(peer).or_insert_with(|| RateLimit::new(self.interval, self.burst)).take(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_addresses_are_bounded_and_do_not_free_a_greedy_one() {
        let (limit, now) = (RateLimitByAddress::new(Duration::from_hours(1), 2), Instant::now());
        let is_let_in = |host: u16| limit.take([0, 0, 0, 0, 0, 0, 0, host].into(), now);
        assert_eq!([1; 3].map(is_let_in), [true, true, false]);
        assert!((2..1000).all(is_let_in) && !is_let_in(1));
        assert_eq!(lock(&limit.buckets).len(), MAX_ADDRESSES);
    }

    #[test]
    fn turns_come_back_but_do_not_pile_up() {
        let taken = |interval, burst| {
            let (limit, start) = (RateLimit::new(Duration::from_secs(interval), burst), Instant::now());
            let turns_at = |second| (0..9).filter(|_| limit.take(start + Duration::from_secs(second))).count();
            [0, 9, 10, 1000].map(turns_at)
        };
        assert_eq!([taken(10, 3), taken(10, 0), taken(0, 0)], [[3, 0, 1, 3], [0; 4], [9; 4]]);
    }
}
