//! Which zones of a node to add up. They nest, so the sum of all would count the same energy several times.

pub const GPU: &str = "gpu";
pub const PLATFORM: &str = "platform";
const DRAM: &str = "dram";

/// `served` has the widest first, as the exporter lists them.
pub fn choose<'a>(served: &[&'a str]) -> Vec<&'a str> {
    let named = |name: &str| served.iter().copied().find(|zone| *zone == name);
    let widest = || served.iter().copied().find(|zone| ![DRAM, GPU].contains(zone));
    let main = named("package").or_else(|| named("estimate")).or_else(widest);
    let beside: &[&str] = if matches!(main, Some("psys" | PLATFORM)) { &[] } else { &[DRAM, GPU] };
    main.into_iter().chain(beside.iter().filter_map(|name| named(name))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_chosen_zone_is_inside_another() {
        for (served, wanted) in [
            ("psys package core uncore dram gpu", "package dram gpu"),
            ("estimate gpu", "estimate gpu"),
            ("psys core dram gpu", "psys"),
            ("platform gpu", "platform"),
            ("dram core", "core dram"),
            ("esocket vcore", "esocket"),
            ("dram", "dram"),
        ] {
            assert_eq!(choose(&served.split(' ').collect::<Vec<_>>()).join(" "), wanted);
        }
    }
}
