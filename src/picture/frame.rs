//! One picture's samples.

use std::{any::Any, fmt, ops::Range, sync::Arc};

use byteorder::{ByteOrder, LittleEndian};
use bytes::Bytes;

use super::{
    format::Format,
    layout::{Layout, Packing, PlaneSize, Word},
};
use crate::error::{PlaneError, Result, ensure};

/// The memory behind a [`Plane`].
#[derive(Clone)]
pub enum PlaneData {
    /// Host memory. [`Bytes::from_owner`] wraps any buffer without a copy, and one from
    /// [`Device::allocate`](crate::Device::allocate) goes to a GPU at the full speed of the bus.
    Host(Bytes),
    /// Memory of the encoder's GPU, from [`Plane::on_gpu`] or [`Device::upload`](crate::Device::upload).
    Gpu(GpuBytes),
}

impl PlaneData {
    /// A part of the same memory. It panics if `range` is not within it.
    pub fn slice(&self, range: Range<usize>) -> Self {
        match self {
            Self::Host(bytes) => Self::Host(bytes.slice(range)),
            Self::Gpu(bytes) => {
                assert!(range.start <= range.end && range.end <= bytes.len, "{range:?} is out of bounds");
                let address = bytes.address + range.start as u64;
                Self::Gpu(GpuBytes { address, len: range.len(), ..bytes.clone() })
            }
        }
    }
}

/// Bytes in GPU memory, which stay alive as long as any clone of this does.
///
/// Kernels trust the address and the length, so safe code can read them and cannot set them:
///
/// ```compile_fail,E0616
/// fn forge(bytes: &mut mj2enc::picture::GpuBytes) {
///     bytes.address = 0;
/// }
/// ```
#[derive(Clone)]
pub struct GpuBytes {
    address: u64,
    len: usize,
    /// The CUDA device that holds them. It is `None` where the caller has vouched for the right one.
    ordinal: Option<usize>,
    _owner: Arc<dyn Any + Send + Sync>,
}

impl GpuBytes {
    /// # Safety
    ///
    /// `address` must point to `len` bytes on that device, which live until `owner` is dropped.
    #[allow(unsafe_code)]
    pub(crate) unsafe fn new(
        address: u64,
        len: usize,
        ordinal: Option<usize>,
        owner: Arc<dyn Any + Send + Sync>,
    ) -> Self {
        Self { address, len, ordinal, _owner: owner }
    }

    /// Whether, as far as is known, the CUDA device with this number holds them.
    pub(crate) fn may_be_on(&self, ordinal: usize) -> bool {
        self.ordinal.is_none_or(|own| own == ordinal)
    }

    /// The CUDA device pointer.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The number of bytes at that address.
    pub fn size(&self) -> usize {
        self.len
    }
}

/// Rows of bytes, top to bottom.
#[derive(Clone)]
pub struct Plane {
    /// The bytes, from the start of the top row.
    pub data: PlaneData,
    /// Bytes from the start of one row to the start of the next.
    pub stride: usize,
}

impl Plane {
    /// A plane in host memory.
    pub fn new(data: impl Into<Bytes>, stride: usize) -> Self {
        Self { data: PlaneData::Host(data.into()), stride }
    }

    /// A plane that is already in GPU memory. The encoder drops `owner` when it has read the plane.
    ///
    /// # Safety
    ///
    /// `address` must point to `len` bytes in the primary CUDA context of the encoder's GPU. All
    /// writes to them must have finished, and they must stay unchanged until `owner` is dropped.
    #[allow(unsafe_code)]
    pub unsafe fn on_gpu(address: u64, len: usize, stride: usize, owner: Arc<dyn Any + Send + Sync>) -> Self {
        // SAFETY: the caller promises the same.
        Self { data: PlaneData::Gpu(unsafe { GpuBytes::new(address, len, None, owner) }), stride }
    }

    /// The plane's bytes, if they are in host memory.
    pub fn host_bytes(&self) -> Result<&[u8]> {
        match &self.data {
            PlaneData::Host(bytes) => Ok(bytes),
            PlaneData::Gpu(_) => Err(PlaneError::OnGpu.into()),
        }
    }

    fn len(&self) -> usize {
        match &self.data {
            PlaneData::Host(bytes) => bytes.len(),
            PlaneData::Gpu(bytes) => bytes.len,
        }
    }
}

impl fmt::Debug for Plane {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Plane").field("len", &self.len()).field("stride", &self.stride).finish()
    }
}

/// One picture, as the planes that a [`Layout`] describes. Cloning it copies no samples.
#[derive(Clone, Debug)]
pub struct Frame {
    /// The planes, in the order of [`Packing::plane`].
    pub planes: Vec<Plane>,
}

impl Frame {
    /// A frame whose planes follow each other in `data`, with no padding after any row.
    pub fn from_bytes(data: impl Into<Bytes>, format: &Format, layout: &Layout) -> Result<Self> {
        let mut data = data.into();
        let sizes = layout.unpadded(format)?;
        let stride = |plane: usize| sizes[plane].row_bytes;
        let need: usize = (0..sizes.len()).map(|plane| stride(plane) * sizes[plane].rows).sum();
        ensure(data.len() == need, PlaneError::FrameBytes { have: data.len(), need })?;
        let plane = |plane| Plane::new(data.split_to(stride(plane) * sizes[plane].rows), stride(plane));
        Ok(Self { planes: (0..sizes.len()).map(plane).collect() })
    }

