//! The flags that Node Feature Discovery's master and worker share.

use std::collections::BTreeMap;

use clap::{Arg, ArgMatches, Command};

use crate::flags;
use crate::log::{Format, Level, LogArgs};

const KLOG_SWITCHES: [&str; 7] = [
    "add_dir_header",
    "alsologtostderr",
    "legacy_stderr_threshold_behavior",
    "logtostderr",
    "one_output",
    "skip_headers",
    "skip_log_headers",
];
const KLOG_SETTINGS: [&str; 7] = [
    "alsologtostderrthreshold",
    "log_backtrace_at",
    "log_dir",
    "log_file",
    "log_file_max_size",
    "stderrthreshold",
    "vmodule",
];
const DEBUG_VERBOSITY: i32 = 2;

/// `-options`, `-feature-gates`, and the logging flags of both klog and Nodewise.
#[derive(Clone, Debug, clap::Args)]
pub struct NfdArgs {
    /// YAML or JSON to lay over the config file
    #[arg(long, value_name = "TEXT")]
    options: Option<String>,
    #[arg(long = "feature-gates", value_name = "NAME=BOOL,...", value_parser = gate_settings)]
    #[arg(help = "Set DisableAutoPrefix [default: false] or NodeFeatureGroupAPI [default: true]")]
    gates: Vec<GateSettings>,
    /// The least severe messages to log [default: info, or debug with -v=2]
    #[arg(long = "log.level", value_name = "LEVEL", ignore_case = true)]
    level: Option<Level>,
    /// How to write each message
    #[arg(long = "log.format", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    format: Format,
    #[arg(long = "v", hide = true)]
    verbosity: Option<i32>,
    #[command(flatten)]
    _klog: IgnoredKlogFlags,
}

/// The feature gates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gates {
    /// Names without a namespace are not given the default one.
    pub disable_auto_prefix: bool,
    /// Node feature groups are evaluated.
    pub node_feature_group_api: bool,
}

impl Default for Gates {
    fn default() -> Self {
        Self { disable_auto_prefix: false, node_feature_group_api: true }
    }
}

impl NfdArgs {
    /// The text of `-options`.
    pub fn options(&self) -> Option<&str> {
        self.options.as_deref().filter(|text| !text.is_empty())
    }

    /// Each gate as it was last set.
    pub fn gates(&self) -> Gates {
        self.gates.iter().fold(Gates::default(), |gates, set| Gates {
            disable_auto_prefix: set.disable_auto_prefix.unwrap_or(gates.disable_auto_prefix),
            node_feature_group_api: set.node_feature_group_api.unwrap_or(gates.node_feature_group_api),
        })
    }

    /// How to log, given the `klog` map of the config. `--log.level` wins over `-v`, and that over the config.
    pub fn log(&self, klog: &BTreeMap<String, String>) -> LogArgs {
        let verbosity = self.verbosity.or_else(|| klog.get("v")?.trim().parse().ok()).unwrap_or_default();
        let level = if verbosity >= DEBUG_VERBOSITY { Level::Debug } else { Level::Info };
        LogArgs::new(self.level.unwrap_or(level), self.format)
    }
}

/// What one `-feature-gates` says.
#[derive(Clone, Copy, Debug, Default)]
struct GateSettings {
    disable_auto_prefix: Option<bool>,
    node_feature_group_api: Option<bool>,
}

fn gate_settings(text: &str) -> Result<GateSettings, String> {
    let mut settings = GateSettings::default();
    for setting in text.split(',').filter(|setting| !setting.trim().is_empty()) {
        let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
        let is_on = flags::boolean(value.trim()).map_err(|error| format!("{name}: {error}"))?;
        match name.trim() {
            "DisableAutoPrefix" => settings.disable_auto_prefix = Some(is_on),
            "NodeFeatureGroupAPI" => settings.node_feature_group_api = Some(is_on),
            "AllAlpha" if is_on => drop(settings.disable_auto_prefix.get_or_insert(true)),
            "AllAlpha" | "AllBeta" => {}
            "NodeFeatureAPI" if is_on => {}
            "NodeFeatureAPI" => return Err("NodeFeatureAPI cannot be turned off".to_owned()),
            name => return Err(format!("{name} is no gate; expected DisableAutoPrefix or NodeFeatureGroupAPI")),
        }
    }
    Ok(settings)
}

/// Accepted so that upstream's manifests work. Logs always go to standard error.
#[derive(Clone, Copy, Debug)]
struct IgnoredKlogFlags;

impl clap::Args for IgnoredKlogFlags {
    fn augment_args(command: Command) -> Command {
        let hidden = |name: &'static str| Arg::new(name).long(name).hide(true);
        let switch = |name| hidden(name).value_parser(flags::boolean).num_args(0..=1).require_equals(true);
        command.args(KLOG_SETTINGS.map(hidden)).args(KLOG_SWITCHES.map(switch))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for IgnoredKlogFlags {
    fn from_arg_matches(_: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self)
    }

    fn update_from_arg_matches(&mut self, _: &ArgMatches) -> Result<(), clap::Error> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, clap::Parser)]
    struct Args {
        #[command(flatten)]
        nfd: NfdArgs,
    }

    fn parse(line: &str) -> Result<NfdArgs, clap::Error> {
        flags::try_parse_go_style::<Args>(["daemon"].into_iter().chain(line.split_whitespace())).map(|args| args.nfd)
    }

    #[test]
    fn gates_add_up() {
        assert_eq!(parse("-feature-gates= -feature-gates NodeFeatureAPI=true").unwrap().gates(), Gates::default());
        let line = "-feature-gates=DisableAutoPrefix=1,NodeFeatureGroupAPI=true -feature-gates NodeFeatureGroupAPI=f";
        assert_eq!(parse(line).unwrap().gates(), Gates { disable_auto_prefix: true, node_feature_group_api: false });
        for gate in ["NodeFeatureAPI=false", "Other=true", "DisableAutoPrefix"] {
            assert_eq!(parse(&format!("-feature-gates={gate}")).unwrap_err().exit_code(), 2, "{gate}");
        }
    }

    #[test]
    fn verbosity_sets_the_level() {
        for (line, in_config, level) in [
            ("-logtostderr -skip_headers=false -log_dir /x -vmodule=a=1 -v 1", "4", Level::Info),
            ("-v=2", "0", Level::Debug),
            ("", "3", Level::Debug),
            ("-v=2 --log.level=warn", "3", Level::Warn),
        ] {
            let klog = BTreeMap::from([("v".to_owned(), in_config.to_owned())]);
            assert_eq!(parse(line).unwrap().log(&klog), LogArgs::new(level, Format::Text), "{line}");
        }
    }
}
