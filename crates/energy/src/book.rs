//! The accounts of one kind of workload.

use std::borrow::Borrow;
use std::hash::Hash;
use std::time::Duration;

use foldhash::HashMap;

use crate::Charge;

/// A counter of energy, with its latest step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Energy {
    /// Microjoules since the account was opened.
    pub total: u64,
    /// Microjoules in the latest window.
    pub latest: u64,
}

impl Energy {
    pub(crate) fn add(&mut self, microjoules: u64) {
        self.total = self.total.saturating_add(microjoules);
        self.latest = self.latest.saturating_add(microjoules);
    }
}

/// Whether a workload is still there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It was there at the end of the latest window.
    Running,
    /// It is gone.
    Terminated {
        /// The ledger's age when it was last charged.
        since: Duration,
    },
}

/// Which terminated accounts stay in a book, so that their last energy can be collected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// The most that one book keeps. Those that used least go first.
    pub max_accounts: usize,
    /// The least energy, in the first zone, that is worth keeping.
    pub min_microjoules: u64,
    /// How long they stay. Reading them does not end that, so every one of several readers sees them.
    pub linger: Duration,
}

/// What one workload has used.
#[derive(Debug)]
pub struct Account<D> {
    /// Whatever the caller keeps about the workload. It lives as long as the account.
    pub details: D,
    state: State,
    cpu_ns: u64,
    zones: Vec<Energy>,
}

impl<D> Account<D> {
    /// Whether the workload is still there.
    pub fn state(&self) -> State {
        self.state
    }

    /// All its CPU time, that from before the first window included.
    pub fn cpu_ns(&self) -> u64 {
        self.cpu_ns
    }

    /// Its energy in the zone with this index.
    pub fn energy(&self, zone: usize) -> Energy {
        self.zones.get(zone).copied().unwrap_or_default()
    }
}

/// The accounts of one kind of workload, by key.
#[derive(Debug)]
pub struct Book<K, D> {
    accounts: HashMap<K, Account<D>>,
}

impl<K: Hash + Eq + Clone, D: Default> Book<K, D> {
    pub(crate) fn new() -> Self {
        Self { accounts: HashMap::default() }
    }

    /// Every account, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &Account<D>)> + Clone {
        self.accounts.iter()
    }

    /// Every account's details, to be filled in.
    pub fn details_mut(&mut self) -> impl Iterator<Item = (&K, &mut D)> {
        self.accounts.iter_mut().map(|(key, account)| (key, &mut account.details))
    }

    /// One account.
    pub fn get_mut<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<&mut Account<D>>
    where
        K: Borrow<Q>,
    {
        self.accounts.get_mut(key)
    }

    /// Starts a window, in which every account has terminated until a charge says otherwise.
    pub(crate) fn open_window(&mut self, now: Duration) {
        for account in self.accounts.values_mut() {
            account.zones.iter_mut().for_each(|energy| energy.latest = 0);
            if account.state == State::Running {
                account.state = State::Terminated { since: now };
            }
        }
    }

    pub(crate) fn post<Q>(&mut self, key: &Q, charge: &Charge, shares: &[u64], now: Duration)
    where
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
        K: Borrow<Q>,
    {
        let add = |account: &mut Account<D>| {
            if account.state != State::Running {
                account.state = if charge.running { State::Running } else { State::Terminated { since: now } };
            }
            account.cpu_ns = account.cpu_ns.saturating_add(charge.cpu_ns).saturating_add(charge.earlier_ns);
            // Most workloads sleep all their life, and never need the memory.
            if charge.cpu_ns > 0 {
                account.zones.resize(shares.len().max(account.zones.len()), Energy::default());
                account.zones.iter_mut().zip(shares).for_each(|(energy, &share)| energy.add(share));
            }
        };
        if let Some(account) = self.accounts.get_mut(key) {
            add(account);
        } else {
            let state = State::Terminated { since: now };
            let mut account = Account { details: D::default(), state, cpu_ns: 0, zones: Vec::new() };
            add(&mut account);
            self.accounts.insert(key.to_owned(), account);
        }
    }

    /// Ends a window by dropping the terminated accounts that are not to be kept.
    pub(crate) fn close_window(&mut self, now: Duration, retention: &Retention) {
        let mut kept = Vec::new();
        self.accounts.retain(|key, account| {
            let State::Terminated { since } = account.state else { return true };
            let used = account.energy(0).total;
            let keep = used >= retention.min_microjoules && now.saturating_sub(since) < retention.linger;
            if keep {
                kept.push((used, key.clone()));
            }
            keep
        });
        if let Some(excess @ 1..) = kept.len().checked_sub(retention.max_accounts) {
            kept.select_nth_unstable_by_key(excess - 1, |(used, _)| *used);
            for (_, key) in &kept[..excess] {
                self.accounts.remove(key);
            }
        }
        // A storm of short processes must not keep its memory for ever.
        self.accounts.shrink_to(2 * self.accounts.len());
    }
}
