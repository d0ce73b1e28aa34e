//! Takes a batch of packets to a GPU, and through the kernels of cuda/prores/.

use std::{os::unix::fs::FileExt, sync::Arc};

use bytemuck::Zeroable;

use super::{
    arguments::{MACROBLOCK, ProresArgs, ProresArithmetic, ProresPicture, ProresPlane, TRANSFORM_THREADS},
    syntax::{CodedFrame, FixedHeader, fixed_header},
};
use crate::{
    error::Result,
    gpu::{Buffer, FramePool, HostBuffer, Module, Stream, View, WARP, module},
    picture::{Format, Frame, GpuBytes, Plane, PlaneData, PlaneSize},
    source::{
        ffi::DecodeTarget,
        pictures::{interface::CodedPicture, samples::widening_shifts},
    },
};

static MODULE: Module = module!("prores");

/// Rows and packets start on lines of so many bytes.
const LINE: usize = 128;

const TEN_BITS: ProresArithmetic = ProresArithmetic {
    cosines: [0, 22725, 21407, 19265, 16384, 12873, 8867, 4520],
    row_shift: 15,
    bias: 8192 + 8,
    column_shift: 18,
};
const TWELVE_BITS: ProresArithmetic = ProresArithmetic {
    cosines: [0, 45451, 42813, 38531, 32767, 25746, 17734, 9041],
    row_shift: 16,
    bias: 8192 + 2,
    column_shift: 17,
};

/// A frame's planes, which lie end to end, with room for whole macroblocks of both fields.
fn plane_sizes(format: &Format) -> impl Iterator<Item = PlaneSize> {
    let width = (format.width as usize).next_multiple_of(MACROBLOCK);
    let rows = (format.height as usize).next_multiple_of(2 * MACROBLOCK);
    (0..format.components()).map(move |component| {
        let samples = width / format.component_subsampling(component).x as usize;
        PlaneSize { row_bytes: (2 * samples).next_multiple_of(LINE), rows }
    })
}

/// The GPU memory that a decoded frame takes.
pub(super) fn frame_bytes(format: &Format) -> usize {
    plane_sizes(format).map(|size| size.row_bytes * size.rows).sum()
}

/// One thread's stream and buffers.
pub(super) struct GpuDecoder {
    target: DecodeTarget,
    stream: Stream,
    frames: Arc<FramePool>,
    /// Pinned memory, through which one packet goes at a time, so that it stays in the cache.
    staging: HostBuffer,
    /// Each packet of the batch, followed by its slices' starts.
    packets: Buffer<u8>,
    pictures: Buffer<ProresPicture>,
    refused: Buffer<u32>,
}

impl GpuDecoder {
    pub fn new(target: &DecodeTarget) -> Result<Self> {
        Ok(Self {
            target: target.clone(),
            stream: Stream::new(&target.gpu)?,
            frames: FramePool::of(&target.gpu),
            staging: target.gpu.host_buffers.take(0)?,
            packets: Buffer::default(),
            pictures: Buffer::default(),
            refused: Buffer::default(),
        })
    }

    /// Gives each packet's frame in the delivered format, or `None` if it is for FFmpeg to decode. A packet
    /// comes with the header that it is taken to have.
    pub fn decode(&mut self, batch: &[(&CodedPicture, FixedHeader)]) -> Result<Vec<Option<Frame>>> {
        let rooms: Vec<usize> = batch.iter().map(|(coded, _)| self.room_for(coded)).collect();
        let (largest, all) = (rooms.iter().copied().max().unwrap_or(0), rooms.iter().sum::<usize>());
        // Freeing and pinning stall the GPU, so there is room for later packets that are larger.
        self.stream.reserve_amply(&mut self.packets, all, all + all / 2)?;
        if self.staging.len() < largest {
            self.staging = self.target.gpu.host_buffers.take(largest + largest / 2)?;
        }
        let (mut frames, mut pictures, mut offset) = (Vec::new(), Vec::new(), 0);
        for (&(coded, header), room) in batch.iter().zip(rooms) {
            let parsed = if room > 0 { self.read(coded, header) } else { None };
            frames.push(match parsed.and_then(|parsed| Some((parsed, self.take_frame()?))) {
                Some((parsed, frame)) => {
                    pictures.extend(self.upload(&parsed, packet_len(coded), offset, &frame, frames.len())?);
                    Some(frame)
                }
                None => None,
            });
            offset += room;
        }
        if pictures.is_empty() {
            return Ok(vec![None; batch.len()]);
        }
        // No frame may go back to its pool while a kernel writes to it, even after an error.
        let refused = self.run_kernels(&pictures, batch.len()).inspect_err(|_| _ = self.stream.wait())?;
        let kept = frames.into_iter().zip(refused).map(|(frame, is_refused)| frame.filter(|_| !is_refused));
        Ok(kept.map(|frame| frame.map(|bytes| self.divide(bytes))).collect())
    }

    /// The bytes for a packet and the starts of as many slices as it could have. They are 0 for one that is
    /// longer than even noise would be.
    fn room_for(&self, coded: &CodedPicture) -> usize {
        let (len, format) = (packet_len(coded), &self.target.own_format);
        let luma = plane_sizes(format).next().unwrap_or_default();
        let most_starts = luma.row_bytes / 2 * luma.rows / MACROBLOCK.pow(2) + 2;
        if len > 2 * frame_bytes(format) {
            return 0;
        }
        (len.next_multiple_of(4) + 4 * most_starts).next_multiple_of(LINE)
    }

