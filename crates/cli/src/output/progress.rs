//! A progress bar, which appears only on a terminal and only once the work has turned out to be long.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const LONG: Duration = Duration::from_millis(500);
static IS_SILENCED: AtomicBool = AtomicBool::new(false);

/// It leaves no trace when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(work: &str) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}");
        let bar = ProgressBar::hidden().with_message(work.to_owned());
        Self(bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())))
    }

    /// No bar appears from now on, since something else draws on the terminal.
    pub fn silence() {
        IS_SILENCED.store(true, Ordering::Relaxed);
    }

    /// So many more are done, and so many are left, if that is known.
    pub fn advance(&self, done: usize, left: Option<usize>) {
        if self.0.is_hidden() && self.0.elapsed() > LONG && !IS_SILENCED.load(Ordering::Relaxed) {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.0.set_length(self.0.position() + (done + left.unwrap_or_default()) as u64);
        self.0.inc(done as u64);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
