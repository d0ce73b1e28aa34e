//! Codestreams in, pictures out. Every back end gives exactly the samples of the linked OpenJPEG.
//!
//! ```
//! use mj2enc::decode::{Decoder, DecoderOptions};
//! use mj2enc::{ColourModel, Config, Device, DeviceOptions, Encoder, Format, Frame};
//!
//! let device = Device::open(&DeviceOptions::default())?;
//! let format = Format::new(64, 48, ColourModel::Grey, 12);
//! let samples: Vec<u16> = (0..64 * 48).collect();
//! let frame = Frame::from_samples(&[&samples], &format)?;
//! let packets = Encoder::new(&Config::new(format), &device)?.encode_all([frame])?;
//!
//! let mut decoder = Decoder::new(&DecoderOptions::default(), &device)?;
//! decoder.send_codestream(packets[0].data.clone())?;
//! decoder.flush();
//!
//! let picture = decoder.receive_picture()?.expect("one picture for each codestream");
//! assert_eq!(picture.frame.to_samples(&picture.format, &picture.layout)?, [samples]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A GPU takes many frames at once, so keep sending and do not wait for each picture.

mod cpu;
mod download;
mod error;
mod gpu;
#[doc(hidden)]
pub mod openjpeg;
mod options;
mod picture;
mod queues;
mod request;
mod worker;

use std::collections::VecDeque;

use bytes::Bytes;

pub use self::{
    error::{Error, Result, Unsupported},
    options::DecoderOptions,
    picture::{DecodedBy, Picture},
    queues::{CodestreamSender, PictureReceiver},
};
use self::{
    request::Request,
    worker::{Limits, Outlet, Worker},
};
use crate::{
    device::Device,
    encode::backend::{StageTime, StageTimer},
    error::{self as device_error, Invalid, ensure},
    gpu::Stream,
};

/// Decodes a stream of codestreams: send codestreams, receive pictures, flush.
///
/// Each codestream gives one picture or one error, in order, and decoding goes on after an error. The
/// codestreams need not be alike.
pub struct Decoder {
    /// `None` once flushed.
    sender: Option<CodestreamSender>,
    receiver: PictureReceiver,
    /// Pictures that were taken to make room for a codestream.
    early: VecDeque<Result<Picture>>,
}

impl Decoder {
    /// Starts the decoder's threads.
    pub fn new(options: &DecoderOptions, device: &Device) -> device_error::Result<Self> {
        let (limits, workers) = create_workers(options, device)?;
        let downloads = device.gpus().first().filter(|_| !options.on_gpu).map(Stream::new).transpose()?;
        let (sender, receiver) = queues::start(options, limits, workers, downloads)?;
        Ok(Self { sender: Some(sender), receiver, early: VecDeque::new() })
    }

    /// Queues a codestream, from SOC on, and waits if the decoder is full. Bytes after EOC are ignored.
    /// Finished pictures wait in memory until they are received.
    ///
    /// It fails only after [`Decoder::flush`]: a codestream's own fault takes the place of its picture.
    pub fn send_codestream(&mut self, codestream: impl Into<Bytes>) -> device_error::Result<()> {
        let sender = self.sender.as_mut().ok_or(device_error::Error::Closed)?;
        while sender.is_full() {
            self.early.push_back(self.receiver.next().ok_or(device_error::Error::Closed)?);
        }
        sender.send(codestream)
    }

    /// Says that no more codestreams will come.
    pub fn flush(&mut self) {
        self.sender = None;
    }

    /// The next codestream's picture or error. Before [`Decoder::flush`], `None` means that it is not
    /// ready. After it, this waits, and `None` means that all have been received.
    pub fn receive_picture(&mut self) -> Result<Option<Picture>> {
        let waits = self.sender.is_none();
        self.early.pop_front().or_else(|| self.receiver.receive(waits)).transpose()
    }

