//! The terminal, which is given back as it was found.

use std::io::{self, Read};

use anyhow::Context;
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;

use super::picture::Size;
use crate::output;

/// The alternate screen, without a cursor and without wrapping.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";
/// With Ctrl-C and Ctrl-\.
const QUIT_KEYS: [u8; 4] = [b'q', b'Q', 0x03, 0x1c];

#[derive(PartialEq, Eq)]
pub enum Event {
    Resized,
    Quit,
}

pub struct Terminal {
    /// Of standard input, if that is a terminal.
    modes: Option<Termios>,
    quit_key: mpsc::Receiver<()>,
    resizes: Signal,
    endings: Vec<Signal>,
}

impl Terminal {
    pub fn enter() -> anyhow::Result<Self> {
        let listen = |kind| signal(kind).context("cannot listen for signals");
        let endings = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()];
        let (endings, resizes) =
            (endings.into_iter().map(listen).collect::<Result<_, _>>()?, listen(SignalKind::window_change())?);
        let (pressed, quit_key) = mpsc::channel(1);
        let terminal = Self { modes: tcgetattr(io::stdin()).ok(), quit_key, resizes, endings };
        if let Some(mut modes) = terminal.modes.clone() {
            // Without ISIG, Ctrl-Z cannot leave the shell on our screen.
            modes.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG);
            modes.special_codes[SpecialCodeIndex::VMIN] = 1;
            modes.special_codes[SpecialCodeIndex::VTIME] = 0;
            tcsetattr(io::stdin(), OptionalActions::Now, &modes).context("cannot set up the terminal")?;
            let read_keys = move || {
                io::stdin().lock().bytes().map_while(Result::ok).find(|key| QUIT_KEYS.contains(key));
                pressed.try_send(()).ok();
            };
            std::thread::Builder::new().spawn(read_keys).context("cannot read keys")?;
        }
        output::print(ENTER).map(|()| terminal)
    }

    pub async fn next_event(&mut self) -> Event {
        let ending = futures::future::select_all(self.endings.iter_mut().map(|signal| Box::pin(signal.recv())));
        tokio::select! {
            _ = self.resizes.recv() => Event::Resized,
            _ = ending => Event::Quit,
            Some(()) = self.quit_key.recv() => Event::Quit,
        }
    }

    /// Each line is written over the old one, and all in one write, so that nothing flickers.
    #[expect(clippy::unused_self, reason = "it may be called only while the screen is ours")]
    pub fn draw(&self, render: impl FnOnce(Size) -> Vec<String>) -> anyhow::Result<()> {
        let (height, width) = console::Term::stdout().size();
        // After the last column, erasing the rest of the line would take that column too.
        let lines = render(Size { width: usize::from(width).saturating_sub(1), height: height.into() });
        let placed = lines.iter().enumerate().map(|(index, line)| format!("\x1b[{}H{line}\x1b[K", index + 1));
        output::print(&placed.collect::<Vec<_>>().concat())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        output::print(LEAVE).ok();
        if let Some(modes) = &self.modes {
            tcsetattr(io::stdin(), OptionalActions::Now, modes).ok();
        }
    }
}
