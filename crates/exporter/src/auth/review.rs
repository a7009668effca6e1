//! Asks the API server whose a token is.

use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec, TokenReviewStatus};
use kube::api::{Api, PostParams};
use nodewise_runtime::cluster::call;

pub trait Reviewer: Send + Sync + 'static {
    /// No audiences stand for the API server's own.
    fn review(
        &self,
        token: &str,
        audiences: &[String],
    ) -> impl Future<Output = Result<TokenReviewStatus, String>> + Send;
}

impl Reviewer for kube::Client {
    async fn review(&self, token: &str, audiences: &[String]) -> Result<TokenReviewStatus, String> {
        let audiences = (!audiences.is_empty()).then(|| audiences.to_vec());
        let spec = TokenReviewSpec { token: token.to_owned().into(), audiences };
        let question = TokenReview { spec, ..TokenReview::default() };
        let answer = call(Api::all(self.clone()).create(&PostParams::default(), &question)).await;
        Ok(answer.map_err(|error| error.to_string())?.status.unwrap_or_default())
    }
}

/// The token's user, if it is meant for one of `audiences` or for the API server. The error is safe to log.
pub async fn user(reviewer: &impl Reviewer, token: &str, audiences: &[String]) -> Result<Option<String>, String> {
    // A proxy's error page may quote the request.
    let redact = |error: String| error.replace(token, "<token>");
    if !audiences.is_empty() {
        let status = reviewer.review(token, audiences).await.map_err(redact)?;
        // An authenticator that knows nothing of audiences says yes to any, and names none.
        let is_for_us = status.audiences.iter().flatten().any(|audience| audiences.contains(audience));
        if is_for_us && let Some(user) = authenticated_user(status) {
            return Ok(Some(user));
        }
    }
    reviewer.review(token, &[]).await.map(authenticated_user).map_err(redact)
}

fn authenticated_user(status: TokenReviewStatus) -> Option<String> {
    status.user.filter(|_| status.authenticated == Some(true))?.username
}
