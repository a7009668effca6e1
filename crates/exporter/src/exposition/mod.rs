//! What the exporter shows of its accounts: the body of `/metrics`, and the table on standard output.

mod legacy;
mod meters;
mod node;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod totals;
mod workloads;

use bytes::Bytes;
use nodewise_energy::NodeZone;
use nodewise_runtime::http::Representation;
use nodewise_runtime::metrics::Metrics;

use self::text::Page;
use self::workloads::Listing;
use crate::accounts::{Accounts, MeteredZone};
use crate::config::Level;
use crate::labels::render;

/// What can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Metrics(Representation),
    Table,
}

/// Each view is written when it is first asked for after a sample, and shared until the next.
pub struct Exposition {
    accounts: Accounts,
    own_metrics: Metrics,
    cpu_architecture: &'static str,
    written: Vec<(View, Bytes)>,
    /// Of the last plain body, and of the last gzipped one.
    last_sizes: [usize; 2],
}

impl Exposition {
    pub fn new(accounts: Accounts, own_metrics: Metrics, cpu_architecture: &'static str) -> Self {
        Self { accounts, own_metrics, cpu_architecture, written: Vec::new(), last_sizes: [0; 2] }
    }

    /// The accounts, to be changed.
    pub fn update(&mut self) -> &mut Accounts {
        self.written.clear();
        &mut self.accounts
    }

    pub fn view(&mut self, view: View) -> Bytes {
        if let Some((_, body)) = self.written.iter().find(|(written, _)| *written == view) {
            return body.clone();
        }
        let body = match view {
            View::Metrics(wanted) => self.metrics(wanted),
            View::Table => table::write(&Scene::new(&self.accounts)).into(),
        };
        self.written.push((view, body.clone()));
        body
    }

    fn metrics(&mut self, wanted: Representation) -> Bytes {
        let (scene, books) = (&Scene::new(&self.accounts), &self.accounts.books);
        let last_size = &mut self.last_sizes[usize::from(wanted.is_gzipped)];
        let mut page = Page::new(wanted, *last_size + *last_size / 8);
        if books.has(Level::Node) {
            node::write(&mut page, scene);
        }
        let listings = Listing::all(scene);
        workloads::write(&mut page, scene, &listings);
        totals::write(&mut page, scene);
        meters::write(&mut page, scene);
        if books.legacy {
            legacy::write(&mut page, scene, &listings, self.cpu_architecture);
        }
        let body = page.finish(&self.own_metrics);
        *last_size = body.len();
        body
    }
}

/// The metrics that are left to serve when there is no word of the accounts.
pub fn without_accounts(own_metrics: &Metrics, wanted: Representation) -> Bytes {
    Page::new(wanted, 0).finish(own_metrics)
}

/// The accounts, with the labels that many series share.
struct Scene<'a> {
    accounts: &'a Accounts,
    node: String,
    cpu_zones: Vec<ZoneView<'a>>,
}

struct ZoneView<'a> {
    index: usize,
    name: &'a str,
    energy: NodeZone,
    zone_label: String,
    path_label: String,
}

impl<'a> Scene<'a> {
    fn new(accounts: &'a Accounts) -> Self {
        let cpu_zones = accounts.zones.of_cpu().into_iter().map(|found| ZoneView::new(accounts, found)).collect();
        Self { accounts, node: render(&[("node_name", &accounts.books.node_name)]), cpu_zones }
    }
}

impl<'a> ZoneView<'a> {
    fn new(accounts: &Accounts, MeteredZone { index, zone, .. }: MeteredZone<'a>) -> Self {
        Self {
            index,
            name: &zone.name,
            energy: accounts.ledger.zones().get(index).copied().unwrap_or_default(),
            zone_label: render(&[("zone", &zone.name)]),
            path_label: render(&[("path", &zone.path)]),
        }
    }
}
