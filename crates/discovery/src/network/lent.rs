//! A port that a pod has taken whole is still the node's. It leaves its PCI device's `net` directory empty.

use nodewise_api_nfd::StringMap;

use crate::files::{Directory, Result};
use crate::pci;

const TOTAL: &str = "sriov_totalvfs";
const CONFIGURED: &str = "sriov_numvfs";

/// Those of the `missing` ports that are lent, and not renamed or unplugged.
pub(super) fn among(sysfs: &Directory, missing: &[&StringMap], addresses: &StringMap) -> Result<Vec<StringMap>> {
    let (mut lent, mut missing) = (Vec::new(), missing.to_vec());
    let bus = if missing.is_empty() { None } else { sysfs.child(pci::DEVICES)? };
    let Some(bus) = bus else { return Ok(lent) };
    let address_of = |port: &StringMap| addresses.get(port.get("name")?);
    for address in bus.names()? {
        let Some(net) = bus.child(&format!("{address}/net"))? else { continue };
        if !net.names()?.is_empty() || bus.has(&format!("{address}/physfn"))? {
            continue;
        }
        let total = bus.read(&format!("{address}/{TOTAL}"))?;
        let configured = bus.read(&format!("{address}/{CONFIGURED}"))?;
        let mut ports: Vec<_> = missing.extract_if(.., |port| address_of(port) == Some(&address)).collect();
        if ports.is_empty() {
            // A port that was lent before the start has no known address, so it is the one most like the device.
            let alike = missing.iter().enumerate();
            let alike = alike.filter(|(_, port)| address_of(port).is_none() && port.get(TOTAL) == total.as_ref());
            let best = alike.min_by_key(|(_, port)| port.get(CONFIGURED) != configured.as_ref()).map(|(at, _)| at);
            ports.extend(best.map(|at| missing.remove(at)));
        }
        for mut port in ports.into_iter().cloned() {
            port.extend(configured.clone().map(|count| (CONFIGURED.to_owned(), count)));
            lent.push(port);
        }
    }
    Ok(lent)
}
