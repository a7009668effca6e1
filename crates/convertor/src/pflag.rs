//! Command lines as Go's pflag reads them, for programs that take nothing but flags.

pub struct CommandLine<'a>(pub &'a [String]);

impl<'a> CommandLine<'a> {
    /// The last value of a flag that takes one.
    pub fn value(&self, name: &str) -> Option<&'a str> {
        let mut found = None;
        let mut flags = self.flags();
        while let Some(argument) = flags.next() {
            match Self::match_flag(argument, name) {
                Some("") => found = flags.next(),
                Some(rest) => found = rest.strip_prefix('='),
                None => {}
            }
        }
        found
    }

    /// Like [`Self::value`], where an empty value stands for none.
    pub fn non_empty(&self, name: &str) -> Option<&'a str> {
        self.value(name).filter(|value| !value.is_empty())
    }

    /// The last value of a boolean flag, which never takes the next argument.
    pub fn switch(&self, name: &str) -> Option<bool> {
        let last = self.flags().filter_map(|argument| Self::match_flag(argument, name)).last()?;
        Some(matches!(last, "" | "=1" | "=t" | "=T" | "=true" | "=True" | "=TRUE"))
    }

    fn flags(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.0.iter().map(String::as_str).take_while(|&argument| argument != "--")
    }

    /// What follows the name, if the argument is that flag. Kubernetes takes `_` for `-`.
    fn match_flag(argument: &'a str, name: &str) -> Option<&'a str> {
        let flag = argument.strip_prefix("--")?;
        let (found, rest) = flag.split_at(flag.find('=').unwrap_or(flag.len()));
        (found.replace('_', "-") == name).then_some(rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_of_either_spelling_wins() {
        let words = "--a=1 --on --a 2 --ab=3 --c_d=x=y --e=1 --e= --off --off=false -- --a=4";
        let arguments: Vec<_> = words.split(' ').map(str::to_owned).collect();
        let line = CommandLine(&arguments);
        assert_eq!(["a", "c-d", "e", "z"].map(|name| line.value(name)), [Some("2"), Some("x=y"), Some(""), None]);
        assert_eq!(line.non_empty("e"), None);
        assert_eq!(["on", "off", "z"].map(|name| line.switch(name)), [Some(true), Some(false), None]);
    }
}
