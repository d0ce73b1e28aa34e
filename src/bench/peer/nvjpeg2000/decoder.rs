//! One nvJPEG2000 decoder on a CUDA stream of its own.
#![allow(unsafe_code)]

use std::{ffi::c_void, ptr};

use crate::{
    Device, Format, Frame, HostBuffer, Layout,
    bench::{
        Attempt,
        decoding::{CodedClip, Samples},
        peer::timing::{PeerCodec, PeerDecoder},
    },
    check::nvjpeg2000::{Api, Handle, Image, PIXEL_U8, PIXEL_U16},
    gpu::{Buffer, Stream},
};

/// Its raw handles keep it on the thread that made it, where the GPU's primary context is current.
pub struct NvJpeg2000Decoder<'a> {
    api: &'static Api,
    coded: &'a CodedClip,
    stream: Stream,
    /// Each handle is null until it is made.
    decoder: Handle,
    state: Handle,
    parser: Handle,
    /// One frame in [`Layout::planar`], and the arrays that describe it to the library.
    pixels: Buffer<u8>,
    planes: Vec<*mut c_void>,
    pitches: Vec<usize>,
    /// Pinned memory for each frame, unless frames stay on the GPU.
    copy: Option<HostBuffer>,
}

fn sample_bytes(format: &Format) -> usize {
    format.depth.div_ceil(8) as usize
}

impl<'a> NvJpeg2000Decoder<'a> {
    pub fn new(coded: &'a CodedClip, device: &Device, resident: bool) -> Attempt<Self> {
        let (api, gpu, format) = (Api::get()?, &device.gpus()[0], &coded.format);
        gpu.bind()?;
        let bytes = format.samples() * sample_bytes(format);
        let mut this = Self {
            api,
            coded,
            stream: Stream::new(gpu)?,
            decoder: ptr::null_mut(),
            state: ptr::null_mut(),
            parser: ptr::null_mut(),
            pixels: Buffer::new(gpu, bytes)?,
            planes: Vec::new(),
            pitches: Vec::new(),
            copy: (!resident).then(|| device.allocate(bytes)).transpose()?,
        };
        let mut address = this.pixels.view().address();
        for (width, height) in (0..format.components()).map(|index| format.component_size(index)) {
            this.planes.push(address as *mut c_void);
            this.pitches.push(width * sample_bytes(format));
            address += (width * height * sample_bytes(format)) as u64;
        }
        // SAFETY: each handle is made before it is used, and `drop` frees what has been made.
        unsafe {
            api.create_decoder(&mut this.decoder)?;
            api.create_decode_state(this.decoder, &mut this.state)?;
            api.create_parser(&mut this.parser)?;
        }
        Ok(this)
    }
}

impl PeerCodec for NvJpeg2000Decoder<'_> {
    const NEEDS_WARMING: bool = true;

    fn submit(&mut self, frame: usize) -> Attempt<()> {
        let bytes = &self.coded.codestreams[frame];
        let mut image = Image {
            planes: self.planes.as_mut_ptr(),
            pitches: self.pitches.as_mut_ptr(),
            pixel_type: if sample_bytes(&self.coded.format) == 1 { PIXEL_U8 } else { PIXEL_U16 },
            components: self.planes.len() as u32,
        };
        // SAFETY: every codestream has the format that `image` has room for. They outlive this decoder,
        // which waits for its stream when dropped.
        unsafe {
            self.api.parse(self.decoder, bytes.as_ptr(), bytes.len(), 0, 0, self.parser)?;
            Ok(self.api.decode(self.decoder, self.state, self.parser, &mut image, self.stream.handle())?)
        }
    }

    fn collect(&mut self) -> Attempt<&[u8]> {
        match &mut self.copy {
            Some(copy) => self.stream.download(&mut [(self.pixels.view(), copy)])?,
            None => self.stream.spin()?,
        }
        Ok(&[])
    }
}

impl PeerDecoder for NvJpeg2000Decoder<'_> {
    fn last_picture(&mut self) -> Attempt<Samples> {
        let (format, mut bytes) = (&self.coded.format, vec![0; self.pixels.len()]);
        self.stream.download(&mut [(self.pixels.view(), &mut bytes)])?;
        let layout = Layout::planar(format);
        Ok(Frame::from_bytes(bytes, format, &layout)?.to_samples(format, &layout)?)
    }
}

impl Drop for NvJpeg2000Decoder<'_> {
    fn drop(&mut self) {
        // A fault here was reported by an earlier call, or will be by the next decoder.
        let _ = self.stream.spin();
        // SAFETY: the stream is idle, and each thing is freed once, and only if it was made.
        unsafe {
            let _ = (!self.parser.is_null()).then(|| self.api.destroy_parser(self.parser));
            let _ = (!self.state.is_null()).then(|| self.api.destroy_decode_state(self.state));
            let _ = (!self.decoder.is_null()).then(|| self.api.destroy_decoder(self.decoder));
        }
    }
}
