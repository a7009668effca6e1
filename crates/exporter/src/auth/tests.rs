use futures::future::join_all;
use k8s_openapi::api::authentication::v1::{TokenReviewStatus, UserInfo};
use nodewise_runtime::http::Verdict::{Allowed, Busy, Forbidden, Invalid, Unavailable};
use tokio::time::sleep;

use super::*;

const GOOD: &str = "ours/system:serviceaccount:ns:scraper";

#[derive(Clone, Copy, Default, PartialEq)]
enum Mood {
    #[default]
    Up,
    Down,
    Hung,
    RevokesAll,
    IgnoresAudiences,
}

/// An API server whose tokens are `audience/user/anything`, and whose own audience is `api`.
#[derive(Default)]
struct Double {
    mood: Mutex<Mood>,
    calls: Mutex<usize>,
}

impl Reviewer for Double {
    async fn review(&self, token: &str, audiences: &[String]) -> Result<TokenReviewStatus, String> {
        *lock(&self.calls) += 1;
        let mood = *lock(&self.mood);
        sleep(if mood == Mood::Hung { Duration::from_hours(1) } else { Duration::from_millis(5) }).await;
        if mood == Mood::Down {
            return Err(format!("no route for {token}"));
        }
        let mut parts = token.split('/').map(str::to_owned);
        let (audience, username) = (parts.next().unwrap(), parts.next());
        let fits = if audiences.is_empty() { audience == "api" } else { audiences.contains(&audience) };
        let is_waved_through = mood == Mood::IgnoresAudiences && !audiences.is_empty();
        Ok(TokenReviewStatus {
            authenticated: (mood != Mood::RevokesAll && (fits || is_waved_through)).then_some(true),
            audiences: (!is_waved_through).then(|| vec![audience]),
            user: Some(UserInfo { username, ..UserInfo::default() }),
            error: None,
        })
    }
}

struct Bench(Arc<Gate<Double>>);

impl Bench {
    fn with(accounts: &[&str], audiences: &[&str]) -> Self {
        let service_accounts = accounts.iter().map(|account| account.parse().unwrap()).collect();
        let audiences = audiences.iter().map(ToString::to_string).collect();
        Self(Gate::new(Double::default(), Auth { enabled: true, service_accounts, audiences }))
    }

    fn new() -> Self {
        Self::with(&["ns:scraper"], &["ours"])
    }

    fn check(&self, host: u8, token: &str) -> impl Future<Output = Verdict> + use<> {
        Arc::clone(&self.0).check([127, 0, 0, host].into(), token.to_owned())
    }

    async fn check_after(&self, seconds: u64, token: &str) -> (Verdict, usize) {
        sleep(Duration::from_secs(seconds)).await;
        (self.check(1, token).await, self.new_calls())
    }

    fn new_calls(&self) -> usize {
        std::mem::take(&mut lock(&self.0.reviewer.calls))
    }

    fn turn(&self, mood: Mood) {
        *lock(&self.0.reviewer.mood) = mood;
    }
}

#[tokio::test(start_paused = true)]
async fn a_listed_account_gets_in_with_our_audience_or_the_api_servers() {
    let (bench, for_the_api) = (Bench::new(), GOOD.replace("ours", "api"));
    for (token, wanted) in [
        (GOOD, (Allowed, 1)),
        (&for_the_api, (Allowed, 2)),
        ("vault/system:serviceaccount:ns:scraper", (Invalid, 2)),
        ("ours/system:serviceaccount:other:scraper", (Forbidden, 1)),
        ("api/ns:scraper", (Forbidden, 2)),
        ("junk", (Invalid, 2)),
    ] {
        assert_eq!(bench.check_after(0, token).await, wanted, "{token}");
        assert_eq!(bench.check_after(9, token).await, (wanted.0, 0), "{token}");
    }
    assert_eq!(Bench::with(&[], &["ours"]).check_after(0, GOOD).await, (Forbidden, 1));
    let without_audiences = Bench::with(&["ns:scraper"], &[]);
    assert_eq!(without_audiences.check_after(0, GOOD).await, (Invalid, 1));
    assert_eq!(without_audiences.check_after(0, &for_the_api).await, (Allowed, 1));
}

