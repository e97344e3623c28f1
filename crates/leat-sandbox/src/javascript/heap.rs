//! QuickJS's memory. Its own limit shows only as an exception that code could forge or swallow; this one keeps a
//! record.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::ptr::null_mut;
use std::rc::Rc;

use rquickjs::allocator::{Allocator, RustAllocator};

#[derive(Default)]
pub struct Meter {
    pub limit: Cell<usize>,
    pub refused: Cell<bool>,
    used: Cell<usize>,
}

pub struct Heap(pub Rc<Meter>);

impl Heap {
    /// Runs `allocate`, which trades `freed` bytes for `size`, if that stays within the limit.
    fn within_limit(&self, size: usize, freed: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        let meter = &self.0;
        let kept = self.0.used.get() - freed;
        let block = if kept.saturating_add(size) <= meter.limit.get() { allocate() } else { null_mut() };
        if block.is_null() {
            meter.refused.set(true);
        } else {
            // SAFETY: `RustAllocator` has just returned the block.
            meter.used.set(kept + unsafe { RustAllocator::usable_size(block) });
        }
        block
    }
}

// SAFETY: every block comes from `RustAllocator` and goes back to it, so its guarantees carry over.
unsafe impl Allocator for Heap {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        self.within_limit(size, 0, || RustAllocator.alloc(size))
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        self.within_limit(count.saturating_mul(size), 0, || RustAllocator.calloc(count, size))
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        unsafe {
            self.0.used.set(self.0.used.get() - Self::usable_size(block));
            RustAllocator.dealloc(block);
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        unsafe { self.within_limit(size, Self::usable_size(block), || RustAllocator.realloc(block, size)) }
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        unsafe { RustAllocator::usable_size(block) }
    }
}
