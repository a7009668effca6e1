//! The size of the image.

use crate::report::{Sheet, Target};
use crate::rig::{Rig, Side};

pub fn measure(rig: &Rig) -> anyhow::Result<()> {
    let mut sheet = Sheet::new("8-image", "Image");
    let bytes = std::fs::metadata(&rig.places.image)?.len();
    sheet.add(Side::Ours, "The archive, compressed", bytes as f64 / 1e6, "MB", &[Target::AtMost(30.0)]);
    rig.keep(&sheet)
}
