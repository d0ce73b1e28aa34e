//! Sound sample entries: ISO's, and the three versions of QuickTime's.

use bytes::Buf;

use super::{
    boxes::{Boxes, take},
    error::{FourCc, Result},
};
use crate::{container::channels, picture::Speaker};

/// How uncompressed samples are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Pcm {
    /// 8, 16, 24, 32 or 64.
    pub bits: u32,
    /// Whether they are floating-point numbers.
    pub float: bool,
    /// Whether silence is 0, and not half the range.
    pub signed: bool,
    /// Whether the highest byte comes first.
    pub big_endian: bool,
}

/// A sound sample entry.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SoundEntry {
    /// The number of channels.
    pub channels: u32,
    /// Samples in a second. Entries that cannot hold a high rate have 0, and the timescale tells.
    pub rate: f64,
    /// `None` for compressed sound.
    pub pcm: Option<Pcm>,
    /// The speaker of each channel, from `chan` or WAV's mask. Those that are not named may be missing.
    pub speakers: Vec<Speaker>,
}

impl SoundEntry {
    pub(super) fn parse(codec: FourCc, stsd_version: u8, mut body: &[u8]) -> Result<Self> {
        let version = body.try_get_u16()?;
        take(&mut body, 6)?;
        let (mut channels, mut bits) = (u32::from(body.try_get_u16()?), u32::from(body.try_get_u16()?));
        take(&mut body, 4)?;
        let (mut rate, mut lpcm_flags) = (f64::from(body.try_get_u32()?) / 65536.0, 0);
        match (version, stsd_version) {
            (1, 0) => drop(take(&mut body, 16)?),
            (2, _) => {
                let mut fields = take(&mut body, 36)?;
                (_, rate, channels) = (fields.get_u32(), fields.get_f64(), fields.get_u32());
                (_, bits, lpcm_flags) = (fields.get_u32(), fields.get_u32(), fields.get_u32());
            }
            _ => {}
        }
        let boxes = Boxes::parse(body)?;
        let rate = boxes.find(b"srat", |mut srat| Ok(srat.try_get_u64()? as u32))?.map_or(rate, f64::from);
        let swapped = boxes.child(b"wave")?.find(b"enda", |mut enda| Ok(enda.try_get_u16()? != 0))?;
        let signed = |bits, float| Pcm { bits, float, signed: true, big_endian: swapped != Some(true) };
        let pcm = match &codec.0 {
            b"raw " => Some(Pcm { signed: bits > 8, ..signed(bits, false) }),
            b"twos" => Some(signed(bits, false)),
            b"sowt" => Some(Pcm { big_endian: false, ..signed(bits, false) }),
            b"in24" => Some(signed(24, false)),
            b"in32" => Some(signed(32, false)),
            b"fl32" => Some(signed(32, true)),
            b"fl64" => Some(signed(64, true)),
            b"lpcm" => {
                let [float, big_endian, signed] = [1, 2, 4].map(|bit| lpcm_flags & bit != 0);
                Some(Pcm { bits, float, signed: signed || float, big_endian })
            }
            b"ipcm" | b"fpcm" => Some(boxes.read(b"pcmC", |mut config| {
                let config = take(&mut config, 6)?;
                Ok(Pcm { big_endian: config[4] & 1 == 0, ..signed(config[5].into(), codec.0 == *b"fpcm") })
            })?),
            _ => None,
        };
        let speakers =
            boxes.all(b"chan").find_map(channels::parse).filter(|all| all.len() == channels as usize);
        Ok(Self {
            channels,
            rate,
            speakers: speakers.unwrap_or_default(),
            pcm: pcm.filter(|pcm| matches!(pcm.bits, 8 | 16 | 24 | 32 | 64)),
        })
    }

    /// The bytes of one PCM sample in every channel.
    pub fn bytes_per_instant(&self) -> Option<u32> {
        (self.pcm?.bits / 8).checked_mul(self.channels).filter(|&bytes| bytes > 0)
    }
}
