//! The labels that NodeFeatures ask for: checked one object at a time, then merged.

use nodewise_api_nfd::StringMap;
use nodewise_api_nfd::names::{FEATURE_PREFIX, PROFILE_PREFIX};
use nodewise_api_nfd::syntax::{SyntaxError, check_key, check_value};

/// Every key is listed in one annotation, and all of a node's annotations must fit in 256 KiB.
const MAX_NODE_KEY_BYTES: usize = 192 * 1024;
/// No one object may crowd the others out.
const MAX_KEY_BYTES: usize = 64 * 1024;

/// Why a label is not set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// Kubernetes would not take it.
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    /// It could change a node's role, or pass for what the kubelet or an administrator said.
    #[error("under kubernetes.io, only {FEATURE_PREFIX}, {PROFILE_PREFIX} and their subdomains may be used")]
    Reserved,
    /// The object asks for too much.
    #[error("the keys of one object must fit in 64 KiB")]
    TooMany,
}

/// The labels that one object asks for. They are checked before the merge, so a bad one hides no good one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// Those that can be set, each with a prefix.
    pub labels: StringMap,
    /// The keys of the others.
    pub refused: Vec<(String, Refusal)>,
}

impl Request {
    /// Takes `spec.labels` and `spec.labelsRequest`. The first wins, and within each a prefixed key over a bare one.
    pub fn new(labels: StringMap, labels_request: StringMap) -> Self {
        let mut request = Self::default();
        let mut key_bytes = 0;
        for map in [labels, labels_request] {
            let (prefixed, bare): (Vec<_>, Vec<_>) = map.into_iter().partition(|(key, _)| key.contains('/'));
            let bare = bare.into_iter().map(|(name, value)| (format!("{FEATURE_PREFIX}/{name}"), value));
            for (key, value) in prefixed.into_iter().chain(bare) {
                match check_ownable(&key).and_then(|()| Ok(check_value(&value)?)) {
                    Ok(()) if request.labels.contains_key(&key) => {}
                    Ok(()) if key_bytes + key.len() >= MAX_KEY_BYTES => request.refused.push((key, Refusal::TooMany)),
                    Ok(()) => {
                        key_bytes += key.len() + 1;
                        request.labels.insert(key, value);
                    }
                    Err(refusal) => request.refused.push((key, refusal)),
                }
            }
        }
        request
    }
}

/// Checks that a prefixed key is one that we may set, and so remove.
pub(crate) fn check_ownable(key: &str) -> Result<(), Refusal> {
    check_key(key)?;
    let prefix = key.split_once('/').map_or("", |(prefix, _)| prefix);
    let is_under =
        |domain| prefix.strip_suffix(domain).is_some_and(|rest: &str| rest.is_empty() || rest.ends_with('.'));
    if is_under("kubernetes.io") && !is_under(FEATURE_PREFIX) && !is_under(PROFILE_PREFIX) {
        return Err(Refusal::Reserved);
    }
    Ok(())
}

/// One NodeFeature's say about a node.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// The object's namespace.
    pub namespace: &'a str,
    /// The object's name.
    pub name: &'a str,
    /// See [`Request::labels`].
    pub labels: &'a StringMap,
}

/// The labels that a node should have, and the number of others for which it has no room.
///
/// The order is upstream's: the master's own namespace first, then by name, then by namespace. The last one wins, so
/// a third party overrides the worker.
pub fn merge<'a>(sources: impl IntoIterator<Item = Source<'a>>, own_namespace: &str) -> (StringMap, usize) {
    let mut sources: Vec<_> = sources.into_iter().collect();
    sources.sort_unstable_by_key(|source| (source.namespace != own_namespace, source.name, source.namespace));
    let (mut merged, mut key_bytes, mut left_out) = (StringMap::new(), 0, 0);
    for (key, value) in sources.iter().flat_map(|source| source.labels) {
        let needed = if merged.contains_key(key) { 0 } else { key.len() + 1 };
        if key_bytes + needed > MAX_NODE_KEY_BYTES {
            left_out += 1;
        } else {
            key_bytes += needed;
            merged.insert(key.clone(), value.clone());
        }
    }
    (merged, left_out)
}
