//! The ledger's arithmetic, by example and by property.

use std::collections::BTreeMap;
use std::time::Duration;

use nodewise_energy::{Book, Charge, Ledger, Load, ProcessId, Reading, Retention, State, Window};

const JOULE: u64 = 1_000_000;
const SECOND: u64 = 1_000_000_000;
const KEEP_ALL: Retention = Retention { max_accounts: usize::MAX, min_microjoules: 0, linger: Duration::MAX };

/// Five seconds on two CPUs.
fn window(busy_seconds: u64) -> Window {
    let load = Load { cpus: 2, busy_ns: busy_seconds * SECOND, idle_ns: (10 - busy_seconds) * SECOND };
    Window { duration: Duration::from_secs(5), load }
}

fn joules(count: u64) -> [Option<Reading>; 1] {
    [Some(Reading { microjoules: count * JOULE, span: Duration::from_secs(5) })]
}

fn container(id: &str, cpu_seconds: u64, running: bool) -> Charge<'_> {
    Charge { container: Some(id), cpu_ns: cpu_seconds * SECOND, running, ..Charge::default() }
}

fn totals(book: &Book<String, ()>) -> Vec<(&str, u64)> {
    let sorted: BTreeMap<_, _> =
        book.iter().map(|(id, account)| (id.as_str(), account.energy(0).total / JOULE)).collect();
    sorted.into_iter().collect()
}

#[test]
fn unclaimed_busy_time_is_not_billed_to_the_survivors() {
    let mut ledger: Ledger = Ledger::new(KEEP_ALL);
    ledger.post(window(6), &joules(100), [container("a", 3, true), container("b", 1, true)].into_iter());

    let zone = ledger.zones()[0];
    assert_eq!([zone.active, zone.idle, zone.unattributed].map(|energy| energy.total / JOULE), [60, 40, 20]);
    assert_eq!(totals(&ledger.containers), [("a", 30), ("b", 10)]);
    assert_eq!(zone.microwatts(zone.total), Some(20 * JOULE));
}

#[test]
fn workloads_that_claim_more_than_the_node_counted_share_what_there_is() {
    let mut ledger: Ledger = Ledger::new(KEEP_ALL);
    ledger.post(window(4), &joules(100), [container("a", 6, true), container("b", 2, true)].into_iter());
    assert_eq!(totals(&ledger.containers), [("a", 30), ("b", 10)]);
}

#[test]
fn an_idle_window_or_a_failed_reading_resets_nothing() {
    let mut ledger: Ledger = Ledger::new(KEEP_ALL);
    ledger.post(window(5), &joules(100), [container("a", 5, true)].into_iter());
    ledger.post(window(0), &joules(100), [container("a", 0, true)].into_iter());
    ledger.post(window(5), &[None], [container("a", 5, true)].into_iter());

    let zone = ledger.zones()[0];
    assert_eq!(totals(&ledger.containers), [("a", 50)]);
    assert_eq!((zone.total.total / JOULE, zone.microwatts(zone.total)), (200, None));
}

#[test]
fn energy_from_a_meters_outage_is_not_billed_to_whoever_runs_when_it_ends() {
    let mut ledger: Ledger = Ledger::new(KEEP_ALL);
    ledger.post(window(10), &[None], [container("during", 10, false)].into_iter());
    let both_windows = Reading { microjoules: 200 * JOULE, span: Duration::from_secs(10) };
    ledger.post(window(10), &[Some(both_windows)], [container("after", 10, true)].into_iter());

    let zone = ledger.zones()[0];
    assert_eq!(totals(&ledger.containers), [("after", 100), ("during", 0)]);
    assert_eq!([zone.total, zone.unattributed].map(|energy| energy.total / JOULE), [200, 100]);
    assert_eq!(zone.microwatts(zone.total), Some(20 * JOULE));
}

#[test]
fn time_from_before_the_first_window_is_counted_but_not_billed() {
    let mut ledger: Ledger = Ledger::new(KEEP_ALL);
    ledger.post(window(5), &joules(100), [Charge { earlier_ns: 70 * SECOND, ..container("a", 1, true) }].into_iter());
    assert_eq!(totals(&ledger.containers), [("a", 10)]);
    assert_eq!(ledger.containers.get_mut("a").unwrap().cpu_ns(), 71 * SECOND);
}

