//! Bounds the bodies that unfinished replies keep in memory.
//!
//! Each sample has a new body, so without a bound every slow client could hold a different one. The oldest gives way,
//! since a newcomer that had to wait or take an old body would be at the mercy of the slow.

use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use tokio::sync::Notify;

use super::lock;

pub(super) const MAX_BODIES: usize = 3;
/// The limit on connections is bound enough for bodies up to this size.
const MAX_UNCOUNTED_BYTES: usize = 64 * 1024;

/// Ends a connection from outside.
#[derive(Clone, Default)]
pub(super) struct Cutoff(Arc<Notify>);

impl Cutoff {
    pub(super) async fn reached(&self) {
        self.0.notified().await;
    }
}

/// One reply's hold on a body, until it is dropped.
pub(super) struct Hold {
    body: Bytes,
    cutoff: Cutoff,
}

impl Hold {
    /// The bytes to send, which keep the hold until the last of them is written.
    pub(super) fn until_sent(self: Arc<Self>) -> Bytes {
        Bytes::from_owner(Held(self))
    }
}

struct Held(Arc<Hold>);

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.0.body
    }
}

/// The holds, oldest first.
#[derive(Clone, Default)]
pub(super) struct InFlight(Arc<Mutex<Vec<Weak<Hold>>>>);

impl InFlight {
    /// If this body is one too many, it cuts off every reply that has the oldest.
    pub(super) fn hold(&self, body: Bytes, cutoff: &Cutoff) -> Arc<Hold> {
        let hold = Arc::new(Hold { body, cutoff: cutoff.clone() });
        if hold.body.len() <= MAX_UNCOUNTED_BYTES {
            return hold;
        }
        let mut known = lock(&self.0);
        let mut holds: Vec<_> = known.iter().filter_map(Weak::upgrade).chain([Arc::clone(&hold)]).collect();
        let mut bodies = Vec::new();
        for address in holds.iter().map(|hold| hold.body.as_ptr()) {
            if !bodies.contains(&address) {
                bodies.push(address);
            }
        }
        if bodies.len() > MAX_BODIES {
            holds.extract_if(.., |hold| hold.body.as_ptr() == bodies[0]).for_each(|hold| hold.cutoff.0.notify_one());
        }
        *known = holds.iter().map(Arc::downgrade).collect();
        hold
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn only_large_bodies_that_differ_and_are_still_held_count() {
        let (in_flight, first, others) = (InFlight::default(), Cutoff::default(), Cutoff::default());
        let large = || Bytes::from(vec![0; MAX_UNCOUNTED_BYTES + 1]);
        let shared = large();
        let mut holds = vec![in_flight.hold(shared.clone(), &first)];
        for _ in 0..10 {
            holds.push(in_flight.hold(shared.clone(), &first));
            holds.push(in_flight.hold(vec![0; MAX_UNCOUNTED_BYTES].into(), &others));
            drop(in_flight.hold(large(), &others));
        }
        holds.extend((1..MAX_BODIES).map(|_| in_flight.hold(large(), &others)));
        let cut = || [&first, &others].map(|cutoff| cutoff.reached().now_or_never().is_some());
        assert_eq!(cut(), [false, false]);
        holds.push(in_flight.hold(large(), &others));
        assert_eq!(cut(), [true, false]);
    }
}
