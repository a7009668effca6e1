//! The label says `measured` where the exporter's meters would not estimate.

use std::time::Duration;

use nodewise_energy::{Load, Window};
use nodewise_meters::{Meters, Model, Settings, Source};

use crate::default_labels;
use crate::hosts::{Root, VM};

fn machine(sysfs: &str) -> Root {
    Root::new(&format!("proc/cpuinfo = flags : fpu\nsys/devices/\n[sys]\n{sysfs}"))
}

fn meters(root: &Root) -> String {
    let features = root.features();
    let energy = features.attribute("power.meter", "energy").unwrap();
    assert_eq!(default_labels("power", &features), [format!("power-meter={energy}")]);
    let names = features.attributes["power.meter"].elements.keys().filter(|name| *name != "energy");
    names.map(String::as_str).chain([energy]).collect::<Vec<_>>().join(" ")
}

fn exporter_estimates(root: &Root) -> bool {
    let settings = Settings { gpu: None, ..Settings::new(&root.path("sys"), Some(Model::for_cpu(None))) };
    let report =
        Meters::open(settings).unwrap().read(&Window { duration: Duration::from_secs(1), load: Load::default() });
    report.zones.iter().any(|zone| zone.zone.source == Source::Estimate && !zone.retired)
}

#[test]
fn the_worker_and_the_exporter_agree() {
    let chip = |name: &str, files: &str| format!("[sys/class/hwmon/hwmon0]\nname = {name}\n{files}");
    for (sysfs, wanted) in [
        (String::new(), "estimated"),
        ("class/powercap/intel-rapl/enabled = 1".to_owned(), "estimated"),
        ("class/powercap/dtpm:0/{name,energy_uj} = 1".to_owned(), "estimated"),
        ("[sys/class/powercap/intel-rapl:0]\nname = package-0\nenergy_uj = 5".to_owned(), "powercap measured"),
        ("[sys/class/powercap/intel-rapl-mmio:0]\nname = package-0\nenergy_uj = 5".to_owned(), "powercap measured"),
        ("bus/pci/drivers/nvidia/0000:01:00.0/".to_owned(), "gpu estimated"),
        (chip("coretemp", "temp1_input = 40000"), "estimated"),
        (chip("nct6775", "in1_input = 900"), "estimated"),
        (chip("amdgpu", "power1_average = 9000000"), "estimated"),
        (chip("BAT0", "{in1,curr1}_input = 900"), "estimated"),
        (chip("mlx5", "power1_input = 9000000\ndevice/class = 0x020000"), "estimated"),
        (chip("fam15h_power", "power1_input = 9000000\ndevice/class = 0x060000"), "hwmon measured"),
        (chip("amd_energy", "energy1_input = 5\nenergy1_label = Ecore000"), "estimated"),
        (chip("amd_energy", "energy1_input = 5\nenergy1_label = Esocket0"), "hwmon measured"),
        (chip("ina226", "{in1,curr1}_input = 900"), "hwmon measured"),
        (chip("ltc2947", "{in0,curr1}_input = 900"), "hwmon measured"),
        (chip("other", "{in0,curr1}_input = 900"), "estimated"),
        (chip("other", "{in0,curr1}_input = 900\n{in0,curr1}_label = vdd"), "hwmon measured"),
        (chip("power_meter", "device/power1_average = 90000000"), "acpi measured"),
        (chip("power_meter", "power1_average = 0"), "acpi estimated"),
        (chip("power_meter", "power1_average = 4294967295000"), "acpi estimated"),
        (chip("power_meter", "power1_average = 90000000\npower1_is_battery = 1"), "estimated"),
        ("bus/acpi/drivers/power_meter/ACPI000D:00/power1_average = 90000000".to_owned(), "acpi measured"),
    ] {
        let root = machine(&sysfs);
        assert_eq!(meters(&root), wanted, "{sysfs}");
        assert_eq!(exporter_estimates(&root), wanted.ends_with("estimated"), "{sysfs}");
    }
}

#[test]
fn a_guests_counters_do_not_count() {
    let root = Root::new(VM);
    assert_eq!(meters(&root), "estimated");
    root.add("proc/cpuinfo = flags : fpu");
    assert_eq!(meters(&root), "perf measured");
}

#[test]
fn a_firmware_meter_that_fails_keeps_the_last_answer() {
    const FILE: &str = "bus/acpi/drivers/power_meter/ACPI000D:00/power1_average";
    let root = machine(&format!("{FILE} = 90000000"));
    let before = root.features();
    root.remove(&format!("sys/{FILE}"));
    root.make_pipe(&format!("sys/{FILE}"));
    assert_eq!(default_labels("power", &root.scan(&before).features), ["power-meter=measured"]);
    assert_eq!(meters(&root), "acpi estimated");
}
