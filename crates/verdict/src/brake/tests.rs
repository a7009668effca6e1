use super::*;

const LABEL: &str = "feature.node.kubernetes.io/gpu";

fn with_waiting(count: usize, now: Instant) -> Brake {
    let mut brake = Brake::new(Limits::default());
    (0..count).for_each(|_| brake.joined(LABEL, now));
    brake
}

/// Nodes of a cluster of 100 lose the label a minute apart, until the brake holds. Gives how many lost it.
fn roll_out(brake: &mut Brake, now: &mut Instant) -> u64 {
    for node in 0..100 {
        brake.joined(LABEL, *now);
        *now += Duration::from_mins(1);
        brake.review(100, *now);
        match brake.verdict(LABEL, 100, *now) {
            Verdict::Go => brake.lost(LABEL, node, *now),
            _ => return node,
        }
    }
    100
}

fn restarted(brake: &Brake, waiting: usize, now: Instant) -> Brake {
    let mut next = with_waiting(waiting, now);
    next.restore(&serde_json::from_str(&serde_json::to_string(&brake.record()).unwrap()).unwrap(), now);
    next
}

#[test]
fn it_holds_more_than_a_fifth_and_at_least_ten() {
    let now = Instant::now();
    for (waiting, all, held) in [(9, 9, false), (10, 10, true), (10, 49, true), (10, 50, false), (21, 100, true)] {
        let verdict = with_waiting(waiting, now).verdict(LABEL, all, now + SETTLE);
        assert_eq!(verdict, if held { Verdict::Held } else { Verdict::Go }, "{waiting} of {all}");
    }
    let mut off = Brake { limits: Limits { percent: 100, nodes: 1 }, ..with_waiting(200, now) };
    assert_eq!(off.verdict(LABEL, 100, now), Verdict::Go);
}

#[test]
fn a_burst_is_counted_to_its_end_except_where_the_brake_could_never_hold() {
    let now = Instant::now();
    assert_eq!(with_waiting(1, now).verdict(LABEL, 10, now), Verdict::AskAgain(now + SETTLE));
    assert_eq!(with_waiting(1, now).verdict(LABEL, 9, now), Verdict::Go);
}

#[test]
fn a_rollout_is_stopped_and_neither_time_nor_a_restart_releases_it() {
    let (mut brake, mut now) = (Brake::new(Limits::default()), Instant::now());
    assert_eq!(roll_out(&mut brake, &mut now), 20);
    assert_eq!(brake.take_engaged(), [Engaged { label: LABEL.to_owned(), waiting: 1 }]);
    for mut brake in [restarted(&brake, 1, now), brake] {
        assert!(!brake.review(100, now + 10 * MEMORY));
        assert_eq!(brake.verdict(LABEL, 100, now + 10 * MEMORY), Verdict::Held);
    }
}

#[test]
fn a_release_lasts_for_the_rollout_and_ends_when_the_label_is_back() {
    let (mut brake, mut now) = (Brake::new(Limits::default()), Instant::now());
    roll_out(&mut brake, &mut now);
    assert_eq!(brake.release("other", now), [""; 0]);
    assert_eq!(brake.release("other, gpu", now), [LABEL]);
    let mut brake = restarted(&brake, 0, now);
    assert_eq!(roll_out(&mut brake, &mut now), 100);

    brake.gained(LABEL, 0);
    assert_eq!(roll_out(&mut brake, &mut now), 20);
}

#[test]
fn undoing_the_mistake_lets_go_with_the_last_node_and_leaves_no_record() {
    let now = Instant::now();
    let mut brake = with_waiting(50, now);
    assert_eq!(brake.verdict(LABEL, 100, now), Verdict::Held);
    for still_waiting in (0..50).rev() {
        assert_eq!(brake.verdict(LABEL, 100, now + SETTLE), Verdict::Held);
        brake.left(LABEL);
        assert_eq!(brake.review(100, now), still_waiting == 0);
    }
    assert_eq!((brake.record(), brake.labels.len()), (Record::default(), 0));
}

#[test]
fn one_node_that_flaps_counts_once_and_old_removals_not_at_all() {
    let (mut brake, now) = (Brake::new(Limits::default()), Instant::now());
    for _ in 0..50 {
        brake.gained(LABEL, 7);
        brake.joined(LABEL, now);
        assert_eq!(brake.verdict(LABEL, 20, now + SETTLE), Verdict::Go);
        brake.lost(LABEL, 7, now);
    }
    brake.review(20, now + MEMORY);
    assert!(brake.labels.is_empty());
}

#[test]
fn the_stored_format_stays_readable() {
    let text = format!(r#"{{"{LABEL}": {{"state": "held", "removed": 20, "waiting": 1, "later": true}}}}"#);
    let (mut brake, now) = (with_waiting(1, Instant::now()), Instant::now());
    brake.restore(&serde_json::from_str(&text).unwrap(), now);
    assert!(!brake.review(100, now));
    assert_eq!(brake.held(), 1);
}