    /// A frame in [`Layout::planar`], from each component's samples in raster order.
    ///
    /// A sample with a bit set above the format's depth is refused. So a signed sample is given as its
    /// two's complement in `depth` bits: at 12 bits, -1 is 0x0FFF.
    pub fn from_samples(components: &[impl AsRef<[u16]>], format: &Format) -> Result<Self> {
        format.check()?;
        let (have, need, depth) = (components.len(), format.components(), format.depth);
        ensure(have == need, PlaneError::Components { have, need })?;
        for (component, samples) in components.iter().map(AsRef::as_ref).enumerate() {
            let (width, height) = format.component_size(component);
            let (have, need) = (samples.len(), width * height);
            ensure(have == need, PlaneError::Samples { component, have, need })?;
            let sample = samples.iter().copied().max().unwrap_or(0);
            ensure(u32::from(sample) >> depth == 0, PlaneError::PastDepth { component, sample, depth })?;
        }
        let samples = components.iter().flat_map(|component| component.as_ref());
        let bytes: Vec<u8> = match format.depth {
            ..=8 => samples.map(|&sample| sample as u8).collect(),
            _ => samples.flat_map(|sample| sample.to_le_bytes()).collect(),
        };
        Self::from_bytes(bytes, format, &Layout::planar(format))
    }

    /// Each component's samples in raster order, as [`Frame::from_samples`] takes them.
    pub fn to_samples(&self, format: &Format, layout: &Layout) -> Result<Vec<Vec<u16>>> {
        self.check(&layout.plane_sizes(format)?)?;
        let component = |(index, packing): (usize, &Packing)| {
            let (width, height) = format.component_size(index);
            let plane = &self.planes[packing.plane];
            let bytes = plane.host_bytes()?;
            let mut samples = vec![0; width * height];
            for (y, row) in samples.chunks_exact_mut(width).enumerate() {
                packing.read_row(&bytes[y * plane.stride..], format.depth, row);
            }
            Ok(samples)
        };
        layout.components.iter().enumerate().map(component).collect()
    }

    /// Refuses a frame with fewer bytes than the encoder would read.
    pub(crate) fn check(&self, sizes: &[PlaneSize]) -> Result<()> {
        let (have, need) = (self.planes.len(), sizes.len());
        ensure(have == need, PlaneError::Planes { have, need })?;
        for (index, (plane, size @ &PlaneSize { row_bytes, rows })) in
            self.planes.iter().zip(sizes).enumerate()
        {
            let (stride, have) = (plane.stride, plane.len());
            let is_in_range = (row_bytes..=i32::MAX as usize).contains(&stride);
            ensure(is_in_range, PlaneError::Stride { plane: index, stride, row_bytes })?;
            let need = size.span(stride);
            ensure(have >= need, PlaneError::PlaneBytes { plane: index, have, rows, need })?;
        }
        Ok(())
    }
}

impl Packing {
    /// Fills `samples` from the row that starts at `row[0]`. Signed ones stay in two's complement.
    #[inline(always)]
    pub(crate) fn read_row(&self, row: &[u8], depth: u32, samples: &mut [u16]) {
        match self.word {
            Word::U8 => self.read_words(row, depth, samples, |[byte]| byte.into()),
            Word::U16Le => self.read_words(row, depth, samples, |word| u16::from_le_bytes(word).into()),
            Word::U16Be => self.read_words(row, depth, samples, |word| u16::from_be_bytes(word).into()),
            Word::U32Le => self.read_words(row, depth, samples, u32::from_le_bytes),
            Word::U32Be => self.read_words(row, depth, samples, u32::from_be_bytes),
            Word::Triple => self.read_fields(row, samples),
        }
    }

    fn read_fields(&self, row: &[u8], samples: &mut [u16]) {
        for (x, to) in samples.iter_mut().enumerate() {
            let (at, shift) = self.place(x);
            *to = (LittleEndian::read_u32(&row[at..]) >> shift & 0x3FF) as u16;
        }
    }

    /// Adds `samples` to a row in which their bits are zero.
    #[cfg(feature = "ffmpeg")]
    pub(crate) fn write_row(&self, samples: &[u16], row: &mut [u8]) {
        let len = self.word.bytes();
        for (x, &sample) in samples.iter().enumerate() {
            let (at, shift) = self.place(x);
            let mut word = (u32::from(sample) << shift).to_le_bytes();
            if self.word.is_big_endian() {
                word[..len].reverse();
            }
            row[at..at + len].iter_mut().zip(word).for_each(|(to, byte)| *to |= byte);
        }
    }

    #[inline(always)]
    fn read_words<const N: usize>(
        &self,
        row: &[u8],
        depth: u32,
        samples: &mut [u16],
        value: impl Fn([u8; N]) -> u32,
    ) {
        let row = &row[self.offset..];
        let sample = |word: [u8; N]| ((value(word) >> self.shift) & ((1 << depth) - 1)) as u16;
        if self.step == N {
            // A loop of its own, because this one vectorises.
            for (to, &word) in samples.iter_mut().zip(row.as_chunks().0) {
                *to = sample(word);
            }
        } else {
            for (to, word) in samples.iter_mut().zip(row.windows(N).step_by(self.step)) {
                *to = sample(std::array::from_fn(|byte| word[byte]));
            }
        }
    }
}