    /// Sends `codestreams`, and returns every picture or error that has not been received.
    pub fn decode_all(
        mut self,
        codestreams: impl IntoIterator<Item = impl Into<Bytes>>,
    ) -> device_error::Result<Vec<Result<Picture>>> {
        codestreams.into_iter().try_for_each(|codestream| self.send_codestream(codestream))?;
        self.flush();
        Ok(self.split().1.collect())
    }

    /// Two halves for two threads. The queues between them are bounded, so a slow receiver holds
    /// the sender back.
    pub fn split(mut self) -> (CodestreamSender, PictureReceiver) {
        self.receiver.put_back(self.early);
        (self.sender.unwrap_or_else(CodestreamSender::closed), self.receiver)
    }

    /// The time per frame of each stage, over one full batch of `codestreams` with nothing overlapped.
    /// It leaves out bringing the frames from a GPU to the host.
    pub fn profile(
        options: &DecoderOptions,
        device: &Device,
        codestreams: &[Bytes],
    ) -> Result<Vec<StageTime>> {
        ensure(!codestreams.is_empty(), Invalid::NoFrames)?;
        let (limits, mut workers) = create_workers(options, device)?;
        let mut batch = Vec::new();
        for bytes in codestreams.iter().cycle() {
            batch.push(Request::new(bytes.clone(), options)?);
            if limits.is_full_batch(batch.len(), batch.iter().map(Request::weight).sum()) {
                break;
            }
        }
        let mut timer = StageTimer::default();
        // The first run allocates.
        for _ in 0..2 {
            timer = StageTimer::running();
            let mut outlet = FirstError(Ok(()));
            workers[0].decode(&batch, &mut outlet, &mut timer);
            outlet.0?;
        }
        let per_frame = |stage: StageTime| StageTime { time: stage.time / batch.len() as u32, ..stage };
        Ok(timer.stages.into_iter().map(per_frame).collect())
    }
}

/// Drops the pictures.
struct FirstError(Result<()>);

impl Outlet for FirstError {
    fn wait_for_room(&mut self, _: &Request) -> bool {
        self.0.is_ok()
    }

    fn send(&mut self, picture: Result<Picture>) {
        self.0 = self.0.clone().and(picture.map(drop));
    }
}

fn create_workers(
    options: &DecoderOptions,
    device: &Device,
) -> device_error::Result<(Limits, Vec<Box<dyn Worker>>)> {
    match device.gpus().first() {
        Some(gpu) => gpu::create_workers(options, device, gpu),
        None => Ok(cpu::create_workers(options, device)),
    }
}

#[cfg(all(test, feature = "emulator"))]
mod tests {
    use super::*;
    use crate::{
        device::{Backend, DeviceOptions},
        encode::{Encoder, plan::Config},
        picture::{ColourModel, Format, Frame},
    };

    #[test]
    fn shallow_samples_are_widened_only_on_request() {
        /// The place of the first component's Ssiz.
        const DEPTH: usize = 42;
        let options = DeviceOptions { backend: Backend::Emulator, ..DeviceOptions::default() };
        let (device, format) = (Device::open(&options).unwrap(), Format::new(4, 4, ColourModel::Grey, 8));
        // After the level shift, these are the 16 values of 4 bits.
        let frame = Frame::from_samples(&[Vec::from_iter(120..136)], &format).unwrap();
        let packets = Encoder::new(&Config::new(format), &device).unwrap().encode_all([frame]).unwrap();
        let mut bytes = packets[0].data.to_vec();
        bytes[DEPTH] = 3;
        let [refused, widened] = [false, true].map(|widens| {
            let decoder = Decoder::new(&DecoderOptions { widens, ..DecoderOptions::default() }, &device);
            decoder.unwrap().decode_all([bytes.clone()]).unwrap().remove(0)
        });
        assert_eq!(refused.unwrap_err(), Unsupported::Depth(4).into());
        let Picture { format, layout, frame, .. } = widened.unwrap();
        assert_eq!(frame.to_samples(&format, &layout).unwrap(), [Vec::from_iter((0..256).step_by(16))]);
    }
}
