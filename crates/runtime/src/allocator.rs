//! Settings for the C library's allocator.

/// glibc gives each thread a heap of its own, and what is free in one is of no use to the others. A daemon's threads
/// take turns, so one heap costs them no waiting.
pub(crate) fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code, reason = "the standard library has no such call")]
    // SAFETY: `mallopt` takes no pointer, and this setting only concerns threads that have not yet allocated.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