#[test]
fn a_terminated_account_lingers_at_zero_watts_and_then_goes() {
    let mut ledger: Ledger = Ledger::new(Retention { linger: Duration::from_secs(10), ..KEEP_ALL });
    ledger.post(window(5), &joules(100), [container("a", 5, false)].into_iter());
    ledger.post(window(5), &joules(100), [].into_iter());

    let account = ledger.containers.get_mut("a").unwrap();
    assert_eq!(account.state(), State::Terminated { since: Duration::from_secs(5) });
    assert_eq!((account.energy(0).total, account.energy(0).latest), (50 * JOULE, 0));

    ledger.post(window(5), &joules(100), [].into_iter());
    assert_eq!(totals(&ledger.containers), []);
}

#[test]
fn one_running_charge_keeps_an_account_open_in_any_order() {
    for order in [[true, false], [false, true]] {
        let mut ledger: Ledger = Ledger::new(KEEP_ALL);
        ledger.post(window(2), &joules(100), order.map(|running| container("a", 1, running)).into_iter());
        assert_eq!(ledger.containers.get_mut("a").unwrap().state(), State::Running);
    }
}

#[test]
fn the_terminated_that_used_most_are_kept() {
    let charges = [("a", 1, false), ("b", 2, false), ("c", 3, false), ("d", 4, false), ("idle", 0, true)];
    let kept = |retention| {
        let mut ledger: Ledger = Ledger::new(retention);
        ledger.post(window(10), &joules(10), charges.iter().map(|&(id, cpu, running)| container(id, cpu, running)));
        totals(&ledger.containers).iter().map(|(id, _)| *id).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(kept(Retention { max_accounts: 2, ..KEEP_ALL }), "c d idle");
    assert_eq!(kept(Retention { max_accounts: 0, ..KEEP_ALL }), "idle");
    assert_eq!(kept(Retention { min_microjoules: 2 * JOULE, ..KEEP_ALL }), "b c d idle");
}

#[test]
fn the_books_balance_and_no_counter_falls() {
    const NAMES: [&str; 4] = ["a", "b", "c", "d"];
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut ledger: Ledger = Ledger::new(KEEP_ALL);
        let mut metered = [0; 2];
        let mut seen = BTreeMap::new();
        for _ in 0..30 {
            let load = Load { cpus: 8, busy_ns: random.u64(..40 * SECOND), idle_ns: random.u64(..40 * SECOND) };
            let duration = Duration::from_millis(random.u64(1..9000));
            let readings = [(); 2].map(|()| {
                (random.u8(..8) > 0)
                    .then(|| Reading { microjoules: random.u64(..5000 * JOULE), span: duration * random.u32(1..4) })
            });
            let charges: Vec<_> = (0..random.usize(..20))
                .map(|_| {
                    let group = random.usize(..NAMES.len());
                    Charge {
                        process: Some(ProcessId { pid: random.u32(..6), started: random.u64(..2) }),
                        container: Some(NAMES[group]),
                        pod: Some(NAMES[group / 2]),
                        cpu_ns: random.u64(..3) * random.u64(..2 * SECOND),
                        earlier_ns: 0,
                        running: random.bool(),
                    }
                })
                .collect();
            ledger.post(Window { duration, load }, &readings, charges.iter().copied());

            for (index, zone) in ledger.zones().iter().enumerate() {
                metered[index] += readings[index].map_or(0, |reading| reading.microjoules);
                let processes: u64 = ledger.processes.iter().map(|(_, account)| account.energy(index).total).sum();
                assert_eq!(zone.total.total, metered[index], "seed {seed}");
                assert_eq!(zone.idle.total + processes + zone.unattributed.total, metered[index], "seed {seed}");
                for book in [&ledger.containers, &ledger.pods] {
                    assert_eq!(book.iter().map(|(_, account)| account.energy(index).total).sum::<u64>(), processes);
                }
                for (id, account) in ledger.processes.iter() {
                    let total = account.energy(index).total;
                    assert!(seen.insert((*id, index), total).unwrap_or(0) <= total, "seed {seed}");
                }
            }
        }
    }
}
