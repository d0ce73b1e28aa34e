//! The frames under test, the same for every encoder.

use std::path::Path;

use bytes::Bytes;

use crate::{
    ColourModel, Config, Device, Format, Frame, Layout, Rational, Result, Settings, Subsampling,
    check::Pattern,
};

/// Where a clip comes from.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// The file's path, or the name of a generated clip.
    pub name: String,
    /// The size and kind of its frames.
    pub format: Format,
    /// Turns a bit rate into bytes per frame.
    pub frame_rate: Rational,
}

impl Input {
    /// The formats of the clips that are generated when the user names none.
    pub fn generated() -> [Self; 3] {
        let input = |name: &str, format| Self { name: name.into(), format, frame_rate: Rational::new(24, 1) };
        let hd =
            |depth, subsampling| Format { subsampling, ..Format::new(1920, 1080, ColourModel::YCbCr, depth) };
        [
            input("generated-hd8", hd(8, Subsampling::YUV420)),
            input("generated-hd10", hd(10, Subsampling::YUV422)),
            input("generated-uhd8", Format::new(3840, 2160, ColourModel::Rgb, 8)),
        ]
    }

    /// The name without its folder and extension.
    pub(super) fn label(&self) -> String {
        Path::new(&self.name).file_stem().map_or(self.name.clone(), |stem| stem.to_string_lossy().into())
    }
}

/// A few frames in [`Layout::planar`], pinned if the device is a GPU. Encoders go round them.
#[derive(Clone)]
pub struct Clip {
    pub(super) input: Input,
    /// Each frame's planes, end to end.
    pub(super) bytes: Vec<Bytes>,
    /// The same memory as frames.
    pub(super) frames: Vec<Frame>,
}

impl Clip {
    /// The frames to take from an input unless the user asks for others.
    pub const FRAMES: usize = 8;
    /// The most memory that a clip of more than one frame takes.
    pub const MAX_BYTES: usize = 1 << 30;

    /// Takes as many of `frames` as fit in [`Self::MAX_BYTES`], and reads no further.
    pub fn new<E: From<crate::Error>>(
        input: Input,
        layout: &Layout,
        frames: impl IntoIterator<Item = Result<Frame, E>>,
        device: &Device,
    ) -> Result<Self, E> {
        input.format.check()?;
        let mut clip = Self { input, bytes: Vec::new(), frames: Vec::new() };
        for frame in frames.into_iter().take((Self::MAX_BYTES / clip.frame_bytes()).max(1)) {
            clip.push(&frame?, layout, device)?;
        }
        Ok(clip)
    }

    /// A slow pan over a picture that codes much like a photograph.
    pub fn generate(input: Input, device: &Device) -> Result<Self> {
        let format = input.format;
        let frames = (0..Self::FRAMES as u64).map(|frame| Pattern::Natural.frame(&format, 0, frame));
        Self::new(input, &Layout::planar(&format), frames, device)
    }

    fn push(&mut self, frame: &Frame, layout: &Layout, device: &Device) -> Result<()> {
        let (format, planar) = (self.input.format, self.layout());
        let mut buffer = device.allocate(self.frame_bytes())?;
        let mut rest = &mut buffer[..];
        for plane in Frame::from_samples(&frame.to_samples(&format, layout)?, &format)?.planes {
            let bytes = plane.host_bytes()?;
            let (to, after) = rest.split_at_mut(bytes.len());
            to.copy_from_slice(bytes);
            rest = after;
        }
        let bytes = Bytes::from_owner(buffer);
        self.frames.push(Frame::from_bytes(bytes.clone(), &format, &planar)?);
        self.bytes.push(bytes);
        Ok(())
    }

    pub(super) fn first_frame(&self) -> Self {
        Self { input: self.input.clone(), bytes: self.bytes[..1].to_vec(), frames: self.frames[..1].to_vec() }
    }

    pub(super) fn layout(&self) -> Layout {
        Layout::planar(&self.input.format)
    }

    pub(super) fn sample_bytes(&self) -> usize {
        self.input.format.depth.div_ceil(8) as usize
    }

    pub(super) fn frame_bytes(&self) -> usize {
        self.input.format.samples() * self.sample_bytes()
    }

    pub(super) fn config(&self, settings: Settings, batch: Option<usize>) -> Config {
        Config { settings, batch, frame_rate: self.input.frame_rate, ..Config::new(self.input.format) }
    }

    pub(super) fn upload(&self, gpu: &Device) -> Result<Vec<Frame>> {
        self.frames.iter().map(|frame| gpu.upload(frame)).collect()
    }
}
