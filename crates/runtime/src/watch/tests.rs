use super::*;

#[tokio::test(start_paused = true)]
async fn a_failing_list_is_tried_ever_more_slowly() {
    let attempts = || {
        stream::repeat(()).flat_map(|()| stream::iter([Ok(Event::<()>::Init), Err(watcher::Error::NoResourceVersion)]))
    };
    let lists =
        persist(String::new(), Need::Required, attempts).take_until(sleep(Duration::from_mins(5))).count().await;
    assert!((15..=26).contains(&lists), "{lists}");
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_is_refused_again_and_again_starts_over() {
    let refusal =
        || Err(watcher::Error::WatchError(Box::new(kube::core::Status { code: 504, ..kube::core::Status::default() })));
    let attempt = || stream::iter([Ok(Event::<()>::Init)]).chain(stream::repeat_with(refusal));
    let lists =
        persist(String::new(), Need::Required, attempt).take_until(sleep(Duration::from_secs(26))).count().await;
    assert_eq!(lists, 2);
}

fn refusal(code: u16) -> kube::Error {
    kube::Error::Api(Box::new(kube::core::Status { code, ..kube::core::Status::default() }))
}

/// The second at which each list ends, and whether it was refused.
async fn lists<S>(need: Need, seconds: u64, attempt: impl Fn() -> S) -> Vec<(u64, bool)>
where
    S: Stream<Item = watcher::Result<Event<()>>> + Unpin,
{
    let started = tokio::time::Instant::now();
    let updates = persist(String::new(), need, attempt).take_until(sleep(Duration::from_secs(seconds)));
    let ends = updates
        .filter(|update| std::future::ready(matches!(update, Update::Unavailable | Update::Event(Event::InitDone))));
    ends.map(|update| (started.elapsed().as_secs(), matches!(update, Update::Unavailable))).collect().await
}

fn refused_lists(code: u16) -> impl Stream<Item = watcher::Result<Event<()>>> + Unpin {
    stream::repeat(code)
        .flat_map(|code| stream::iter([Ok(Event::Init), Err(watcher::Error::InitialListFailed(refusal(code)))]))
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_may_not_be_watched_is_listed_each_minute() {
    for wrap in [watcher::Error::WatchStartFailed, watcher::Error::WatchFailed] {
        let attempt = || stream::iter([Ok(Event::Init), Ok(Event::InitDone), Err(wrap(refusal(403)))]);
        assert_eq!(lists(Need::Required, 150, attempt).await, [(0, false), (60, false), (120, false)]);
    }
}

#[tokio::test(start_paused = true)]
async fn only_an_optional_kind_may_be_unavailable() {
    assert_eq!(lists(Need::Optional, 170, || refused_lists(404)).await, [0, 2, 10, 42, 102, 162].map(|at| (at, true)));
    let forbidden = lists(Need::Optional, 1900, || refused_lists(403)).await;
    assert_eq!(forbidden, [0, 2, 10, 42, 170, 682, 1282, 1882].map(|at| (at, true)));
    assert_eq!(lists(Need::Optional, 700, || refused_lists(503)).await, []);
    assert_eq!(lists(Need::Required, 700, || refused_lists(403)).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_was_listed_is_not_given_up_at_the_first_refusal() {
    let is_first = std::cell::Cell::new(true);
    let attempt = || {
        let listed = if is_first.take() { vec![Ok(Event::Init), Ok(Event::InitDone)] } else { Vec::new() };
        stream::iter(listed).chain(refused_lists(403))
    };
    let ends = lists(Need::Optional, 100, attempt).await;
    assert!(matches!(ends[..], [(0, false), (6..=12, true), ..]), "{ends:?}");
}
