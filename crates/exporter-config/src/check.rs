//! What ends the exporter on any host, though each value has the right type.

use crate::File;

/// No vCPU and no GPU draws this much, so a higher figure is in the wrong unit.
const MAX_WATTS: f64 = 5000.0;
const WATTS: &str = "expected watts from 0 to 5000";

/// A setting that the exporter refuses. It quotes no value.
#[derive(Debug, thiserror::Error)]
#[error("{key} (--{flag}): {cause}")]
pub struct Invalid {
    pub(crate) key: &'static str,
    flag: &'static str,
    cause: &'static str,
    /// Another key that has a part in the fault.
    pub(crate) with_key: Option<&'static str>,
}

/// Kepler's files spell "not set" as an empty string.
pub fn given(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

impl File {
    /// Makes the checks that need no host.
    pub fn check(&self) -> Result<(), Invalid> {
        let addresses = &self.web.listen_addresses;
        require(!addresses.is_empty(), ("web.listenAddresses", "web.listen-address"), "there must be at least one")?;
        let has_linger = !self.nodewise.totals.linger.0.is_zero();
        require(has_linger, ("nodewise.totals.linger", "totals.linger"), "it must be more than zero")?;
        let are_named = self.nodewise.auth.audiences.iter().all(|audience| given(audience).is_some());
        require(are_named, ("nodewise.auth.audiences", "auth.audience"), "none may be empty")?;
        self.check_watts()?;

        let redfish = &self.experimental.platform.redfish;
        let setting = ("experimental.platform.redfish.configFile", "experimental.platform.redfish.config-file");
        require(!redfish.enabled || given(&redfish.config_file).is_some(), setting, "Redfish needs it")
            .map_err(|invalid| Invalid { with_key: Some("experimental.platform.redfish.enabled"), ..invalid })
    }

    fn check_watts(&self) -> Result<(), Invalid> {
        const IDLE: (&str, &str) = ("nodewise.estimate.idleWatts", "estimate.idle-watts");
        const FULL: (&str, &str) = ("nodewise.estimate.fullWatts", "estimate.full-watts");
        const GPU: (&str, &str) = ("experimental.gpu.idlePower", "experimental.gpu.idle-power");
        let (idle, full) = (self.nodewise.estimate.idle_watts, self.nodewise.estimate.full_watts);
        for (watts, setting) in [(idle, IDLE), (full, FULL), (Some(self.experimental.gpu.idle_power), GPU)] {
            require(watts.is_none_or(|watts| (0.0..=MAX_WATTS).contains(&watts)), setting, WATTS)?;
        }
        require(idle.zip(full).is_none_or(|(idle, full)| idle <= full), IDLE, "it is more than fullWatts")
            .map_err(|invalid| Invalid { with_key: Some(FULL.0), ..invalid })
    }
}

fn require(holds: bool, (key, flag): (&'static str, &'static str), cause: &'static str) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid { key, flag, cause, with_key: None }) }
}
