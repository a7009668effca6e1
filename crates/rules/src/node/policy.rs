//! What may go on a node.

use std::collections::BTreeSet;

use nodewise_api_nfd::Taint;
use nodewise_api_nfd::names::{FEATURE_PREFIX, PROFILE_PREFIX};
use nodewise_api_nfd::syntax::{Quantity, QuantityError, SyntaxError, check_key, check_value};
use nodewise_template::Regex;

use super::Kind;

const MAX_ANNOTATION_VALUE_BYTES: usize = 1024;

/// The master's settings that decide what goes on a node.
#[derive(Clone, Debug)]
#[allow(clippy::struct_excessive_bools, reason = "each is an independent key of the configuration")]
pub struct Policy {
    /// Sets this master's tracking annotations apart from those of others.
    pub instance: String,
    /// Whether a key without a prefix gets `feature.node.kubernetes.io/`.
    pub auto_prefix: bool,
    /// Label prefixes that are allowed whatever else says.
    pub extra_label_ns: BTreeSet<String>,
    /// Label prefixes that are refused. An entry that starts with `*` names an ending.
    pub deny_label_ns: BTreeSet<String>,
    /// What a label's name, after its prefix, must match.
    pub label_whitelist: Option<Regex>,
    /// Whether to set taints.
    pub enable_taints: bool,
    /// Sets no labels.
    pub disable_labels: bool,
    /// Sets no annotations.
    pub disable_annotations: bool,
    /// Sets no extended resources.
    pub disable_extended_resources: bool,
    /// Whether to take over a label, annotation or resource that someone else has set.
    pub allow_overwrite: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            instance: String::new(),
            auto_prefix: true,
            extra_label_ns: BTreeSet::new(),
            deny_label_ns: BTreeSet::new(),
            label_whitelist: None,
            enable_taints: false,
            disable_labels: false,
            disable_annotations: false,
            disable_extended_resources: false,
            allow_overwrite: true,
        }
    }
}

/// Why something is not put on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// Kubernetes would not take it.
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    /// It could change a node's role, or pass for what the kubelet or an administrator said.
    #[error(
        "under kubernetes.io, only {FEATURE_PREFIX}, for labels also {PROFILE_PREFIX}, and their subdomains may be used"
    )]
    Reserved,
    /// It is a resource such as `cpu`.
    #[error("the kubelet reports this resource")]
    KubeletResource,
    /// The configuration refuses its prefix.
    #[error("denyLabelNs names the key's prefix")]
    Denied,
    /// The configuration refuses its name.
    #[error("the key's name does not match labelWhiteList")]
    NotWhitelisted,
    /// Its value starts with `@` but is no reference.
    #[error("a value that starts with '@' must be @<domain>.<feature>.<element>")]
    MalformedReference,
    /// Its value refers to something that is not there.
    #[error("the node has no attribute of the name that follows '@'")]
    DanglingReference,
    /// An annotation is too long.
    #[error("the value must be at most {MAX_ANNOTATION_VALUE_BYTES} bytes")]
    TooLong,
    /// A resource's value is no quantity.
    #[error(transparent)]
    Quantity(#[from] QuantityError),
    /// A resource's value is below zero.
    #[error("the quantity must not be negative")]
    Negative,
    /// A resource's value is not a count.
    #[error("the quantity must be a whole number below 9.2e15")]
    NotWhole,
    /// A taint's key has no prefix.
    #[error("a taint's key must have a prefix")]
    Unprefixed,
    /// A taint's effect is unknown.
    #[error("the effect must be NoSchedule, PreferNoSchedule or NoExecute")]
    Effect,
    /// The object asks for too much.
    #[error("the keys and annotations of one object must fit in 64 KiB")]
    TooMany,
    /// The objects together ask for too much.
    #[error("the node has no room: 192 KiB of keys and annotations, 256 extended resources and 256 taints at most")]
    NoRoom,
}

