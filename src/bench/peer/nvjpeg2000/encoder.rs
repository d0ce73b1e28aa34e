//! One nvJPEG2000 encoder on a CUDA stream of its own.
#![allow(unsafe_code)]

use std::{ffi::c_void, mem, ptr};

use crate::{
    Coder, ColourModel, Device, HostBuffer,
    bench::{
        Attempt,
        peer::timing::PeerCodec,
        peer::{Workload, has_colour_transform},
    },
    check::nvjpeg2000::{
        Api, ComponentInfo, EncodeConfig, Handle, Image, {self as api},
    },
    gpu::{Buffer, Stream},
    picture::PlaneData,
};

/// `NVJPEG2K_RSIZ_HT` and `NVJPEG2K_MODE_HT`.
const HT: (u16, u32) = (0x4000, 0x40);

/// Its raw handles keep it on the thread that made it, where the GPU's primary context is current.
pub struct NvJpeg2000<'a> {
    api: &'static Api,
    workload: &'a Workload<'a>,
    gpu: &'a Device,
    stream: Stream,
    /// Each handle is null until it is made.
    encoder: Handle,
    state: Handle,
    params: Handle,
    /// Room on the GPU for one frame; empty when the frames are there already.
    pixels: Buffer<u8>,
    /// The arrays that the library is given pointers to.
    components: Vec<ComponentInfo>,
    planes: Vec<*mut c_void>,
    pitches: Vec<usize>,
    /// Pinned, and grown as needed.
    output: Option<HostBuffer>,
}

impl<'a> NvJpeg2000<'a> {
    /// Lossless unless given a Q-factor.
    pub fn new(workload: &'a Workload<'a>, block: u32, quality: Option<f64>) -> Attempt<Self> {
        let (api, gpu) = (Api::get()?, workload.gpu.ok_or("it needs a GPU")?);
        let first_gpu = &gpu.gpus()[0];
        first_gpu.bind()?;
        let format = workload.clip.input.format;
        let component = |index| {
            let (width, height) = format.component_size(index);
            ComponentInfo {
                width: width as u32,
                height: height as u32,
                precision: format.depth as u8,
                signed: 0,
            }
        };
        let mut encoder = Self {
            api,
            workload,
            gpu,
            stream: Stream::new(first_gpu)?,
            encoder: ptr::null_mut(),
            state: ptr::null_mut(),
            params: ptr::null_mut(),
            pixels: match workload.resident {
                Some(_) => Buffer::default(),
                None => Buffer::new(first_gpu, workload.clip.frame_bytes())?,
            },
            components: (0..format.components()).map(component).collect(),
            planes: vec![ptr::null_mut(); format.components()],
            pitches: vec![0; format.components()],
            output: None,
        };
        // SAFETY: all zeros are a value of `EncodeConfig`, which points to as many components as it
        // counts. Each handle is made before it is used, and `drop` frees what has been made.
        unsafe {
            let mut config = EncodeConfig {
                colour_space: match format.model {
                    ColourModel::Grey => api::COLOUR_SPACE_GREY,
                    ColourModel::YCbCr => api::COLOUR_SPACE_SYCC,
                    ColourModel::Rgb | ColourModel::Xyz => api::COLOUR_SPACE_SRGB,
                },
                width: format.width,
                height: format.height,
                components: encoder.components.len() as u32,
                component_info: encoder.components.as_mut_ptr(),
                layers: 1,
                mct: has_colour_transform(format.model).into(),
                resolutions: workload.levels() + 1,
                block_width: block,
                block_height: block,
                irreversible: quality.is_some().into(),
                ..mem::zeroed()
            };
            if workload.coder == Coder::Ht {
                (config.rsiz, config.encode_modes) = HT;
            }
            api.create_encoder(&mut encoder.encoder)?;
            api.create_state(encoder.encoder, &mut encoder.state)?;
            api.create_params(&mut encoder.params)?;
            api.set_config(encoder.params, &mut config)?;
            if let Some(quality) = quality {
                api.set_quality(encoder.params, api::QUALITY_Q_FACTOR, quality)?;
            }
        }
        Ok(encoder)
    }
}

impl PeerCodec for NvJpeg2000<'_> {
    const NEEDS_WARMING: bool = true;

    fn submit(&mut self, frame: usize) -> Attempt<()> {
        let (clip, stream) = (self.workload.clip, self.stream.handle());
        let mut next_upload = self.pixels.view().address();
        for (index, plane) in self.workload.resident.unwrap_or(&clip.frames)[frame].planes.iter().enumerate()
        {
            let address = match &plane.data {
                PlaneData::Gpu(bytes) => bytes.address(),
                PlaneData::Host(bytes) => {
                    next_upload += bytes.len() as u64;
                    next_upload - bytes.len() as u64
                }
            };
            (self.planes[index], self.pitches[index]) = (address as *mut c_void, plane.stride);
        }
        let image = Image {
            planes: self.planes.as_mut_ptr(),
            pitches: self.pitches.as_mut_ptr(),
            pixel_type: if clip.sample_bytes() == 1 { api::PIXEL_U8 } else { api::PIXEL_U16 },
            components: self.planes.len() as u32,
        };
        // SAFETY: `pixels` has room for the frame. The workload's frames outlive this encoder, which waits
        // for its stream when dropped. `image` describes planes of the configured sizes on the GPU.
        unsafe {
            if self.workload.resident.is_none() {
                self.stream.upload_without_waiting(self.pixels.view(), &clip.bytes[frame])?;
            }
            Ok(self.api.encode(self.encoder, self.state, self.params, &image, stream)?)
        }
    }

    fn collect(&mut self) -> Attempt<&[u8]> {
        let (mut len, stream) = (0, self.stream.handle());
        // SAFETY: with no buffer, the call waits for the frame and writes only its length.
        unsafe { self.api.retrieve(self.encoder, self.state, ptr::null_mut(), &mut len, stream) }?;
        // Pinning stalls the card, so leave room for the clip's larger frames.
        let output = match self.output.take().filter(|output| output.len() >= len) {
            Some(output) => output,
            None => self.gpu.allocate((len + len / 2).next_power_of_two())?,
        };
        let output = self.output.insert(output);
        // SAFETY: `output` has room for `len` bytes, and is read only when the stream has finished.
        unsafe {
            self.api.retrieve(self.encoder, self.state, output.as_mut_ptr(), &mut len, stream)?;
        }
        self.stream.spin()?;
        Ok(output.get(..len).ok_or("the codestream grew while it was fetched")?)
    }
}

impl Drop for NvJpeg2000<'_> {
    fn drop(&mut self) {
        // A fault here was reported by an earlier call, or will be by the next encoder.
        let _ = self.stream.spin();
        // SAFETY: the stream is idle, and each thing is freed once, and only if it was made.
        unsafe {
            let _ = (!self.params.is_null()).then(|| self.api.destroy_params(self.params));
            let _ = (!self.state.is_null()).then(|| self.api.destroy_state(self.state));
            let _ = (!self.encoder.is_null()).then(|| self.api.destroy_encoder(self.encoder));
        }
    }
}
