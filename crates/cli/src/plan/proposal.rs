//! The change that is asked about.

use anyhow::bail;
use nodewise_api_nfd::NodeFeature;
use nodewise_api_nfd::names::NODE_NAME_LABEL;
use nodewise_verdict::objects::{ObjectName, SlimNodeFeature};
use nodewise_verdict::store::Sources;

use crate::input::Manifest;
use crate::master::{Rules, slim};
use crate::output;

#[derive(Default)]
pub struct Proposal {
    pub rules: Rules,
    pub sources: Vec<SlimNodeFeature>,
    deleted_rules: Vec<String>,
    deleted_sources: Vec<ObjectName>,
}

impl Proposal {
    /// A NodeFeature that has no namespace gets `namespace`, as from kubectl.
    pub fn new(
        manifests: &[&Manifest],
        delete: bool,
        deleted_rules: Vec<String>,
        namespace: &str,
    ) -> anyhow::Result<Self> {
        let mut proposal = Self { deleted_rules, ..Self::default() };
        for manifest in manifests {
            let namespace =
                Some(manifest.text("/metadata/namespace")).filter(|own| !own.is_empty()).unwrap_or(namespace);
            let name = ObjectName { namespace: namespace.to_owned(), name: manifest.name().to_owned() };
            match manifest.kind() {
                "NodeFeatureRule" if delete => proposal.deleted_rules.push(name.name),
                "NodeFeatureRule" => proposal.rules.read(manifest)?,
                "NodeFeature" if delete => proposal.deleted_sources.push(name),
                "NodeFeature" => {
                    let mut object: NodeFeature = manifest.parse()?;
                    object.metadata.namespace = Some(name.namespace);
                    let object: SlimNodeFeature = slim(&object)?;
                    if object.node().is_empty() {
                        let place = manifest.place("/metadata/labels");
                        output::warn(&format!("{place}: without the label {NODE_NAME_LABEL}, it is about no node"));
                    }
                    proposal.sources.push(object);
                }
                kind => {
                    output::warn(&format!("{}: a {kind} sets nothing on a node, and is skipped", manifest.place("")));
                }
            }
        }
        proposal.deleted_rules.sort_unstable();
        proposal.deleted_rules.dedup();
        Ok(proposal)
    }

    pub fn is_empty(&self) -> bool {
        let has_no_rules = self.rules.names().next().is_none() && self.deleted_rules.is_empty();
        has_no_rules && self.sources.is_empty() && self.deleted_sources.is_empty()
    }

    pub fn edit_rules(&self, stored: &Rules) -> anyhow::Result<Rules> {
        let mut rules = stored.clone();
        if let Some(name) = self.deleted_rules.iter().find(|name| !rules.remove(name)) {
            let near = output::nearest(name, stored.names()).map(|near| format!("; did you mean {near}?"));
            bail!("there is no NodeFeatureRule {name} to delete{}", near.unwrap_or_default());
        }
        rules.apply(&self.rules);
        Ok(rules)
    }

    pub fn edit_sources(&self, sources: &mut Sources) -> anyhow::Result<()> {
        if let Some(name) = self.deleted_sources.iter().find(|name| sources.find(name).is_none()) {
            bail!("there is no NodeFeature {name} to delete, or it is about no node");
        }
        for name in &self.deleted_sources {
            sources.remove(name);
        }
        for object in &self.sources {
            sources.put(ObjectName::of(&object.metadata), object);
        }
        Ok(())
    }
}
