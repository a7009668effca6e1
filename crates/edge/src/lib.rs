//! Decides what each node of a `YurtCluster` is to be, and what is done next. Pure: no I/O and no clock.

/// How long the pods of a node stay once it is cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Autonomy {
    /// For ever.
    Unlimited,
    /// For this many seconds.
    Seconds(i64),
}