#[tokio::test(start_paused = true)]
async fn a_yes_that_names_no_audience_of_ours_is_not_enough() {
    let bench = Bench::new();
    bench.turn(Mood::IgnoresAudiences);
    assert_eq!(bench.check_after(0, &GOOD.replace("ours", "vault")).await, (Invalid, 2));
    assert_eq!(bench.check_after(0, &GOOD.replace("ours", "api")).await, (Allowed, 2));
}

#[tokio::test(start_paused = true)]
async fn a_revoked_token_ends_within_a_minute_and_no_outage_revives_it() {
    let bench = Bench::new();
    assert_eq!(bench.check_after(0, GOOD).await, (Allowed, 1));
    bench.turn(Mood::RevokesAll);
    assert_eq!(bench.check_after(59, GOOD).await, (Allowed, 0));
    assert_eq!(bench.check_after(1, GOOD).await, (Invalid, 2));
    bench.turn(Mood::Down);
    assert_eq!(bench.check_after(10, GOOD).await, (Unavailable, 1));
}

#[tokio::test(start_paused = true)]
async fn only_a_token_that_was_accepted_in_the_last_five_minutes_outlives_an_outage() {
    for mood in [Mood::Down, Mood::Hung] {
        let bench = Bench::new();
        assert_eq!(bench.check_after(0, GOOD).await, (Allowed, 1));
        bench.turn(mood);
        assert_eq!(bench.check_after(0, &format!("{GOOD}/new")).await, (Unavailable, 1));
        assert_eq!(bench.check_after(280, GOOD).await, (Allowed, 1));
        assert_eq!(bench.check_after(9, GOOD).await, (Allowed, 0));
        assert_eq!(bench.check_after(11, GOOD).await, (Unavailable, 1));
        bench.turn(Mood::Up);
        assert_eq!(bench.check_after(10, GOOD).await, (Allowed, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn requests_with_one_token_share_a_review_that_outlives_the_first() {
    let bench = Bench::new();
    assert_eq!(bench.check(1, GOOD).now_or_never(), None);
    assert_eq!(join_all((0..50).map(|host| bench.check(host, GOOD))).await, [Allowed; 50]);
    assert_eq!((bench.new_calls(), lock(&bench.0.state).under_way.len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn bad_tokens_cost_few_calls_and_keep_out_neither_a_scraper_nor_its_next_token() {
    let bench = Bench::new();
    assert_eq!(bench.check(1, GOOD).await, Allowed);
    for second in 0..130 {
        let bad = join_all((2..22).map(|host| bench.check(host, &format!("bad-{second}-{host}"))));
        let (bad, good) = tokio::join!(biased; bad, bench.check(1, &format!("{GOOD}/{}", second / 100)));
        assert!(bad.iter().filter(|&&verdict| verdict != Busy).count() <= 8 && !bad.contains(&Allowed));
        assert_eq!(good, Allowed);
        sleep(Duration::from_secs(1)).await;
    }
    // Two calls for each of a burst of 20 and then one token a second, and the scraper's few.
    assert!((290..=310).contains(&bench.new_calls()));
}

#[tokio::test(start_paused = true)]
async fn one_address_cannot_keep_out_a_scraper_that_is_new() {
    let bench = Bench::new();
    for index in 0..100 {
        assert_eq!(bench.check(2, &format!("bad-{index}")).await, if index < 10 { Invalid } else { Busy });
    }
    assert_eq!(bench.check(1, GOOD).await, Allowed);
}

#[tokio::test(start_paused = true)]
async fn an_error_does_not_quote_the_token() {
    let double = Double { mood: Mood::Down.into(), ..Double::default() };
    for audiences in [&[][..], &["ours".to_owned()]] {
        assert_eq!(review::user(&double, "hunter2", audiences).await.unwrap_err(), "no route for <token>");
    }
}
