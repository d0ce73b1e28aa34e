//! Whole codestreams decoded by OpenJPEG, one on each thread.

use std::num::NonZero;

use bytes::Bytes;

use super::{
    error::{Error, Result},
    openjpeg,
    options::DecoderOptions,
    picture::{DecodedBy, Picture},
    request::Request,
    worker::{Limits, Outlet, Worker},
};
use crate::{device::Device, encode::backend::StageTimer, picture::PlaneData};

/// The most memory for frames under way. It gives 64 threads a UHD frame each.
const READY_BYTES: usize = 3 << 30;

struct CpuWorker {
    options: DecoderOptions,
    device: Device,
}

pub(super) fn create_workers(options: &DecoderOptions, device: &Device) -> (Limits, Vec<Box<dyn Worker>>) {
    let limits = Limits {
        batch_frames: 1,
        batch_bytes: usize::MAX,
        // With two frames for each thread, one slow frame does not leave the others idle.
        window_frames: 2 * device.threads(),
        window_bytes: usize::MAX,
        ready_bytes: READY_BYTES,
    };
    let worker = |_| Box::new(CpuWorker { options: options.clone(), device: device.clone() }) as _;
    (limits, (0..device.threads()).map(worker).collect())
}

impl Worker for CpuWorker {
    fn decode(&mut self, batch: &[Request], outlet: &mut dyn Outlet, timer: &mut StageTimer) {
        for request in batch {
            if outlet.wait_for_room(request) {
                outlet.send(decode(request, &self.options, &self.device));
            }
        }
        timer.lap("OpenJPEG");
    }
}

/// Decodes on the calling thread.
pub(super) fn decode(request: &Request, options: &DecoderOptions, device: &Device) -> Result<Picture> {
    let decoded = openjpeg::decode_part(&request.bytes, options.reduce, options.layers.map(NonZero::get));
    let decoded = decoded.map_err(|error| match error {
        openjpeg::Error::Refused { message } => Error::Refused { message },
        other => Error::Refused { message: Some(other.to_string()) },
    })?;
    let format = request.format;
    let sizes = decoded.components.iter().map(|component| (component.width, component.height));
    if !sizes.eq((0..format.components()).map(|component| format.component_size(component))) {
        return Err(Error::Refused { message: Some("its components do not have the sizes in SIZ".into()) });
    }
    let mut bytes = device.allocate(request.frame_bytes())?;
    let (mut rest, shift) = (&mut bytes[..], request.widening());
    for samples in &decoded.samples {
        let plane;
        (plane, rest) = rest.split_at_mut(samples.len() * request.sample_bytes());
        match request.sample_bytes() {
            1 => plane.iter_mut().zip(samples).for_each(|(to, &sample)| *to = (sample as u8) << shift),
            _ => plane
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(samples)
                .for_each(|(to, sample)| *to = sample.to_le_bytes()),
        }
    }
    let mut picture = Picture::new(format, &PlaneData::Host(Bytes::from_owner(bytes)), DecodedBy::OpenJpeg);
    if options.on_gpu && !device.gpus().is_empty() {
        picture.frame = device.upload(&picture.frame)?;
    }
    Ok(Picture { warnings: decoded.warnings, ..picture })
}
