//! Tells which rule of an edited object is which. Names may change or repeat, and rules may move.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use nodewise_api_nfd::Rule;

/// Hashes of a rule's parts. They live only in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Print {
    name: u64,
    output: u64,
    matchers: u64,
}

/// The rules of one version of an object.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Layout {
    digest: u64,
    prints: Vec<Print>,
}

impl Hash for Layout {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

/// One rule in one version of its object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub layout: Arc<Layout>,
    pub index: usize,
}

/// How the rules of an object relate to those of an earlier version.
pub(super) struct Succession {
    /// For each earlier rule, the rule that it became, if that is clear.
    heirs: Vec<Option<usize>>,
    /// For each rule, whether it is new or differs in more than its name.
    edited: Vec<bool>,
}

impl Layout {
    pub(super) fn new(rules: &[Rule]) -> Self {
        let print = |rule: &Rule| {
            let Rule { labels, labels_template, annotations, vars, vars_template, extended_resources, taints, .. } =
                rule;
            Print {
                name: digest(&rule.name),
                output: digest((labels, labels_template, annotations, vars, vars_template, extended_resources, taints)),
                matchers: digest((&rule.match_features, &rule.match_any)),
            }
        };
        let prints: Vec<_> = rules.iter().map(print).collect();
        Self { digest: digest(&prints), prints }
    }

    /// Pairs the rules by the strongest likeness first.
    pub(super) fn succeed(&self, earlier: &Self) -> Succession {
        type Likeness = fn(&Print) -> [u64; 3];
        const UNEDITED: [Likeness; 2] = [|p| [p.name, p.output, p.matchers], |p| [0, p.output, p.matchers]];
        const EDITED: [Likeness; 4] =
            [|p| [p.name, p.output, 0], |p| [0, p.output, 0], |p| [p.name, 0, p.matchers], |p| [p.name, 0, 0]];

        if self == earlier {
            let count = self.prints.len();
            return Succession { heirs: (0..count).map(Some).collect(), edited: vec![false; count] };
        }
        let mut succession =
            Succession { heirs: vec![None; earlier.prints.len()], edited: vec![true; self.prints.len()] };
        let mut unpaired =
            [earlier, self].map(|layout| layout.prints.iter().copied().enumerate().collect::<BTreeMap<_, _>>());
        for (likeness, is_edit) in UNEDITED.map(|f| (f, false)).into_iter().chain(EDITED.map(|f| (f, true))) {
            let mut alike: BTreeMap<[u64; 3], [Vec<usize>; 2]> = BTreeMap::new();
            for (side, prints) in unpaired.iter().enumerate() {
                for (index, print) in prints {
                    alike.entry(likeness(print)).or_default()[side].push(*index);
                }
            }
            // Equal rules can stand for each other. Among rules that are merely alike, a guess could lose a label.
            let clear = alike.into_values().filter(|[old, new]| !is_edit || (old.len(), new.len()) == (1, 1));
            for (old, new) in clear.flat_map(|[old, new]| old.into_iter().zip(new)) {
                succession.heirs[old] = Some(new);
                succession.edited[new] = is_edit;
                unpaired[0].remove(&old);
                unpaired[1].remove(&new);
            }
        }
        succession
    }
}

impl Succession {
    /// The rule that an earlier one became, if that is clear.
    pub fn heir(&self, earlier: usize) -> Option<usize> {
        self.heirs.get(earlier).copied().flatten()
    }

    /// Whether a rule is new or edited. Any such rule may be one that left no clear heir.
    pub fn is_edited(&self, rule: usize) -> bool {
        self.edited.get(rule) != Some(&false)
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
