//! Brings a component's objects in line, and touches none that is someone else's.

use kube::ResourceExt;
use kube::api::DynamicObject;
use nodewise_api_yurt::names::SKIP_RECONCILE_ANNOTATION;
use serde_json::json;

use super::Mode;
use crate::cluster::{Cluster, EDGE_FIELD_MANAGER, Key, Kind, Wanted, was_applied_by};
use crate::error::{Error, Failure};
use crate::objects::Labels;

pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", EDGE_FIELD_MANAGER);

#[derive(Clone, Debug)]
pub struct Piece {
    pub wanted: Wanted,
    pub care: Care,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Care {
    /// Kept as it is wanted.
    Exact,
    /// Made once, and then the user's to edit. Someone else's will do.
    Settings,
    /// Like `Settings`, for the program itself to write, so that it needs no right to create. It is not watched.
    Scratch,
    /// Not wanted under this spec.
    Absent,
}

impl Piece {
    pub fn key(&self) -> &Key {
        &self.wanted.key
    }

    pub fn only_if(self, is_wanted: bool) -> Self {
        if is_wanted { self } else { Self { care: Care::Absent, ..self } }
    }

    pub fn labelled(mut self, key: &str, value: &str) -> Self {
        self.wanted.metadata.labels.get_or_insert_default().insert(key.to_owned(), value.to_owned());
        self
    }

    pub fn annotated(mut self, key: &str, value: &str) -> Self {
        self.wanted.metadata.annotations.get_or_insert_default().insert(key.to_owned(), value.to_owned());
        self
    }

    /// The chart's ClusterRole, if this is a binding that is wanted.
    pub fn role(&self) -> Option<Key> {
        let name = self.wanted.body["roleRef"]["name"].as_str().filter(|_| self.care != Care::Absent)?;
        Some(Kind::ClusterRole.named(name))
    }

    fn labels_lacking_on(&self, live: &DynamicObject) -> Labels {
        let mut labels = self.wanted.metadata.labels.clone().unwrap_or_default();
        labels.retain(|key, value| live.labels().get(key) != Some(value));
        labels
    }

    /// Whether the component can work with this object in the piece's place.
    pub fn check(&self, live: &DynamicObject) -> Result<(), Error> {
        let key = self.key();
        match self.care {
            Care::Exact if !is_ours(live) && !is_skipped(live) => Err(Error::Foreign(key.clone())),
            Care::Settings if !may_change(live) => {
                let mut lacking = self.labels_lacking_on(live).into_iter();
                let Some((label, value)) = lacking.find(|(label, _)| !label.starts_with("app.kubernetes.io/")) else {
                    return Ok(());
                };
                Err(Error::Invalid(format!(
                    "the {key} is not the operator's to change, and lacks the label by which it is found; run `kubectl \
                     -n {} label --overwrite {} {} {label}={value}`",
                    key.namespace.as_deref().unwrap_or_default(),
                    key.kind.to_string().to_lowercase(),
                    key.name
                )))
            }
            _ => Ok(()),
        }
    }
}

/// Either sign is enough, so that a lost label is drift like any other.
pub fn is_ours(object: &DynamicObject) -> bool {
    object.labels().get(MANAGED_BY.0).is_some_and(|by| by == MANAGED_BY.1) || was_applied_by(object, EDGE_FIELD_MANAGER)
}

fn is_skipped(object: &DynamicObject) -> bool {
    object.annotations().get(SKIP_RECONCILE_ANNOTATION).is_some_and(|value| value == "true")
}

fn may_change(object: &DynamicObject) -> bool {
    is_ours(object) && !is_skipped(object)
}

/// Gives each piece's live object. Nothing is written unless all are ours to write and their roles exist.
pub async fn settle(cluster: &mut Cluster, pieces: &[Piece], mode: Mode) -> Result<Vec<Option<DynamicObject>>, Error> {
    let mut objects = Vec::new();
    for piece in pieces {
        if let Some(role) = piece.role()
            && cluster.get(&role).await?.is_none()
        {
            return Err(Error::MissingRole(role));
        }
        let live = match piece.care {
            Care::Exact | Care::Settings => cluster.get(piece.key()).await?,
            Care::Scratch | Care::Absent => cluster.peek(piece.key()).await?,
        };
        live.as_ref().map(|live| piece.check(live)).transpose()?;
        objects.push(live);
    }
    let mut failure = Failure::default();
    for (piece, live) in pieces.iter().zip(&mut objects) {
        if mode == Mode::Apply && live.as_ref().is_none_or(may_change) {
            failure.note(write(cluster, piece, live).await);
        }
    }
    failure.into_result().map(|()| objects)
}

async fn write(cluster: &mut Cluster, piece: &Piece, live: &mut Option<DynamicObject>) -> Result<(), Error> {
    let kind = piece.key().kind;
    match (piece.care, live.as_mut()) {
        (Care::Absent, None) => {}
        (Care::Absent, Some(object)) => cluster.delete(kind, object).await?,
        (Care::Settings | Care::Scratch, Some(object)) => {
            let labels = piece.labels_lacking_on(object);
            if !labels.is_empty() {
                cluster.update(kind, object, json!({"metadata": {"labels": labels}})).await?;
            }
        }
        // Applying reads what it is not given, and so would watch it.
        (Care::Scratch, None) => *live = Some(cluster.create(&piece.wanted).await?),
        (Care::Exact | Care::Settings, _) => {
            *live = Some(cluster.apply(&piece.wanted, live.as_ref(), may_change).await?);
        }
    }
    Ok(())
}

/// In the reverse order, so that a program goes before what it needs.
pub async fn remove(cluster: &Cluster, pieces: &[Piece]) -> Result<(), Error> {
    for key in pieces.iter().rev().map(Piece::key) {
        if let Some(live) = cluster.peek(key).await?.filter(may_change) {
            cluster.delete(key.kind, &live).await?;
        }
    }
    Ok(())
}
