//! The bounds on a template. They count steps and bytes, so a template fails or passes alike on every machine.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Weak};

use crate::error::{Fault, Outcome, fault};
use crate::value::{Entry, List};
use crate::{Meter, Value};

pub(crate) const MAX_SOURCE_BYTES: usize = 65_536;
/// Of blocks and parentheses in the source.
pub(crate) const MAX_NESTING: usize = 50;
/// Of blocks, parentheses and template calls while rendering.
pub(crate) const MAX_CALL_DEPTH: usize = 200;
/// Of a value that is printed, compared, copied or merged.
const MAX_VALUE_DEPTH: usize = 100;
/// Of any string that a template makes, and of its output.
const MAX_TEXT_BYTES: usize = 1 << 20;
/// Of any list that a template makes.
const MAX_ITEMS: usize = 100_000;
/// Of one render, so that a template that runs away leaves steps for others on the same meter.
const MAX_STEPS: usize = 50_000_000;
/// All that one render allocates, whether or not it is freed on the way. Only long lists are given back.
const MAX_ALLOCATED_BYTES: usize = 16 << 20;
/// The fewest items of a long list. Building one with `append` leaves a copy behind for each item.
const LONG_LIST: usize = 32;
/// To copy an item into a list, and to drop it again.
const STEPS_PER_ITEM: usize = 20;
/// To make the largest string or list, which is paid for only once it is made.
const OVERFLOW_STEPS: usize = 2_000_000;

/// The steps for looking at one node or one value.
pub(crate) const VISIT: usize = 40;
/// The bytes that one allocation takes besides its contents.
pub(crate) const HEADER: usize = 48;
/// The bytes of a dict besides its entries. Even the smallest tree has room for eleven.
pub(crate) const EMPTY_DICT: usize = 2 * HEADER + 11 * size_of::<Entry>();

/// What one render has left.
pub(crate) struct Budget {
    pub meter: Meter,
    bytes: Cell<usize>,
    /// Each with the bytes of its items.
    long_lists: RefCell<Vec<(Weak<List>, usize)>>,
}

impl Budget {
    pub fn new(shared: &Meter) -> Self {
        let meter = Meter::new(shared.left().min(MAX_STEPS));
        Self { meter, bytes: Cell::new(MAX_ALLOCATED_BYTES), long_lists: RefCell::default() }
    }

    /// The steps of a render that has ended.
    pub fn total(&self, output: &str, fault: Option<&Fault>) -> usize {
        let unpaid = if fault.is_some_and(|fault| fault.is_overflow) { OVERFLOW_STEPS } else { 0 };
        self.meter.spent() + output.len() + unpaid
    }

    pub fn work(&self, steps: usize) -> Outcome<()> {
        Ok(self.meter.spend(steps)?)
    }

    pub fn allocate(&self, bytes: usize) -> Outcome<()> {
        self.reserve(bytes)?;
        self.work(bytes)
    }

    fn reserve(&self, bytes: usize) -> Outcome<()> {
        if bytes > self.bytes.get() {
            self.reclaim()?;
        }
        let Some(left) = self.bytes.get().checked_sub(bytes) else {
            return Err(fault!("too much memory: a template may allocate {MAX_ALLOCATED_BYTES} bytes").overflow());
        };
        self.bytes.set(left);
        Ok(())
    }

    /// Gives back the bytes of the long lists that are gone.
    fn reclaim(&self) -> Outcome<()> {
        let mut lists = self.long_lists.borrow_mut();
        self.work(VISIT * lists.len())?;
        let freed: usize = lists.extract_if(.., |(list, _)| list.strong_count() == 0).map(|(_, bytes)| bytes).sum();
        self.bytes.set(self.bytes.get() + freed);
        Ok(())
    }

