//! The keys below `sources` in the worker's configuration.
//!
//! As in Go, a list replaces its default, a map adds to it, and `null` empties either.

use nodewise_api_nfd::{StringMap, null_as_empty};
use serde::{Deserialize, Deserializer};

/// The settings of every source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SourceConfig {
    /// The processor.
    #[serde(deserialize_with = "null_as_empty")]
    pub cpu: CpuConfig,
    /// The kernel.
    #[serde(deserialize_with = "null_as_empty")]
    pub kernel: KernelConfig,
    /// PCI devices.
    #[serde(deserialize_with = "null_as_empty")]
    pub pci: PciConfig,
    /// USB devices.
    #[serde(deserialize_with = "null_as_empty")]
    pub usb: UsbConfig,
    /// Invented features.
    #[serde(deserialize_with = "null_as_empty")]
    pub fake: FakeConfig,
    /// Feature files.
    #[serde(deserialize_with = "null_as_empty")]
    pub local: LocalConfig,
}

/// The settings of the `cpu` source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CpuConfig {
    /// Which flags become labels.
    #[serde(deserialize_with = "null_as_empty")]
    pub cpuid: CpuidConfig,
}

/// Which of the processor's flags become labels. The raw feature has them all.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CpuidConfig {
    /// Flags that get no label.
    #[serde(deserialize_with = "null_as_empty")]
    pub attribute_blacklist: Vec<String>,
    /// Unless it is empty, these flags get a label and no other does, whatever the blacklist says.
    #[serde(deserialize_with = "null_as_empty")]
    pub attribute_whitelist: Vec<String>,
}

impl Default for CpuidConfig {
    /// Flags that nearly every processor has, or that have a label of their own.
    fn default() -> Self {
        let unlabelled = "AVX10 BMI1 BMI2 CLMUL CMOV CX16 ERMS F16C HTT LZCNT MMX MMXEXT NX POPCNT RDRAND RDSEED \
            RDTSCP SGX SGXLC SSE SSE2 SSE3 SSE4 SSE42 SSSE3 TDX_GUEST";
        Self { attribute_blacklist: words(unlabelled), attribute_whitelist: Vec::new() }
    }
}

/// The settings of the `kernel` source.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KernelConfig {
    /// A file to try ahead of the usual places of the kernel's configuration.
    #[serde(deserialize_with = "null_as_empty")]
    pub kconfig_file: String,
    /// The options that become labels, without `CONFIG_`.
    #[serde(deserialize_with = "null_as_empty")]
    pub config_opts: Vec<String>,
}

impl Default for KernelConfig {
    fn default() -> Self {
        Self { kconfig_file: String::new(), config_opts: words("NO_HZ NO_HZ_IDLE NO_HZ_FULL PREEMPT") }
    }
}

/// The settings of the `pci` source.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PciConfig {
    /// A device gets labels if its class starts with one of these.
    #[serde(deserialize_with = "null_as_empty")]
    pub device_class_whitelist: Vec<String>,
    /// The attributes that name a device in its labels.
    #[serde(deserialize_with = "null_as_empty")]
    pub device_label_fields: Vec<String>,
}

impl Default for PciConfig {
    /// Display controllers, co-processors and accelerators.
    fn default() -> Self {
        Self { device_class_whitelist: words("03 0b40 12"), device_label_fields: words("class vendor") }
    }
}

/// The settings of the `usb` source.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UsbConfig {
    /// A device gets a label if its class starts with one of these.
    #[serde(deserialize_with = "null_as_empty")]
    pub device_class_whitelist: Vec<String>,
    /// The attributes that name a device in its label.
    #[serde(deserialize_with = "null_as_empty")]
    pub device_label_fields: Vec<String>,
}

impl Default for UsbConfig {
    /// Video, and the three catch-all classes in which accelerators turn up.
    fn default() -> Self {
        Self { device_class_whitelist: words("0e ef fe ff"), device_label_fields: words("class vendor device") }
    }
}

/// What the `fake` source reports.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FakeConfig {
    /// Its labels.
    #[serde(deserialize_with = "more_labels")]
    pub labels: StringMap,
    /// The elements of `fake.flag`.
    #[serde(deserialize_with = "null_as_empty")]
    pub flag_features: Vec<String>,
    /// The elements of `fake.attribute`.
    #[serde(deserialize_with = "more_attributes")]
    pub attribute_features: StringMap,
    /// The elements of `fake.instance`.
    #[serde(deserialize_with = "null_as_empty")]
    pub instance_features: Vec<StringMap>,
}

impl Default for FakeConfig {
    fn default() -> Self {
        Self {
            labels: pairs("fakefeature1=true fakefeature2=true fakefeature3=true"),
            flag_features: words("flag_1 flag_2 flag_3"),
            attribute_features: pairs("attr_1=true attr_2=false attr_3=10"),
            instance_features: vec![
                pairs("name=instance_1 attr_1=true attr_2=false attr_3=10 attr_4=foobar"),
                pairs("name=instance_2 attr_1=true attr_2=true attr_3=100"),
                pairs("name=instance_3"),
            ],
        }
    }
}

/// The `local` source has no settings, but its key may be there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct LocalConfig {}

fn more_labels<'de, D: Deserializer<'de>>(deserializer: D) -> Result<StringMap, D::Error> {
    added_to(FakeConfig::default().labels, deserializer)
}

fn more_attributes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<StringMap, D::Error> {
    added_to(FakeConfig::default().attribute_features, deserializer)
}

fn added_to<'de, D: Deserializer<'de>>(defaults: StringMap, deserializer: D) -> Result<StringMap, D::Error> {
    let given = Option::<StringMap>::deserialize(deserializer)?;
    Ok(given.map(|given| defaults.into_iter().chain(given).collect()).unwrap_or_default())
}

fn words(text: &str) -> Vec<String> {
    text.split(' ').map(str::to_owned).collect()
}

fn pairs(text: &str) -> StringMap {
    let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}
