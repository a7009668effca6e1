//! One copy of each distinct value. Nodes of one make have the same features and the same labels.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

/// What a value costs beside its own bytes: its counts, its slot and the allocator's share.
const OVERHEAD_BYTES: usize = 48;
const MIN_SWEEP_BYTES: usize = 256 * 1024;

/// Values that are shared while anything uses them.
pub struct Pool<T: ?Sized> {
    values: foldhash::HashSet<Rc<T>>,
    bytes: usize,
    /// Unused values are dropped when the pool has grown to this.
    sweep_at: usize,
}

impl<T: ?Sized> Default for Pool<T> {
    fn default() -> Self {
        Self { values: foldhash::HashSet::default(), bytes: 0, sweep_at: MIN_SWEEP_BYTES }
    }
}

impl<T: ?Sized + Eq + Hash> Pool<T> {
    /// About what they take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The shared copy, if there is one.
    pub fn get(&self, value: &T) -> Option<Rc<T>> {
        self.values.get(value).cloned()
    }

    /// The shared copy, which `copy` makes if there is none.
    pub fn share_with(&mut self, value: &T, copy: impl FnOnce(&T) -> Rc<T>) -> Rc<T> {
        if let Some(shared) = self.get(value) {
            return shared;
        }
        if self.bytes >= self.sweep_at {
            self.sweep();
        }
        let shared = copy(value);
        self.bytes += size_of_val(value) + OVERHEAD_BYTES;
        self.values.insert(Rc::clone(&shared));
        shared
    }

    /// Drops the values that nothing else uses.
    pub fn sweep(&mut self) {
        self.values.retain(|value| Rc::strong_count(value) > 1);
        self.bytes = self.values.iter().map(|value| size_of_val(&**value) + OVERHEAD_BYTES).sum();
        self.sweep_at = self.bytes + MIN_SWEEP_BYTES.max(self.bytes / 4);
    }
}

impl Pool<str> {
    /// The shared copy of a text.
    pub fn share(&mut self, text: &str) -> Rc<str> {
        self.share_with(text, |text| text.into())
    }

    /// JSON takes a third of the memory of the maps that it spells.
    pub fn share_as_json(&mut self, value: &impl serde::Serialize) -> Rc<str> {
        self.share(&serde_json::to_string(value).unwrap_or_default())
    }
}

/// A shared value that is compared by identity, which for one pool is the same as by content, and far quicker.
#[derive(Debug)]
pub struct ByAddress<T: ?Sized>(pub Rc<T>);

impl<T: ?Sized> Clone for ByAddress<T> {
    fn clone(&self) -> Self {
        Self(Rc::clone(&self.0))
    }
}

impl<T: ?Sized> PartialEq for ByAddress<T> {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: ?Sized> Eq for ByAddress<T> {}

impl<T: ?Sized> Hash for ByAddress<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Rc::as_ptr(&self.0).cast::<()>().hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_are_one_and_churn_does_not_pile_up() {
        let mut pool = Pool::default();
        let kept = pool.share("kept");
        for number in 0..10_000 {
            pool.share(&format!("{number:0>1000}"));
            assert!(pool.bytes() < 2 * MIN_SWEEP_BYTES);
        }
        assert!(Rc::ptr_eq(&kept, &pool.share("kept")));
    }
}
