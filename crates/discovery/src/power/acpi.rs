//! The firmware's meter for the whole machine. Many servers have one that does not work.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use crate::files::{Directory, ReadError, Result, read_text};

/// The firmware's word for "unknown": 2^32 - 1 mW.
const UNKNOWN_MICROWATTS: u64 = 4_294_967_295_000;
/// The firmware asks the BMC, which can take seconds.
const PATIENCE: Duration = Duration::from_millis(500);
/// Every read of a broken meter may log a kernel error.
const RETRY_AFTER: Duration = Duration::from_mins(10);

/// The file with the figure of the first meter that is not a battery's. `chips` are those that hwmon shows.
pub(super) fn find(sysfs: &Directory, chips: &[String]) -> Result<Option<PathBuf>> {
    const DRIVER: &str = "bus/acpi/drivers/power_meter";
    let bound = sysfs.list(DRIVER)?.into_iter().map(|name| format!("{DRIVER}/{name}"));
    for directory in bound.chain(chips.iter().flat_map(|chip| [format!("{chip}/device"), chip.clone()])) {
        let file = format!("{directory}/power1_average");
        if sysfs.has(&file)? && sysfs.read(&format!("{directory}/power1_is_battery"))?.as_deref() != Some("1") {
            return Ok(Some(sysfs.path.join(file)));
        }
    }
    Ok(None)
}

/// Asks the meter for a figure, on one thread at a time, until it has given a good one.
#[derive(Debug, Default)]
pub(super) struct Probe {
    pending: Option<Receiver<Result<bool>>>,
    answer: Option<(Instant, Result<bool>)>,
}

impl Probe {
    pub fn works(&mut self, file: PathBuf) -> Result<bool> {
        if let Some((time, answer)) = &self.answer
            && (matches!(answer, Ok(true)) || time.elapsed() < RETRY_AFTER)
        {
            return answer.clone();
        }
        let (receiver, patience) = match self.pending.take() {
            Some(receiver) => (receiver, Duration::ZERO),
            None => (ask(file.clone())?, PATIENCE),
        };
        match receiver.recv_timeout(patience) {
            Ok(answer) => self.answer.insert((Instant::now(), answer)).1.clone(),
            Err(cause) => {
                self.pending = (cause == RecvTimeoutError::Timeout).then_some(receiver);
                Err(ReadError::invalid(file, "it has not answered"))
            }
        }
    }
}

fn ask(file: PathBuf) -> Result<Receiver<Result<bool>>> {
    let ((sender, receiver), path) = (channel(), file.clone());
    let is_figure =
        |text: String| text.trim().parse().is_ok_and(|power: u64| power != 0 && power != UNKNOWN_MICROWATTS);
    let spawned = thread::Builder::new().spawn(move || sender.send(read_text(&path).map(is_figure)));
    spawned.map(|_| receiver).map_err(|cause| ReadError::new(file, cause))
}
