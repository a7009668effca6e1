//! What is known of tokens, and which of them get a review.
//!
//! Accepted tokens are kept apart from refused ones, and need no turn for their next review. So bad tokens can neither
//! push a scraper out nor keep it waiting.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use nodewise_runtime::http::{RateLimit, RateLimitByAddress, Verdict};
use ring::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use tokio::time::Instant;

/// How long a token that was revoked may go on working.
const ACCEPTED_FOR: Duration = Duration::from_mins(1);
/// How long after its last good review a token works while there can be no other.
const OUTAGE_GRACE: Duration = Duration::from_mins(5);
/// The wait before a token that was refused, or is in its grace, gets another review.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);
/// How often an address may bring a new token, once its burst is spent. A review that failed is remembered as long, so
/// a client that keeps asking during an outage hears of the outage.
const ADDRESS_INTERVAL: Duration = Duration::from_secs(2);
const ADDRESS_BURST: u32 = 10;
const STRANGER_INTERVAL: Duration = Duration::from_secs(1);
const STRANGER_BURST: u32 = 20;
/// A stranger's review starts only while fewer are under way, which keeps room for those of scrapers.
const MAX_REVIEWS_FOR_STRANGERS: usize = 8;
const MAX_REVIEWS: usize = 16;
const MAX_ACCEPTED: usize = 64;
const MAX_REFUSED: usize = 256;

/// Stands for a token, so that none is kept, and the time of a comparison tells nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest([u8; SHA256_OUTPUT_LEN]);

impl Digest {
    pub fn of(token: &str) -> Self {
        let mut bytes = [0; SHA256_OUTPUT_LEN];
        bytes.copy_from_slice(digest(&SHA256, token.as_bytes()).as_ref());
        Self(bytes)
    }
}

struct Accepted {
    at: Instant,
    peer: IpAddr,
    next_review: Instant,
}

impl Accepted {
    fn verdict(&self, now: Instant) -> Verdict {
        if now < self.at + OUTAGE_GRACE { Verdict::Allowed } else { Verdict::Unavailable }
    }
}

struct Refused {
    verdict: Verdict,
    next_review: Instant,
}

pub struct Memory {
    accepted: HashMap<Digest, Accepted>,
    refused: HashMap<Digest, Refused>,
    turns_by_address: RateLimitByAddress,
    /// Shared by the addresses that no accepted token came from. A scraper whose token is rotated needs none.
    turns_of_strangers: RateLimit,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            accepted: HashMap::new(),
            refused: HashMap::new(),
            turns_by_address: RateLimitByAddress::new(ADDRESS_INTERVAL, ADDRESS_BURST),
            turns_of_strangers: RateLimit::new(STRANGER_INTERVAL, STRANGER_BURST),
        }
    }
}

impl Memory {
    /// The verdict, or `None` if the token is to be reviewed. `under_way` counts the reviews that have not ended.
    pub fn without_review(&self, token: Digest, peer: IpAddr, under_way: usize, now: Instant) -> Option<Verdict> {
        if let Some(accepted) = self.accepted.get(&token) {
            return (now < accepted.next_review || under_way >= MAX_REVIEWS).then(|| accepted.verdict(now));
        }
        if let Some(refused) = self.refused.get(&token).filter(|refused| now < refused.next_review) {
            return Some(refused.verdict);
        }
        let is_stranger = self.accepted.values().all(|accepted| accepted.peer != peer);
        let has_turn = under_way < if is_stranger { MAX_REVIEWS_FOR_STRANGERS } else { MAX_REVIEWS }
            && self.turns_by_address.take(peer, now)
            && (!is_stranger || self.turns_of_strangers.take(now));
        (!has_turn).then_some(Verdict::Busy)
    }

    /// Takes what a review came to, and gives the verdict for the requests that waited for it.
    pub fn record(&mut self, token: Digest, peer: IpAddr, verdict: Verdict, now: Instant) -> Verdict {
        match (verdict, self.accepted.get_mut(&token)) {
            (Verdict::Allowed, _) => {
                self.accepted.insert(token, Accepted { at: now, peer, next_review: now + ACCEPTED_FOR });
                forget_earliest(&mut self.accepted, MAX_ACCEPTED, |accepted| accepted.at);
            }
            (Verdict::Unavailable, Some(accepted)) => {
                accepted.next_review = now + RETRY_INTERVAL;
                return accepted.verdict(now);
            }
            _ => {
                let wait = if verdict == Verdict::Unavailable { ADDRESS_INTERVAL } else { RETRY_INTERVAL };
                self.accepted.remove(&token);
                self.refused.insert(token, Refused { verdict, next_review: now + wait });
                forget_earliest(&mut self.refused, MAX_REFUSED, |refused| refused.next_review);
            }
        }
        verdict
    }
}

fn forget_earliest<T>(entries: &mut HashMap<Digest, T>, max: usize, time: impl Fn(&T) -> Instant) {
    if entries.len() > max
        && let Some((&earliest, _)) = entries.iter().min_by_key(|(_, entry)| time(entry))
    {
        entries.remove(&earliest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_kinds_of_token_are_bounded_and_the_latest_stay() {
        let (mut memory, start, peer) = (Memory::default(), Instant::now(), IpAddr::from([127, 0, 0, 1]));
        let mut record = |name: &str, verdict, count| {
            for index in 0..count {
                memory.record(
                    Digest::of(&format!("{name}{index}")),
                    peer,
                    verdict,
                    start + Duration::from_millis(index),
                );
            }
        };
        record("good", Verdict::Allowed, 100);
        record("bad", Verdict::Invalid, 400);
        assert_eq!((memory.accepted.len(), memory.refused.len()), (MAX_ACCEPTED, MAX_REFUSED));
        let verdicts =
            ["good0", "good99", "bad0", "bad399"].map(|token| memory.without_review(Digest::of(token), peer, 0, start));
        assert_eq!(verdicts, [None, Some(Verdict::Allowed), None, Some(Verdict::Invalid)]);
    }
}
