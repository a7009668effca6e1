//! The nodes that need a look. Each is in it at most once, and is never handed out while its update runs.

use std::collections::{HashMap, HashSet, VecDeque};
use std::future::poll_fn;
use std::time::Duration;

use nodewise_runtime::cluster::retry_delay;
use tokio::time::Instant;
use tokio_util::time::{DelayQueue, delay_queue};

/// The timers panic at about two years. A node that is looked at early only asks again.
const MAX_DELAY: Duration = Duration::from_hours(1);

#[derive(Default)]
pub struct Queue {
    order: VecDeque<String>,
    /// Those in `order`, and running ones that are to be looked at again.
    wanted: HashSet<String>,
    running: HashSet<String>,
    failures: HashMap<String, u32>,
    timers: DelayQueue<String>,
    timer_of: HashMap<String, delay_queue::Key>,
}

impl Queue {
    pub fn add(&mut self, key: String) {
        if self.wanted.insert(key.clone()) && !self.running.contains(&key) {
            self.order.push_back(key);
        }
    }

    /// The next node. It counts as running until it has succeeded or failed.
    pub fn start_next(&mut self) -> Option<String> {
        let key = self.order.pop_front()?;
        self.wanted.remove(&key);
        self.running.insert(key.clone());
        Some(key)
    }

    pub fn succeeded(&mut self, key: String, again_at: Option<Instant>) {
        self.failures.remove(&key);
        self.finish(key, again_at);
    }

    pub fn failed(&mut self, key: String) {
        let failures = self.failures.entry(key.clone()).or_default();
        *failures = failures.saturating_add(1);
        let again_at = Instant::now() + retry_delay(*failures);
        self.finish(key, Some(again_at));
    }

    fn finish(&mut self, key: String, again_at: Option<Instant>) {
        self.running.remove(&key);
        if let Some(timer) = self.timer_of.remove(&key) {
            self.timers.remove(&timer);
        }
        if self.wanted.contains(&key) {
            self.order.push_back(key);
        } else if let Some(time) = again_at {
            self.timer_of.insert(key.clone(), self.timers.insert_at(key, time.min(Instant::now() + MAX_DELAY)));
        }
    }

    /// Waits for a delayed node's time and adds it. Gives nothing, at once, if none is delayed.
    pub async fn add_delayed(&mut self) -> Option<()> {
        let key = poll_fn(|context| self.timers.poll_expired(context)).await?.into_inner();
        self.timer_of.remove(&key);
        self.add(key);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_node_that_changes_during_its_update_runs_once_more_afterwards() {
        let mut queue = Queue::default();
        queue.add("a".to_owned());
        let key = queue.start_next().unwrap();
        queue.add("a".to_owned());
        queue.add("a".to_owned());
        assert_eq!(queue.start_next(), None);
        queue.succeeded(key, None);
        assert_eq!([queue.start_next(), queue.start_next()], [Some("a".to_owned()), None]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_delay_of_years_is_taken_an_hour_at_a_time() {
        let (mut queue, start) = (Queue::default(), Instant::now());
        queue.succeeded("a".to_owned(), Some(start + 100_000 * MAX_DELAY));
        queue.add_delayed().await.unwrap();
        assert_eq!(start.elapsed(), MAX_DELAY);
    }

    #[tokio::test(start_paused = true)]
    async fn failures_back_off_and_success_forgets_them() {
        let mut queue = Queue::default();
        queue.add("a".to_owned());
        for failures in 1..=3 {
            let (key, start) = (queue.start_next().unwrap(), Instant::now());
            queue.failed(key);
            assert_eq!(queue.start_next(), None);
            queue.add_delayed().await.unwrap();
            assert_eq!(start.elapsed(), retry_delay(failures));
        }
        let key = queue.start_next().unwrap();
        queue.succeeded(key, None);
        assert_eq!((queue.add_delayed().await, queue.failures.len(), queue.timer_of.len()), (None, 0, 0));
    }
}
