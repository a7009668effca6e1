//! What lies between a node and its goal, in words for a plan.

use std::fmt;

use nodewise_api_yurt::Role;

use crate::{Goal, Record};

/// What a node needs. Those that take something away sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// It becomes a plain node.
    Revert,
    /// It keeps or gets a role that has no hub.
    LoseHub,
    /// Its hub changes to this role's.
    Switch(Role),
    /// It gets a hub.
    Convert(Role),
    /// Its hub gets another image or other flags.
    Update,
    /// Its host stays as it is.
    Relabel,
}

impl Change {
    pub(crate) fn between(record: &Record, goal: &Goal) -> Option<Self> {
        if record.host_is_as(goal) {
            return (record.role != goal.role).then_some(Self::Relabel);
        }
        Some(match goal.role {
            None => Self::Revert,
            Some(_) if goal.is_revert() => Self::LoseHub,
            Some(role) if record.role.is_none() || !record.may_have_hub() => Self::Convert(role),
            Some(_) if record.role == goal.role => Self::Update,
            Some(role) => Self::Switch(role),
        })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Revert => formatter.write_str("to be reverted"),
            Self::LoseHub => formatter.write_str("to lose its hub"),
            Self::Switch(role) | Self::Convert(role) => write!(formatter, "to become {}", a(*role)),
            Self::Update => formatter.write_str("to have its hub updated"),
            Self::Relabel => formatter.write_str("to have its label changed"),
        }
    }
}

pub(crate) fn a(role: Role) -> &'static str {
    match role {
        Role::Cloud => "a cloud node",
        Role::Edge => "an edge node",
    }
}
