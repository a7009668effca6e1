//! Finds the Node that is to own the object.

use anyhow::bail;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{Api, Client};
use nodewise_runtime::cluster::call;

use super::object::{Owner, owner_uid};

pub(super) struct NodeLookup {
    nodes: Api<Node>,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    NotAsked,
    Missing,
    Seen,
    /// Node Feature Discovery's own role does not let a worker read Nodes.
    Forbidden,
}

impl NodeLookup {
    pub(super) fn new(client: Client) -> Self {
        Self { nodes: Api::all(client), state: State::NotAsked }
    }

    /// If the Node is made anew, Kubernetes deletes our object, and so we come to ask again.
    pub(super) async fn owner(&mut self, name: &str, published: Option<&ObjectMeta>) -> anyhow::Result<Owner> {
        if self.state == State::Forbidden {
            return Ok(Owner::Unknown);
        }
        if let Some(uid) = published.and_then(|published| owner_uid(published, name)) {
            self.state = State::Seen;
            return Ok(Owner::Node { uid });
        }
        match call(self.nodes.get_metadata(name)).await {
            Ok(node) => {
                self.state = State::Seen;
                return Ok(node.metadata.uid.map_or(Owner::Unknown, |uid| Owner::Node { uid }));
            }
            // An object that we wrote now would have no owner, and stay for ever.
            Err(error) if error.is_not_found() && self.state == State::Seen => bail!("the Node has been deleted"),
            Err(error) if error.is_not_found() => {
                if std::mem::replace(&mut self.state, State::Missing) == State::NotAsked {
                    tracing::warn!(node = name, "there is no Node of this name to label; NODE_NAME sets another");
                }
            }
            Err(error) if error.is_forbidden() => {
                tracing::warn!(%error, "the NodeFeature will not be deleted with its Node");
                self.state = State::Forbidden;
            }
            Err(error) => return Err(error.into()),
        }
        Ok(Owner::Unknown)
    }
}