    fn take_frame(&self) -> Option<GpuBytes> {
        self.frames.take(frame_bytes(&self.target.own_format)).ok()
    }

    /// Brings a packet to the staging buffer. If reading fails, FFmpeg's decoder tries again and reports it.
    fn read(&mut self, coded: &CodedPicture, header: FixedHeader) -> Option<CodedFrame> {
        let packet = &mut self.staging[..packet_len(coded)];
        match &coded.deferred {
            Some(deferred) => deferred.file.read_exact_at(packet, deferred.offset).ok()?,
            None => packet.copy_from_slice(coded.packet.data()?),
        }
        CodedFrame::parse(packet, &self.target.own_format).filter(|_| fixed_header(packet) == Some(header))
    }

    /// Copies the staged packet of `len` bytes to `offset`, and describes its pictures for the kernels.
    fn upload(
        &mut self,
        coded: &CodedFrame,
        len: usize,
        offset: usize,
        frame: &GpuBytes,
        place: usize,
    ) -> Result<Vec<ProresPicture>> {
        let DecodeTarget { ref gpu, own_format, format, is_full_range, .. } = self.target;
        let (packet, samples) = (self.packets.slice(offset..), View::of_plane(frame, gpu)?.cast::<u16>());
        let (mut end, mut pictures, fields) = (len.next_multiple_of(4), Vec::new(), coded.pictures.len());
        for (field, slices) in coded.pictures.iter().enumerate() {
            let (mut planes, mut rest) = ([ProresPlane::zeroed(); 4], samples);
            for (component, size) in plane_sizes(&format).enumerate() {
                let (stride, (up, down)) =
                    (size.row_bytes / 2, widening_shifts(own_format, format, component, is_full_range));
                planes[component] = ProresPlane {
                    first: rest.slice(field * stride..).pointer(),
                    stride: (fields * stride) as u32,
                    up: up as u16,
                    down: down as u16,
                };
                rest = rest.slice(stride * size.rows..);
            }
            pictures.push(ProresPicture {
                packet: packet.pointer(),
                slice_starts: packet.slice(end..).cast().pointer(),
                planes,
                matrices: coded.matrices,
                slices: slices.starts.len() as u32 - 1,
                log_slice_width: slices.log_width,
                macroblocks_down: slices.rows as u32,
                is_field: (fields > 1).into(),
                alpha_bits: coded.alpha_bits,
                frame: place as u32,
            });
            let starts = bytemuck::cast_slice(&slices.starts);
            self.staging[end..][..starts.len()].copy_from_slice(starts);
            end += starts.len();
        }
        self.stream.upload(&[(packet, &self.staging[..end])])?;
        Ok(pictures)
    }

    /// Decodes the pictures, and tells for each of the batch's frames whether the kernels refused it.
    fn run_kernels(&mut self, pictures: &[ProresPicture], frames: usize) -> Result<Vec<bool>> {
        let (stream, format) = (&mut self.stream, &self.target.own_format);
        stream.reserve_table(&mut self.pictures, pictures.len())?;
        stream.reserve_table(&mut self.refused, frames)?;
        stream.write(self.pictures.view(), pictures)?;
        stream.write(self.refused.view(), &vec![0; frames])?;
        let across = (format.width as usize).div_ceil(MACROBLOCK);
        let arguments = ProresArgs {
            pictures: self.pictures.pointer(),
            refused: self.refused.pointer(),
            arithmetic: if format.depth == 10 { TEN_BITS } else { TWELVE_BITS },
            macroblocks_across: across as u32,
            log_chroma_blocks: 2 - format.subsampling.x.ilog2(),
            depth: format.depth,
        };
        let most = |count: fn(&ProresPicture) -> u32| pictures.iter().map(count).max().unwrap_or(0) as usize;
        let grid = [most(|picture| picture.slices).div_ceil(WARP), format.components(), pictures.len()];
        stream.launch(&MODULE, "prores_entropy", grid, WARP, &arguments)?;
        let rows = most(|picture| picture.macroblocks_down);
        let grid = [(4 * across).div_ceil(TRANSFORM_THREADS), rows, 3 * pictures.len()];
        stream.launch(&MODULE, "prores_transform", grid, TRANSFORM_THREADS, &arguments)?;
        // With memory that is not pinned, the driver would spin until the kernels have ended.
        let mut refused = self.target.gpu.host_buffers.take(4 * frames)?;
        stream.download(&mut [(self.refused.view().cast(), &mut refused)])?;
        Ok(refused.chunks(4).map(|flag| flag != [0; 4]).collect())
    }

    fn divide(&self, bytes: GpuBytes) -> Frame {
        let (data, mut end) = (PlaneData::Gpu(bytes), 0);
        let plane = |PlaneSize { row_bytes, rows }| {
            end += row_bytes * rows;
            Plane { data: data.slice(end - row_bytes * rows..end), stride: row_bytes }
        };
        Frame { planes: plane_sizes(&self.target.format).map(plane).collect() }
    }
}

fn packet_len(coded: &CodedPicture) -> usize {
    coded.deferred.as_ref().map_or(coded.packet.size(), |deferred| deferred.len)
}
