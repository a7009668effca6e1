//! Child processes with a deadline.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::wait::Halt;

const MOST_BYTES: u64 = 1 << 20;

pub fn run(program: &Path, arguments: &[&str], patience: Duration) -> Result<String> {
    let name = format!("{} {}", program.display(), arguments.join(" "));
    let deadline = Instant::now() + patience;
    let mut command = Command::new(program);
    command.args(arguments).env_clear().stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().with_context(|| format!("cannot run {name}"))?;
    let (output, errors) = (drain(child.stdout.take())?, drain(child.stderr.take())?);
    let collect = |text: Receiver<String>| text.recv_timeout(deadline.saturating_duration_since(Instant::now()));
    let (output, errors) = (collect(output).unwrap_or_default(), collect(errors).unwrap_or_default());
    loop {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{name} failed ({status}): {}", errors.trim());
            return Ok(output);
        }
        if Instant::now() >= deadline {
            child.kill().and_then(|()| child.wait()).ok();
            bail!(Halt::Passing(format!("{name} did not end within {} s", patience.as_secs())));
        }
        thread::sleep(Duration::from_millis(1));
    }
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> io::Result<Receiver<String>> {
    let (sender, receiver) = mpsc::sync_channel(1);
    if let Some(mut pipe) = pipe {
        thread::Builder::new().spawn(move || {
            let mut bytes = Vec::new();
            pipe.by_ref().take(MOST_BYTES).read_to_end(&mut bytes).ok();
            io::copy(&mut pipe, &mut io::sink()).ok();
            sender.send(String::from_utf8_lossy(&bytes).into_owned()).ok();
        })?;
    }
    Ok(receiver)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wait::is_passing;

    #[test]
    fn gives_the_output_or_the_cause_and_keeps_its_deadline() {
        let long = Duration::from_mins(1);
        assert_eq!(run(Path::new("/bin/echo"), &["$a;", "b"], long).unwrap(), "$a; b\n");
        let failure = run(Path::new("/bin/cat"), &["/no/such"], long).unwrap_err().to_string();
        assert!(failure.contains("exit status: 1") && failure.contains("No such file"), "{failure}");
        assert!(is_passing(&run(Path::new("/bin/sleep"), &["60"], Duration::from_millis(20)).unwrap_err()));
    }
}
