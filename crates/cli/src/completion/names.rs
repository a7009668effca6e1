//! The names of contexts, nodes and namespaces, which are looked up only when one is being completed.

use std::ffi::OsString;
use std::fmt::Debug;
use std::sync::mpsc;
use std::time::Duration;

use clap::Command;
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate};
use k8s_openapi::api::core::v1::{Namespace, Node};
use kube::api::{ListParams, PartialObjectMeta};
use kube::config::Kubeconfig;
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use crate::cluster::Connection;

/// Someone waits at a prompt.
const DEADLINE: Duration = Duration::from_secs(2);
const MAX_NAMES: u32 = 5000;

type Lookup = fn(&Connection) -> Option<Vec<String>>;

/// Gives the command's arguments their candidates, from the cluster that the words so far name.
pub fn offer(command: Command, words: &[OsString]) -> Command {
    let connection = Connection {
        kubeconfig: value_of("--kubeconfig", words).map(Into::into),
        context: value_of("--context", words),
        ..Connection::default()
    };
    let has_any = |names: [&str; 3]| words.iter().any(|word| names.iter().any(|name| word == *name));
    let command = command.mut_args(|arg| {
        let lookup: Lookup = match arg.get_id().as_str() {
            "context" => contexts,
            "node" => objects::<Node>,
            "namespace" | "exporter_namespace" => objects::<Namespace>,
            "name" if has_any(["nodes", "node", "no"]) => objects::<Node>,
            "name" if has_any(["namespaces", "namespace", "ns"]) => objects::<Namespace>,
            _ => return arg,
        };
        let connection = connection.clone();
        arg.add(ArgValueCandidates::new(move || within_deadline(lookup, connection.clone())))
    });
    command.mut_subcommands(|subcommand| offer(subcommand, words))
}

/// The line is not whole yet, so clap cannot parse it. Bash makes a word of the `=`.
fn value_of(flag: &str, words: &[OsString]) -> Option<String> {
    let (mut words, mut value) = (words.iter().filter_map(|word| word.to_str()).filter(|word| *word != "="), None);
    while let Some(word) = words.next() {
        if let Some(rest) = word.strip_prefix(flag) {
            value = if rest.is_empty() { words.next() } else { rest.strip_prefix('=').or(value) };
        }
    }
    let value = value.filter(|value| !value.is_empty())?;
    // Nor has the shell expanded anything.
    let at_home = value.strip_prefix("~/").zip(std::env::home_dir());
    Some(at_home.map_or_else(|| value.to_owned(), |(path, home)| home.join(path).display().to_string()))
}

/// On a thread, since a kubeconfig's credential plugin may block.
fn within_deadline(lookup: Lookup, connection: Connection) -> Vec<CompletionCandidate> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(lookup(&connection))).ok();
    let names = receiver.recv_timeout(DEADLINE).ok().flatten().unwrap_or_default();
    names.into_iter().filter(|name| !name.contains(char::is_control)).map(CompletionCandidate::new).collect()
}

fn contexts(connection: &Connection) -> Option<Vec<String>> {
    let config = connection.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from).ok()?;
    Some(config.contexts.into_iter().map(|context| context.name).collect())
}

fn objects<K>(connection: &Connection) -> Option<Vec<String>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?.block_on(async {
        let api = Api::<PartialObjectMeta<K>>::all(connection.client_without_retries().await.ok()?);
        let page = api.list(&ListParams::default().limit(MAX_NAMES)).await.ok()?;
        Some(page.items.iter().map(ResourceExt::name_any).collect())
    })
}
