//! Respells a Go program's command line for clap.

use std::ffi::OsString;

use clap::{Arg, Command};

/// Parses the command line with the habits of Go's flags, and exits on a mistake or after help.
///
/// `-name` means `--name`, a value may start with a dash, a switch takes `=false`, and the last of a repeated flag wins.
pub fn parse_go_style<T: clap::Parser>() -> T {
    try_parse_go_style(std::env::args_os()).unwrap_or_else(|error| error.exit())
}

/// Like [`parse_go_style`], for given arguments, of which the first is the program's name.
pub fn try_parse_go_style<T: clap::Parser>(
    arguments: impl IntoIterator<Item: Into<OsString>>,
) -> Result<T, clap::Error> {
    let mut command = T::command().args_override_self(true);
    command.build();
    let arguments = respell(&command, arguments.into_iter().map(Into::into));
    let mut matches = command.try_get_matches_from_mut(arguments)?;
    T::from_arg_matches_mut(&mut matches).map_err(|error| error.format(&mut command))
}

fn respell(command: &Command, mut arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut respelt: Vec<_> = arguments.next().into_iter().collect();
    while let Some(argument) = arguments.next() {
        let Some((flag, name, value)) = argument.to_str().and_then(|text| find_flag(command, text)) else {
            let ends_flags = argument == "--";
            // A template that has nothing to say may leave an empty argument.
            respelt.extend(Some(argument).filter(|argument| !argument.is_empty()));
            if ends_flags {
                break;
            }
            continue;
        };
        let (mut long, values) = (OsString::from(format!("--{name}")), flag.get_num_args().unwrap_or_default());
        let value = match (value, value.map(super::boolean)) {
            (_, Some(Ok(true))) if !values.takes_values() => None,
            (_, Some(Ok(false))) if !values.takes_values() => {
                respelt.retain(|earlier| *earlier != long);
                continue;
            }
            (None, _) if values.min_values() > 0 => arguments.next(),
            (value, _) => value.map(OsString::from),
        };
        long.extend(value.into_iter().flat_map(|value| ["=".into(), value]));
        respelt.push(long);
    }
    respelt.extend(arguments);
    respelt
}

/// The flag that `text` names, its name, and what follows `=`.
fn find_flag<'a>(command: &'a Command, text: &'a str) -> Option<(&'a Arg, &'a str, Option<&'a str>)> {
    let text = text.strip_prefix("--").or_else(|| text.strip_prefix('-'))?;
    let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
    let name = if name == "h" { "help" } else { name };
    command.get_arguments().find(|flag| flag.get_long() == Some(name)).map(|flag| (flag, name, value))
}

#[cfg(test)]
mod tests {
    use clap::error::ErrorKind;

    use super::*;
    use crate::flags::{CommaList, boolean};

    #[derive(Debug, clap::Parser)]
    #[command(version)]
    struct Args {
        #[arg(long)]
        sources: Option<CommaList>,
        #[arg(long)]
        oneshot: bool,
        #[arg(long, value_parser = boolean, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        prune: Option<bool>,
    }

    fn parse(line: &str) -> Result<Args, clap::Error> {
        try_parse_go_style(["daemon"].into_iter().chain(line.split_whitespace()))
    }

    #[test]
    fn a_value_follows_a_space_or_an_equals_sign_and_the_last_wins() {
        for line in ["-sources -usb,,a", "--sources -usb,a", "-sources=-usb,a", "-sources b --sources=-usb,a"] {
            assert_eq!(parse(line).unwrap().sources.unwrap().0, ["-usb", "a"], "{line}");
        }
        assert!(try_parse_go_style::<Args>(["daemon", "", "-oneshot", ""]).unwrap().oneshot);
        assert_eq!(parse("-sources -oneshot").unwrap().sources.unwrap().0, ["-oneshot"]);
        assert_eq!(parse("-sources=").unwrap().sources, Some(CommaList::default()));
    }

    #[test]
    fn booleans() {
        for (line, oneshot, prune) in [
            ("", false, None),
            ("-prune -oneshot", true, Some(true)),
            ("-oneshot=T -prune=0", true, Some(false)),
            ("-oneshot -prune=F -oneshot=false -prune", false, Some(true)),
        ] {
            let args = parse(line).unwrap();
            assert_eq!((args.oneshot, args.prune), (oneshot, prune), "{line}");
        }
    }

    #[test]
    fn mistakes_exit_with_two_and_questions_with_zero() {
        for line in ["stray", "-prune false", "-prune=yes", "-oneshot=yes", "-other", "-sources", "-- -prune"] {
            assert_eq!(parse(line).unwrap_err().exit_code(), 2, "{line}");
        }
        for line in ["-h", "--h", "-help", "--help"] {
            assert_eq!(parse(line).unwrap_err().kind(), ErrorKind::DisplayHelp, "{line}");
        }
        assert_eq!(parse("-version").unwrap_err().kind(), ErrorKind::DisplayVersion);
    }
}
