//! The system's allocator, with aligned memory cut from plain blocks.
//!
//! zlib-rs takes an aligned buffer for each git object that it inflates. Before version 2.38, glibc
//! does not use such a buffer again once it is free, and 20,000 commits then take a gigabyte.
//! mimalloc is no way out: it slows the start of each hook by a fifth, and its `no_thp` feature turns
//! huge pages off for every program that teamtree starts.

use std::alloc::{GlobalAlloc, Layout, System};

/// Every block of `malloc` has this alignment.
const MALLOC_ALIGNMENT: usize = 16;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// Returns the layout of a plain block in which an aligned one fits, behind a note of its offset.
fn with_room(layout: Layout) -> Option<Layout> {
    Layout::from_size_align(layout.size() + layout.align(), MALLOC_ALIGNMENT).ok()
}

// SAFETY: the offset is from `MALLOC_ALIGNMENT` to `layout.align()`. So the note and the aligned block both
// lie in the plain block, which `dealloc` hands back with the layout that it was taken with.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= MALLOC_ALIGNMENT {
            return unsafe { System.alloc(layout) };
        }
        let Some(room) = with_room(layout) else {
            return std::ptr::null_mut();
        };
        let start = unsafe { System.alloc(room) };
        if start.is_null() {
            return start;
        }
        let offset = layout.align() - start.addr() % layout.align();
        unsafe {
            let aligned = start.add(offset);
            aligned.cast::<usize>().sub(1).write(offset);
            aligned
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if layout.align() <= MALLOC_ALIGNMENT {
            return unsafe { System.realloc(block, layout, size) };
        }
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if layout.align() <= MALLOC_ALIGNMENT {
            unsafe { System.dealloc(block, layout) }
        } else if let Some(room) = with_room(layout) {
            unsafe { System.dealloc(block.sub(block.cast::<usize>().sub(1).read()), room) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_alignment_and_content_as_it_grows() {
        for alignment in [1, 16, 32, 64, 4096] {
            let small = Layout::from_size_align(100, alignment).unwrap();
            let large = Layout::from_size_align(100_000, alignment).unwrap();
            // SAFETY: each block is used within its size, and is freed with its own layout.
            unsafe {
                let block = ALLOCATOR.alloc(small);
                assert_eq!(block.addr() % alignment, 0);
                block.write_bytes(7, small.size());

                let grown = ALLOCATOR.realloc(block, small, large.size());

                assert_eq!(grown.addr() % alignment, 0);
                assert_eq!(std::slice::from_raw_parts(grown, small.size()), [7; 100]);
                ALLOCATOR.dealloc(grown, large);
            }
        }
    }
}
