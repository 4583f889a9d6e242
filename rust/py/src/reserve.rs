//! Running out of memory as a `MemoryError`, where Rust would end the process.
//!
//! A reserve of untouched memory is held. When an allocation fails, the reserve is freed so that the
//! allocation can succeed, and the job is stopped at its next check. One that is larger still aborts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::time::Duration;

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

const LAYOUT: Layout = Layout::new::<[u8; 16 << 20]>();
static RESERVE: AtomicPtr<u8> = AtomicPtr::new(null_mut());
static SHORTAGES: AtomicUsize = AtomicUsize::new(0);

/// Tells whether memory has run out since it was made.
#[derive(Clone, Copy)]
pub struct Watch(usize);

impl Watch {
    pub fn start() -> PyResult<Self> {
        let watch = Self(SHORTAGES.load(SeqCst));
        if RESERVE.load(SeqCst).is_null() {
            // SAFETY: the layout's size is not zero.
            let fresh = unsafe { System.alloc(LAYOUT) };
            if fresh.is_null() {
                return Err(PyMemoryError::new_err(()));
            }
            replace_reserve(fresh);
        }
        Ok(watch)
    }

    pub fn check(self) -> PyResult<()> {
        if SHORTAGES.load(SeqCst) == self.0 { Ok(()) } else { Err(PyMemoryError::new_err(())) }
    }
}

fn replace_reserve(fresh: *mut u8) {
    let old = RESERVE.swap(fresh, SeqCst);
    if !old.is_null() {
        // SAFETY: it came from `System` with this layout, and the swap gave it to this thread alone.
        unsafe { System.dealloc(old, LAYOUT) };
    }
}

#[inline]
fn with_retry(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let first = allocate();
    if !first.is_null() {
        return first;
    }
    SHORTAGES.fetch_add(1, SeqCst);
    replace_reserve(null_mut());
    // Longer than a scan takes between two checks, so that it stops before the reserve is used up too.
    std::thread::sleep(Duration::from_millis(200));
    allocate()
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every call goes to `System` unchanged. A call that failed changed nothing, so it may be repeated.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` asks for.
        with_retry(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        with_retry(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as for `alloc`.
        with_retry(|| unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as for `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}