impl Policy {
    /// The key as it stands on a node.
    pub fn full_key(&self, key: &str) -> String {
        if self.auto_prefix && !key.contains('/') { prefixed(key) } else { key.to_owned() }
    }

    pub(super) fn allows(&self, kind: Kind) -> bool {
        match kind {
            Kind::Label => !self.disable_labels,
            Kind::Annotation => !self.disable_annotations,
            Kind::Resource => !self.disable_extended_resources,
            Kind::Taint => self.enable_taints,
        }
    }

    /// Checks that a full key is one that we could have set, and so may remove.
    pub(super) fn check_ownable(&self, kind: Kind, key: &str) -> Result<(), Refusal> {
        check_key(key)?;
        let Some((prefix, _)) = key.split_once('/') else {
            return match kind {
                Kind::Taint => Err(Refusal::Unprefixed),
                Kind::Resource if is_kubelet_resource(key) => Err(Refusal::KubeletResource),
                _ => Ok(()),
            };
        };
        let is_under =
            |domain| prefix.strip_suffix(domain).is_some_and(|rest: &str| rest.is_empty() || rest.ends_with('.'));
        let is_open = is_under(FEATURE_PREFIX)
            || !is_under("kubernetes.io")
            || kind == Kind::Label && (is_under(PROFILE_PREFIX) || self.extra_label_ns.contains(prefix));
        if is_open { Ok(()) } else { Err(Refusal::Reserved) }
    }

    /// Checks a label, annotation or resource. The API server refuses a whole patch for one bad item.
    pub(super) fn check(&self, kind: Kind, key: &str, value: &str) -> Result<(), Refusal> {
        self.check_ownable(kind, key)?;
        match kind {
            Kind::Label => self.check_label(key, value),
            Kind::Annotation if value.len() > MAX_ANNOTATION_VALUE_BYTES => Err(Refusal::TooLong),
            Kind::Annotation => Ok(()),
            Kind::Resource => check_quantity(key, value),
            Kind::Taint => Ok(check_value(value)?),
        }
    }

    pub(super) fn check_taint(&self, taint: &Taint) -> Result<(), Refusal> {
        self.check(Kind::Taint, &taint.key, &taint.value)?;
        if is_effect(&taint.effect) { Ok(()) } else { Err(Refusal::Effect) }
    }

    fn check_label(&self, key: &str, value: &str) -> Result<(), Refusal> {
        let (prefix, name) = key.split_once('/').unwrap_or(("", key));
        let denies = |entry: &String| entry.strip_prefix('*').map_or(entry == prefix, |end| prefix.ends_with(end));
        if self.deny_label_ns.iter().any(denies) && !self.extra_label_ns.contains(prefix) {
            return Err(Refusal::Denied);
        }
        check_value(value)?;
        match &self.label_whitelist {
            Some(whitelist) if !whitelist.is_match(name) => Err(Refusal::NotWhitelisted),
            _ => Ok(()),
        }
    }
}

pub(super) fn prefixed(name: &str) -> String {
    [FEATURE_PREFIX, "/", name].concat()
}

pub(super) fn is_effect(text: &str) -> bool {
    matches!(text, "NoSchedule" | "PreferNoSchedule" | "NoExecute")
}

fn is_kubelet_resource(name: &str) -> bool {
    matches!(name, "cpu" | "memory" | "pods" | "storage" | "ephemeral-storage")
        || ["hugepages-", "attachable-volumes-"].iter().any(|start| name.starts_with(start))
}

fn check_quantity(key: &str, value: &str) -> Result<(), Refusal> {
    let quantity = Quantity::parse(value)?;
    if quantity.is_negative() {
        return Err(Refusal::Negative);
    }
    // The API server lets the resources of Kubernetes' own domain have fractions, and the feature prefix is in it.
    if quantity.is_whole() || key.contains("kubernetes.io/") { Ok(()) } else { Err(Refusal::NotWhole) }
}
