//! Links within the repository.

use std::path::Path;

use crate::support::{pages, prose, read, root};

/// As GitHub makes them from headings.
fn anchors(page: &str) -> Vec<String> {
    let headings = prose(page).filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !" -_".contains(letter);
    headings.map(|heading| heading.to_lowercase().replace(is_dropped, "").replace(' ', "-")).collect()
}

fn targets(page: &str) -> Vec<&str> {
    let outside_code = prose(page).flat_map(|line| line.split('`').step_by(2));
    let targets = outside_code.flat_map(|text| text.split("](").skip(1)).filter_map(|rest| rest.split(')').next());
    targets.filter(|target| !target.contains("://")).collect()
}

fn resolves(from: &Path, target: &str) -> bool {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let file = if file.is_empty() { from.to_owned() } else { from.with_file_name(file) };
    root().join(&file).exists() && (anchor.is_empty() || anchors(&read(&file)).iter().any(|known| known == anchor))
}

#[test]
fn every_link_and_anchor_resolves() {
    let mut broken = Vec::new();
    for (path, page) in pages() {
        let bad = targets(&page).into_iter().filter(|target| !resolves(&path, target));
        broken.extend(bad.map(|target| format!("{}: {target}", path.display())));
    }
    assert!(broken.is_empty(), "these lead nowhere: {broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = read("README.md");
    let linked = targets(&readme);
    for (path, _) in pages().iter().filter(|(path, _)| path.starts_with("docs")) {
        assert!(linked.contains(&path.to_str().unwrap()), "the README has no link to {}", path.display());
    }
}

#[test]
fn code_has_neither_links_nor_headings() {
    let page = "# The hub's `rights`\n[a](a.md#b), `[c](d)`, [`e`](#f), [g](https://h)\n```sh\n# i [j](k)\n```\n";
    assert_eq!(anchors(page), ["the-hubs-rights"]);
    assert_eq!(targets(page), ["a.md#b", "#f"]);
}
