//! Zeroed host memory that starts on a cache line, so that no vector straddles two.

use std::{
    marker::PhantomData,
    ops::{Deref, DerefMut, Range},
};

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::error::{Result, Shortage};

/// A large array, whose pages are touched only when they are used.
///
/// It asks for huge pages, which take less than half as long to fill, pin and free.
pub(crate) struct Pages<T>(MmapMut, PhantomData<T>);

impl<T: Pod> Pages<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<T>());
        let pages = MmapMut::map_anon(bytes).map_err(|_| Shortage::Host { bytes })?;
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        Ok(Self(pages, PhantomData))
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// A row or another small array, whose allocation is not expected to fail.
pub(crate) struct Aligned<T> {
    padded: Vec<T>,
    items: Range<usize>,
}

impl<T: Pod> Aligned<T> {
    pub fn zeroed(len: usize) -> Self {
        const LINE: usize = 64;
        let padded: Vec<T> = bytemuck::zeroed_vec(len + LINE);
        let start = padded.as_ptr().addr().wrapping_neg() % LINE / size_of::<T>();
        Self { padded, items: start..start + len }
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.padded[self.items.clone()]
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.padded[self.items.clone()]
    }
}
