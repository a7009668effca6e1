//! The live view on a terminal.

pub(super) mod history;
pub(super) mod picture;
mod terminal;

use std::time::Instant;

use self::history::History;
use self::picture::Scene;
use self::terminal::{Event, Terminal};
use super::args::Query;
use super::report::Report;
use crate::output::Progress;

pub struct Live {
    terminal: Terminal,
    start: Instant,
    history: History,
    latest: Option<(Report, Vec<String>)>,
}

impl Live {
    pub fn start() -> anyhow::Result<Self> {
        Progress::silence();
        let terminal = Terminal::enter()?;
        terminal.draw(|_| vec!["Asking the exporters".to_owned()])?;
        Ok(Self { terminal, start: Instant::now(), history: History::default(), latest: None })
    }

    pub fn show(&mut self, report: Report, problems: Vec<String>, query: &Query) -> anyhow::Result<()> {
        self.history.record(&report);
        self.latest = Some((report, problems));
        self.draw(query)
    }

    /// Follows the terminal's size meanwhile. It may be given up and called again without losing a key.
    pub async fn until_quit(&mut self, query: &Query) -> anyhow::Result<()> {
        while self.terminal.next_event().await == Event::Resized {
            self.draw(query)?;
        }
        Ok(())
    }

    fn draw(&self, query: &Query) -> anyhow::Result<()> {
        let Some((report, problems)) = &self.latest else { return Ok(()) };
        let scene = Scene { query, report, problems, history: &self.history, watched_for: self.start.elapsed() };
        self.terminal.draw(|size| scene.render(size))
    }
}
