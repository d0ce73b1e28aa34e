//! OpenJPEG's encoder and decoder.
#![allow(unsafe_code)]

use std::{cell::RefCell, ffi::c_void, mem, slice};

use bytes::Bytes;
use openjpeg_sys as opj;

use super::{PeerGoal, Workload, has_colour_transform};
use crate::{
    bench::{
        Attempt, Clip, Run,
        decoding::{CodedClip, Samples},
        peer::timing::{PeerCodec, PeerDecoder, Timing},
    },
    decode::openjpeg::{Handles, Log, decode, log, user_data},
    text::counted,
};

pub(super) fn time(workload: &Workload, goal: &PeerGoal, timing: Timing) -> (String, Attempt<Run>) {
    let run = timing.run(|| Ok(OpenJpeg { workload, goal, codestream: RefCell::default() }));
    (format!("64x64 blocks, {}", counted(timing.threads, "thread")), run)
}

struct OpenJpeg<'a> {
    workload: &'a Workload<'a>,
    goal: &'a PeerGoal,
    codestream: Output,
}

type Output = RefCell<Vec<u8>>;

impl PeerCodec for OpenJpeg<'_> {
    /// It allocates everything anew for each frame.
    const NEEDS_WARMING: bool = false;

    fn submit(&mut self, frame: usize) -> Attempt<()> {
        let bytes = match self.goal {
            PeerGoal::Lossless => None,
            PeerGoal::Bytes { each, .. } => Some(each[frame]),
            PeerGoal::QFactor { bytes, .. } => Some(*bytes),
        };
        self.codestream.get_mut().clear();
        encode_into(self.workload.clip, frame, self.workload.levels(), bytes, &self.codestream)
    }

    fn collect(&mut self) -> Attempt<&[u8]> {
        Ok(self.codestream.get_mut())
    }
}

pub(super) struct OpenJpegDecoder<'a> {
    pub coded: &'a CodedClip,
    pub samples: Samples,
}

impl PeerCodec for OpenJpegDecoder<'_> {
    const NEEDS_WARMING: bool = false;

    fn submit(&mut self, frame: usize) -> Attempt<()> {
        self.samples = decode(&self.coded.codestreams[frame])?.samples;
        Ok(())
    }

    fn collect(&mut self) -> Attempt<&[u8]> {
        Ok(&[])
    }
}

impl PeerDecoder for OpenJpegDecoder<'_> {
    fn last_picture(&mut self) -> Attempt<Samples> {
        Ok(mem::take(&mut self.samples))
    }
}

/// Codes one frame to about `bytes`, or losslessly.
pub(in crate::bench) fn encode(clip: &Clip, frame: usize, levels: u32, bytes: Option<u64>) -> Attempt<Bytes> {
    let output = Output::default();
    encode_into(clip, frame, levels, bytes, &output)?;
    Ok(output.into_inner().into())
}

fn encode_into(clip: &Clip, frame: usize, levels: u32, bytes: Option<u64>, output: &Output) -> Attempt<()> {
    let format = clip.input.format;
    let planes = clip.frames[frame].planes.iter().map(|plane| plane.host_bytes());
    let planes = planes.collect::<Result<Vec<_>, _>>()?;
    let component = |index| {
        let ((width, height), step) = (format.component_size(index), format.component_subsampling(index));
        let (w, h, prec) = (width as u32, height as u32, format.depth);
        opj::opj_image_cmptparm_t { dx: step.x, dy: step.y, w, h, x0: 0, y0: 0, prec, bpp: prec, sgnd: 0 }
    };
    let mut components: Vec<_> = (0..format.components()).map(component).collect();
    let errors = Log::default();
    // SAFETY: `output` and `errors` outlive `handles`, and the callbacks take them back as the types
    // given here, on this thread. No handle is used before it is known not to be null. A new image
    // has `w * h` samples behind each of its `numcomps` components.
    let coded = unsafe {
        let space = opj::COLOR_SPACE::OPJ_CLRSPC_UNSPECIFIED;
        let handles = Handles {
            codec: opj::opj_create_compress(opj::CODEC_FORMAT::OPJ_CODEC_J2K),
            stream: opj::opj_stream_default_create(0),
            image: opj::opj_image_create(components.len() as u32, components.as_mut_ptr(), space),
        };
        let Handles { codec, stream, image } = handles;
        if codec.is_null() || stream.is_null() || image.is_null() {
            return Err("OpenJPEG is out of memory".into());
        }
        ((*image).x1, (*image).y1) = (format.width, format.height);
        for (to, from) in slice::from_raw_parts((*image).comps, components.len()).iter().zip(planes) {
            widen(from, slice::from_raw_parts_mut(to.data, to.w as usize * to.h as usize));
        }
        opj::opj_set_error_handler(codec, Some(log), user_data(&errors));
        opj::opj_stream_set_user_data(stream, user_data(output), None);
        opj::opj_stream_set_write_function(stream, Some(write));
        opj::opj_setup_encoder(codec, &mut parameters(clip, levels, bytes), image) != 0
            && opj::opj_start_compress(codec, image, stream) != 0
            && opj::opj_encode(codec, stream) != 0
            && opj::opj_end_compress(codec, stream) != 0
    };
    if coded { Ok(()) } else { Err(format!("OpenJPEG failed: {}", errors.lock().join("; ")).into()) }
}

fn parameters(clip: &Clip, levels: u32, bytes: Option<u64>) -> opj::opj_cparameters_t {
    let format = clip.input.format;
    // SAFETY: all zeros are a value of this C struct, and the call only fills it in.
    let mut parameters = unsafe {
        let mut parameters: opj::opj_cparameters_t = mem::zeroed();
        opj::opj_set_default_encoder_parameters(&mut parameters);
        parameters
    };
    parameters.tcp_numlayers = 1;
    parameters.cp_disto_alloc = 1;
    parameters.numresolution = levels as i32 + 1;
    parameters.tcp_mct = has_colour_transform(format.model) as _;
    if let Some(bytes) = bytes {
        // Its ratio counts every component at full size.
        let samples = f64::from(format.width) * f64::from(format.height) * format.components() as f64;
        parameters.tcp_rates[0] = (samples * f64::from(format.depth) / 8.0 / bytes as f64) as f32;
        parameters.irreversible = 1;
    }
    parameters
}

pub(super) fn widen(plane: &[u8], samples: &mut [i32]) {
    if plane.len() == samples.len() {
        samples.iter_mut().zip(plane).for_each(|(to, &byte)| *to = byte.into());
    } else {
        let words = plane.as_chunks().0;
        samples.iter_mut().zip(words).for_each(|(to, &word)| *to = u16::from_le_bytes(word).into());
    }
}

unsafe extern "C" fn write(bytes: *mut c_void, count: usize, output: *mut c_void) -> usize {
    // SAFETY: OpenJPEG passes `count` bytes, and the `Output` that it was given.
    let (bytes, output) = unsafe { (slice::from_raw_parts(bytes.cast(), count), &*output.cast::<Output>()) };
    output.borrow_mut().extend_from_slice(bytes);
    count
}
