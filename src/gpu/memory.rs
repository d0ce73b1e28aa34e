//! Typed buffers in a GPU's memory, views of them, and the pointers that kernels are given.
#![allow(unsafe_code)]

use std::{
    marker::PhantomData,
    ops::{Bound, RangeBounds},
    sync::Arc,
};

use bytemuck::{Pod, Zeroable};

use super::{
    card::{Allocation, Gpu},
    driver::Address,
};
use crate::{
    error::{PlaneError, Result, ensure},
    picture::GpuBytes,
};

/// An array in a GPU's memory; an empty one by default.
pub(crate) struct Buffer<T> {
    allocation: Option<Allocation>,
    items: PhantomData<T>,
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self { allocation: None, items: PhantomData }
    }
}

impl<T> Buffer<T> {
    /// Room for `len` items, which is not 0.
    pub fn new(gpu: &Gpu, len: usize) -> Result<Self> {
        Ok(Self { allocation: Some(gpu.allocate(len.saturating_mul(size_of::<T>()))?), items: PhantomData })
    }

    pub fn len(&self) -> usize {
        self.view().len
    }

    pub fn view(&self) -> View<'_, T> {
        let (address, bytes) = self.allocation.as_ref().map_or((0, 0), |all| (all.address, all.len));
        View { address, len: bytes / size_of::<T>(), items: PhantomData }
    }

    pub fn slice(&self, range: impl RangeBounds<usize>) -> View<'_, T> {
        self.view().slice(range)
    }

    pub fn pointer<const WRITES: bool>(&self) -> Pointer<T, WRITES> {
        self.view().pointer()
    }
}

impl Buffer<u8> {
    /// The whole buffer, as the memory of a plane.
    pub fn into_plane_bytes(self) -> GpuBytes {
        let View { address, len, .. } = self.view();
        let ordinal = self.allocation.as_ref().map(|allocation| allocation.gpu.ordinal());
        // SAFETY: the buffer is these bytes.
        unsafe { GpuBytes::new(address, len, ordinal, Arc::new(self)) }
    }
}

/// Items in a GPU's memory that stay allocated while it lives. As with a slice, a range that is out of
/// bounds panics.
pub(crate) struct View<'a, T> {
    address: Address,
    len: usize,
    items: PhantomData<&'a T>,
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl<'a> View<'a, u8> {
    /// A plane's bytes, unless `gpu` cannot read them.
    pub fn of_plane(bytes: &'a GpuBytes, gpu: &Gpu) -> Result<Self> {
        ensure(bytes.may_be_on(gpu.ordinal()), PlaneError::OnOtherGpu)?;
        // SAFETY: `bytes` keeps them alive.
        Ok(unsafe { Self::from_raw(bytes.address(), bytes.size()) })
    }

    /// # Safety
    ///
    /// `address` must point to `len` bytes that stay allocated while the view lives.
    pub unsafe fn from_raw(address: u64, len: usize) -> Self {
        Self { address, len, items: PhantomData }
    }
}

impl<'a, T> View<'a, T> {
    pub fn len(self) -> usize {
        self.len
    }

    /// The CUDA device pointer.
    pub fn address(self) -> u64 {
        self.address
    }

    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last + 1,
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        assert!(start <= end && end <= self.len, "{start}..{end} is not within {} items", self.len);
        Self { address: self.address + (start * size_of::<T>()) as u64, len: end - start, ..self }
    }

    /// Part `index` of those with `len` items each.
    pub fn part(self, index: usize, len: usize) -> Self {
        self.slice(index * len..).slice(..len)
    }

    /// As many whole items of another type as fit. It panics if they would be misaligned.
    pub fn cast<U>(self) -> View<'a, U> {
        assert!(self.address.is_multiple_of(align_of::<U>() as u64), "a view is misaligned for its type");
        View { address: self.address, len: self.len * size_of::<T>() / size_of::<U>(), items: PhantomData }
    }

    pub fn pointer<const WRITES: bool>(self) -> Pointer<T, WRITES> {
        Pointer(self.address, PhantomData)
    }
}

/// The start of a [`View`], in a kernel's arguments or in a record. Only kernels can follow it.
#[repr(transparent)]
pub(crate) struct Pointer<T, const WRITES: bool>(Address, PhantomData<T>);

/// A pointer through which a kernel only reads.
pub(crate) type ConstPointer<T> = Pointer<T, false>;
pub(crate) type MutPointer<T> = Pointer<T, true>;

impl<T, const WRITES: bool> Clone for Pointer<T, WRITES> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const WRITES: bool> Copy for Pointer<T, WRITES> {}

// SAFETY: it is an integer, whatever it points to.
unsafe impl<T, const WRITES: bool> Zeroable for Pointer<T, WRITES> {}
// SAFETY: as above.
unsafe impl<T: 'static, const WRITES: bool> Pod for Pointer<T, WRITES> {}
