//! Work, counted in steps, so that the same input passes or fails alike on every machine.

use std::cell::{Cell, RefCell};

use crate::regex::Scratch;

/// A meter had too few steps left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("too much work: the limit is {0} steps")]
pub struct Exhausted(usize);

/// Steps that any number of searches and renders share. A step is meant to take 1 to 2 ns in an optimised build.
pub struct Meter {
    limit: usize,
    left: Cell<usize>,
    /// Kept from one search to the next, so that a regex holds no memory for searching.
    pub(crate) scratch: RefCell<Scratch>,
}

impl Meter {
    /// A meter with `limit` steps.
    pub fn new(limit: usize) -> Self {
        Self { limit, left: Cell::new(limit), scratch: RefCell::default() }
    }

    /// Takes steps. If there are too few, it takes all, and so whatever comes after fails too.
    #[inline]
    pub fn spend(&self, steps: usize) -> Result<(), Exhausted> {
        let left = self.left.get().checked_sub(steps);
        self.left.set(left.unwrap_or(0));
        left.map(|_| ()).ok_or(Exhausted(self.limit))
    }

    /// The steps not yet taken.
    pub fn left(&self) -> usize {
        self.left.get()
    }

    /// The steps taken.
    pub fn spent(&self) -> usize {
        self.limit - self.left()
    }
}