    fn adopt_list(&self, list: &Arc<List>) -> Outcome<()> {
        let bytes = list.items.capacity() * size_of::<Value>();
        self.allocate(2 * HEADER)?;
        self.reserve(bytes)?;
        if list.items.len() >= LONG_LIST {
            self.long_lists.borrow_mut().push((Arc::downgrade(list), bytes));
        }
        self.work(STEPS_PER_ITEM * list.items.len())?;
        list.items.iter().try_for_each(|item| self.adopt(item))
    }

    /// Pays for one value of a recursive walk, `depth` levels below its start.
    pub fn descend(&self, depth: usize) -> Outcome<()> {
        if depth > MAX_VALUE_DEPTH {
            return Err(fault!("a value is nested more than {MAX_VALUE_DEPTH} deep"));
        }
        self.work(VISIT)
    }

    /// Pays for the parts of a function's result that are new, which are those that nothing else refers to.
    pub fn adopt(&self, value: &Value) -> Outcome<()> {
        match value {
            Value::String(text) if Arc::strong_count(text) == 1 => {
                check_text(text.len())?;
                self.allocate(HEADER + text.len())
            }
            Value::List(list) if Arc::strong_count(list) == 1 => self.adopt_list(list),
            Value::Map(map) if Arc::strong_count(map) == 1 => {
                self.allocate(2 * HEADER)?;
                map.entries.iter().try_for_each(|(key, value)| self.adopt_entry(key, value))
            }
            Value::Dict(dict) if Arc::strong_count(dict) == 1 => {
                self.allocate(EMPTY_DICT)?;
                dict.lock().iter().try_for_each(|(key, value)| self.adopt_entry(key, value))
            }
            Value::Version(version) | Value::PlainVersion(version) if Arc::strong_count(version) == 1 => {
                self.allocate(4 * HEADER + 2 * version.original().len())
            }
            _ => Ok(()),
        }
    }

    pub fn adopt_entry(&self, key: &str, value: &Value) -> Outcome<()> {
        self.allocate(HEADER + size_of::<Entry>() + key.len())?;
        self.adopt(value)
    }

    /// A copy of a map's entries, sorted by key. Anything else has none.
    pub fn entries(&self, map: &Value) -> Outcome<Vec<Entry>> {
        self.allocate(map.length().unwrap_or(0) * size_of::<Entry>())?;
        let entries: Vec<_> = match map {
            Value::Map(map) => map.entries.clone(),
            Value::Dict(dict) => dict.lock().iter().map(|(key, value)| (key.clone(), value.clone())).collect(),
            _ => Vec::new(),
        };
        // Whoever asks goes on to compare or copy the keys.
        self.work(entries.iter().map(|(key, _)| key.len()).sum())?;
        Ok(entries)
    }
}

pub(crate) fn check_text(bytes: usize) -> Outcome<()> {
    if bytes > MAX_TEXT_BYTES {
        return Err(fault!("too much text: a string or the output may have {MAX_TEXT_BYTES} bytes").overflow());
    }
    Ok(())
}

/// Collects the items of a new list, and stops when they are too many.
pub(crate) fn collect<T>(items: impl IntoIterator<Item = T>) -> Outcome<Vec<T>> {
    let items: Vec<_> = items.into_iter().take(MAX_ITEMS + 1).collect();
    if items.len() > MAX_ITEMS {
        return Err(fault!("too many items: a list may have {MAX_ITEMS}").overflow());
    }
    Ok(items)
}

/// A string that refuses to grow past its bound.
#[derive(Default)]
pub(crate) struct Text(String);

impl Text {
    pub fn push(&mut self, text: &str) -> Outcome<()> {
        check_text(self.0.len() + text.len())?;
        self.0.push_str(text);
        Ok(())
    }

    pub fn repeat(&mut self, text: &str, times: usize) -> Outcome<()> {
        check_text(text.len().saturating_mul(times))?;
        self.push(&text.repeat(times))
    }

    pub fn finish(self) -> String {
        self.0
    }
}

impl From<Text> for Value {
    fn from(text: Text) -> Self {
        text.0.into()
    }
}
