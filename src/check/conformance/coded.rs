//! A case once it is encoded: its codestreams and its movie, in memory and in a folder.

use std::{fs, path::PathBuf};

use bytes::Bytes;
use serde::Serialize;

use super::{
    cases::{Case, FRAME_RATE},
    faults::Facts,
    pictures::pack,
};
use crate::{
    Device, Encoder, Format, Packet,
    check::{Error, Result, coded_samples, header::Codestream},
    container::{WriteOptions, Writer},
    decode::openjpeg::{self, Decoded},
    picture::Description,
};

/// Deliberate harm to a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Damage {
    /// A few bits of the coded data are flipped; the headers stay sound.
    Samples,
    /// The codestream loses its last marker.
    Syntax,
    /// The movie holds its last frame twice.
    Container,
}

pub(super) struct Coded<'a> {
    pub case: &'a Case,
    /// Of the codestreams.
    pub format: Format,
    pub facts: Facts,
    pub frames: Vec<CodedFrame>,
    /// Holds [`Coded::MOVIE`], each [`CodedFrame::path`], and what judges write.
    pub folder: PathBuf,
}

pub(super) struct CodedFrame {
    pub codestream: Bytes,
    pub path: PathBuf,
    /// What a perfect decoder of a lossless stream would give.
    pub source: Vec<Vec<u16>>,
    /// The squared error that the encoder reported.
    pub claimed_error: f64,
    /// OpenJPEG's picture of a lossy frame, before any damage.
    pub reference: Option<Decoded>,
}

impl<'a> Coded<'a> {
    pub const MOVIE: &'static str = "movie.mj2";

    pub fn new(case: &'a Case, device: &Device, damage: Option<Damage>, folder: PathBuf) -> Result<Self> {
        let (sources, packets) = encode(case, device)?;
        if !packets.iter().map(|packet| packet.index).eq(0..case.frames) {
            return Err(Error::PacketOrder { frames: case.frames });
        }
        let (config, format) = (&case.config, case.config.coded_format());
        let facts = Facts::new(&format, packets.iter().map(|packet| &packet.data[..]))?;
        fs::create_dir(&folder)?;
        let mut frames = Vec::new();
        for (source, packet) in sources.into_iter().zip(packets) {
            let source = coded_samples(config, source)?;
            // A copy, because a packet's memory belongs to the encoder's pool.
            let mut codestream = packet.data.to_vec();
            let reference = (!case.is_lossless()).then(|| openjpeg::decode(&codestream).ok()).flatten();
            damage.iter().try_for_each(|damage| damage.apply(&mut codestream))?;
            let path = folder.join(format!("{}.j2c", packet.index));
            fs::write(&path, &codestream)?;
            let claimed_error = packet.squared_error;
            frames.push(CodedFrame { codestream: codestream.into(), path, source, claimed_error, reference });
        }
        let description = Description::new(format, FRAME_RATE);
        let mut writer = Writer::create(&folder.join(Self::MOVIE), &description, &WriteOptions::default())?;
        for frame in frames.iter().chain(frames.last().filter(|_| damage == Some(Damage::Container))) {
            writer.write_frame(frame.codestream.clone(), FRAME_RATE.den)?;
        }
        writer.finish()?;
        Ok(Self { case, format, facts, frames, folder })
    }
}

type Pictures = Vec<Vec<Vec<u16>>>;

/// The case's pictures, and their packets.
pub(super) fn encode(case: &Case, device: &Device) -> Result<(Pictures, Vec<Packet>)> {
    let config = &case.config;
    let seed = case.name.bytes().fold(0u64, |seed, byte| seed.wrapping_mul(131).wrapping_add(byte.into()));
    let sources: Pictures =
        (0..case.frames).map(|at| case.pattern.samples(&config.format, seed, at)).collect();
    let frames = sources.iter().map(|samples| pack(samples, &config.format, &config.layout));
    let frames = frames.collect::<crate::Result<Vec<_>>>()?;
    Ok((sources, Encoder::new(config, device)?.encode_all(frames)?))
}

impl Case {
    pub fn is_lossless(&self) -> bool {
        self.config.settings.rate == crate::Rate::Lossless
    }
}

impl Damage {
    fn apply(self, codestream: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Samples => {
                let headers = Codestream::parse(codestream)?;
                // A lossy frame hides small harm, so it is hit early, in the coarse bands.
                let places = if headers.is_reversible() { [60, 70, 80, 90] } else { [2, 4, 8, 16] };
                for part in headers.tile_parts.iter().filter(|part| part.data_start < part.range.end) {
                    let data = &mut codestream[part.data_start..part.range.end];
                    for at in places.map(|percent| data.len() * percent / 100) {
                        // Without its top bit, the byte cannot become part of a marker.
                        data[at] = (data[at] ^ 0x10) & 0x7F;
                    }
                }
            }
            Self::Syntax => codestream.truncate(codestream.len() - 2),
            Self::Container => {}
        }
        Ok(())
    }
}
