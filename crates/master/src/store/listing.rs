//! Turns a watch's lists and events into plain changes.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;

use kube::runtime::watcher::Event;

#[derive(Debug, PartialEq, Eq)]
pub enum Delta<K, T> {
    Put(K, T),
    Gone(K),
}

/// An object that a new list lacks is gone only when that list is whole.
pub struct Listing<K> {
    /// Whether the latest list, or an event since, has shown it.
    seen: HashMap<K, bool>,
    synced: bool,
}

impl<K> Default for Listing<K> {
    fn default() -> Self {
        Self { seen: HashMap::new(), synced: false }
    }
}

impl<K: Clone + Eq + Hash> Listing<K> {
    /// Whether one list has been read to its end.
    pub fn is_synced(&self) -> bool {
        self.synced
    }

    pub fn contains<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.seen.contains_key(key)
    }

    pub fn observe<T>(&mut self, event: Event<T>, key_of: impl Fn(&T) -> K) -> Vec<Delta<K, T>> {
        match event {
            Event::Init => {
                self.seen.values_mut().for_each(|seen| *seen = false);
                Vec::new()
            }
            Event::Apply(object) | Event::InitApply(object) => {
                let key = key_of(&object);
                self.seen.insert(key.clone(), true);
                vec![Delta::Put(key, object)]
            }
            Event::Delete(object) => {
                self.seen.remove_entry(&key_of(&object)).map(|(key, _)| Delta::Gone(key)).into_iter().collect()
            }
            Event::InitDone => {
                self.synced = true;
                self.seen.extract_if(|_, seen| !*seen).map(|(key, _)| Delta::Gone(key)).collect()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_breaks_off_loses_nothing() {
        let mut listing = Listing::default();
        let mut observe = |event| listing.observe(event, |name: &char| *name);
        for event in [Event::Init, Event::InitApply('a'), Event::InitApply('b'), Event::InitDone] {
            observe(event);
        }
        assert_eq!([observe(Event::Init), observe(Event::Init)], [[], []]);
        assert_eq!(observe(Event::InitApply('a')), [Delta::Put('a', 'a')]);
        assert_eq!(observe(Event::InitDone), [Delta::Gone('b')]);
        assert_eq!(observe(Event::Delete('b')), []);
    }
}
