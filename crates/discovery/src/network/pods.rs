//! Which interfaces belong to pods. Sysfs does not name a link's driver, so that takes several signs.

use std::collections::BTreeSet;

use nodewise_api_nfd::StringMap;

use crate::files::{Directory, Result};

/// What network plugins put before a hash. This spares a busy node most reads, and catches a link that is half made.
const POD_PREFIXES: [&str; 8] = ["azv", "bwp", "cali", "eni", "gke", "lxc", "tmp", "veth"];
/// In sysfs, such a tunnel that is bound to a port looks just like a veth.
const ETHERNET_TUNNELS: [&str; 4] = ["erspan", "gre", "ip6erspan", "ip6gre"];
const ETHERNET: &str = "1";

pub(super) enum Kind {
    Device,
    Virtual,
    ForPods,
}

/// An interface's own index, and that of its other end.
type Ends = (String, String);

pub(super) fn classify<'a>(class: &Directory, names: &'a [String]) -> Vec<(&'a str, Result<Kind>)> {
    let names = names.iter().filter(|name| *name != "bonding_masters" && !has_a_pods_name(name));
    let inspected: Vec<_> = names.map(|name| (name.as_str(), inspect(class, name))).collect();
    let pairs: BTreeSet<Ends> = inspected.iter().filter_map(|(_, it)| it.as_ref().ok()?.1.clone()).collect();
    // A pair with both ends on the host is part of the node's own plumbing.
    let decide = |(kind, ends): (Kind, Option<Ends>)| match ends {
        Some((own, other)) if !pairs.contains(&(other.clone(), own.clone())) => Kind::ForPods,
        _ => kind,
    };
    inspected.into_iter().map(|(name, result)| (name, result.map(decide))).collect()
}

fn has_a_pods_name(name: &str) -> bool {
    let is_hash = |rest: &str| rest.len() >= 5 && rest.bytes().all(|byte| byte.is_ascii_hexdigit());
    // On AWS, a pod with its own security group has a VLAN.
    name.starts_with("vlan.eth.") || POD_PREFIXES.iter().any(|prefix| name.strip_prefix(prefix).is_some_and(is_hash))
}

/// Its kind, and its ends if it is one of a pair, as a veth or a netkit is.
fn inspect(class: &Directory, name: &str) -> Result<(Kind, Option<Ends>)> {
    let Some(link) = class.child(name)? else { return Ok((Kind::ForPods, None)) };
    if link.has("device")? {
        // A virtual function is on the host only between two pods.
        return Ok((if link.has("device/physfn")? { Kind::ForPods } else { Kind::Device }, None));
    }
    let Some((own, other)) = link.read("ifindex")?.zip(link.read("iflink")?) else { return Ok((Kind::Virtual, None)) };
    // VLANs, macvlans and bound tunnels name another link too. They have a type, or say what is below them.
    let is_paired = other != own
        && other != "0"
        && link.read("type")?.is_some_and(|kind| kind == ETHERNET)
        && !link.read("uevent")?.is_some_and(|text| text.contains("DEVTYPE="))
        && !ETHERNET_TUNNELS.iter().any(|prefix| name.starts_with(prefix))
        && !link.names()?.iter().any(|entry| entry.starts_with("lower_"));
    Ok((Kind::Virtual, is_paired.then_some((own, other))))
}

/// The switch's side of a virtual function, which plugins rename for each pod. Most drivers refuse the question.
pub(super) fn is_representor(class: &Directory, device: &StringMap) -> bool {
    let port = device.get("name").and_then(|name| class.read(&format!("{name}/phys_port_name")).ok()?);
    port.is_some_and(|port| port.contains("vf") || port.contains("sf"))
}
