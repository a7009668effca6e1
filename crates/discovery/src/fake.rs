//! Features and labels that are whatever the configuration says, for trying out rules.

use crate::pass::Pass;
use crate::source::{Feature, Source};

pub(crate) const SOURCE: Source = Source { read, label: |config, _, labels| labels.0.clone_from(&config.fake.labels) };

fn read(pass: &mut Pass) {
    let fake = &pass.config.fake;
    pass.add("fake.flag", Feature::Flags(fake.flag_features.iter().collect()));
    pass.add("fake.attribute", Feature::Attributes(fake.attribute_features.clone()));
    pass.add("fake.instance", Feature::Instances(fake.instance_features.clone()));
}
