//! What a `jp2h` box makes of a codestream's components (ISO/IEC 15444-1, I.5.3).

use bytes::Buf;

use super::error::{FrameError, Result};
use crate::{
    container::read::{
        boxes::{Boxes, take},
        entry::VideoEntry,
        error,
    },
    decode::Picture,
    picture::{ColourModel, Format, Frame, Layout, Rational, Subsampling},
};

/// The header of a JP2 file, or of a movie's sample or track.
pub(crate) struct Jp2Header {
    pub entry: VideoEntry,
    /// From the resolution boxes.
    #[cfg_attr(not(feature = "ffmpeg"), allow(dead_code))]
    pub pixel_aspect: Option<Rational>,
    palette: Option<Palette>,
    /// From `cdef`: the index, the type and the associated colour of each channel.
    definitions: Vec<[u16; 3]>,
}

struct Palette {
    /// The depth to which all columns have been scaled.
    depth: u32,
    columns: Vec<Vec<u16>>,
    /// From `cmap`: each channel's component, and the column in which that is looked up, if any.
    channels: Vec<(usize, Option<usize>)>,
}

impl Jp2Header {
    /// Reads the `jp2h` box among `boxes`, if there is one.
    pub fn find(boxes: &[u8]) -> error::Result<Option<Self>> {
        let Some(entry) = VideoEntry::from_still(boxes)? else { return Ok(None) };
        let jp2h = Boxes::leading(boxes).child(b"jp2h")?;
        let channels = jp2h.all(b"cmap").next().unwrap_or_default().as_chunks().0.iter();
        let channels = channels.map(|&[high, low, kind, column]| {
            (u16::from_be_bytes([high, low]).into(), (kind == 1).then_some(column.into()))
        });
        let definitions = jp2h.find(b"cdef", |mut cdef| {
            let count = cdef.try_get_u16()?;
            (0..count).map(|_| Ok([cdef.try_get_u16()?, cdef.try_get_u16()?, cdef.try_get_u16()?])).collect()
        })?;
        let resolution = Boxes::leading(jp2h.all(b"res ").next().unwrap_or_default());
        Ok(Some(Self {
            entry,
            pixel_aspect: resolution.all(b"resd").chain(resolution.all(b"resc")).find_map(pixel_aspect),
            palette: jp2h.find(b"pclr", |pclr| Palette::parse(pclr, channels.collect()))?,
            definitions: definitions.unwrap_or_default(),
        }))
    }

    /// Whether [`Jp2Header::apply`] reads the samples, which must then be in host memory.
    #[cfg(feature = "ffmpeg")]
    pub fn has_palette(&self) -> bool {
        self.palette.is_some()
    }

    /// The picture with its colours looked up, in the order of their model, and with that model.
    pub fn apply(&self, mut picture: Picture) -> Result<Picture> {
        if let Some(palette) = &self.palette {
            palette.look_up(&mut picture)?;
        }
        self.reorder(&mut picture)?;
        let format = &mut picture.format;
        format.model = match self.entry.colour_space {
            Some(12) => return Err(FrameError::ColourSpace("CMYK")),
            Some(14) => return Err(FrameError::ColourSpace("L*a*b*")),
            _ if format.model == ColourModel::Grey || format.subsampling != Subsampling::NONE => format.model,
            _ if self.entry.is_xyz() => ColourModel::Xyz,
            // sYCC, e-sYCC and the three YCbCr spaces of ISO/IEC 15444-2.
            Some(18 | 24 | 1 | 3 | 4) => ColourModel::YCbCr,
            _ => format.model,
        };
        Ok(picture)
    }

    fn reorder(&self, picture: &mut Picture) -> Result<()> {
        let format = picture.format;
        let colours = format.components() - usize::from(format.alpha);
        let mut order: Vec<_> = (0..format.components()).collect();
        let place =
            |&channel: &usize| match self.definitions.iter().find(|own| usize::from(own[0]) == channel) {
                Some(&[_, 0, colour]) if (1..=colours).contains(&colour.into()) => usize::from(colour) - 1,
                Some([_, 1 | 2, _]) if format.alpha => colours,
                _ => channel,
            };
        order.sort_by_key(place);
        let fits = |(to, &from): (usize, &usize)| format.component_size(to) == format.component_size(from);
        if !order.iter().enumerate().all(fits) {
            return Err(FrameError::Channels);
        }
        picture.frame.planes = order.iter().map(|&channel| picture.frame.planes[channel].clone()).collect();
        Ok(())
    }
}

impl From<VideoEntry> for Jp2Header {
    fn from(entry: VideoEntry) -> Self {
        Self { entry, pixel_aspect: None, palette: None, definitions: Vec::new() }
    }
}

impl Palette {
    fn parse(mut pclr: &[u8], channels: Vec<(usize, Option<usize>)>) -> error::Result<Self> {
        let (entries, count) = (pclr.try_get_u16()?, pclr.try_get_u8()?);
        // The top bit marks a signed column, which so gets a depth that `look_up` refuses.
        let depths: Vec<_> = take(&mut pclr, count.into())?.iter().map(|&byte| u32::from(byte) + 1).collect();
        let depth = depths.iter().copied().fold(8, u32::max);
        let mut columns = vec![Vec::new(); depths.len()];
        for _ in 0..if depth <= 16 { entries } else { 0 } {
            for (column, &own) in columns.iter_mut().zip(&depths) {
                let (peak, value) = ((1 << own) - 1, pclr.try_get_uint(own.div_ceil(8) as usize)?);
                column.push((((value & peak) * ((1 << depth) - 1) + peak / 2) / peak) as u16);
            }
        }
        Ok(Self { depth, columns, channels })
    }

    fn look_up(&self, picture: &mut Picture) -> Result<()> {
        let (coded, count) = (picture.format, self.channels.len());
        if !(1..=4).contains(&count) || coded.signed || coded.subsampling != Subsampling::NONE {
            return Err(FrameError::Channels);
        }
        let components = picture.frame.to_samples(&coded, &picture.layout)?;
        let channel = |&(component, column): &(usize, Option<usize>)| {
            let samples = components.get(component)?;
            let Some(column) = column else { return (coded.depth == self.depth).then(|| samples.clone()) };
            let (column, last) =
                self.columns.get(column).and_then(|column| Some((column, column.last()?)))?;
            // Lossy coding can push an index past the last entry.
            Some(samples.iter().map(|&index| *column.get(usize::from(index)).unwrap_or(last)).collect())
        };
        let channels: Option<Vec<Vec<u16>>> = self.channels.iter().map(channel).collect();
        let model = if count < 3 { ColourModel::Grey } else { ColourModel::Rgb };
        picture.format = Format { model, depth: self.depth, alpha: count % 2 == 0, ..coded };
        picture.layout = Layout::planar(&picture.format);
        picture.frame = Frame::from_samples(&channels.ok_or(FrameError::Channels)?, &picture.format)?;
        Ok(())
    }
}

/// From the points per metre down and across, each a ratio and a power of ten.
fn pixel_aspect(resolution: &[u8]) -> Option<Rational> {
    let mut fields = resolution.get(..10)?;
    let [down, down_den, across, across_den] = [(); 4].map(|()| u64::from(fields.get_u16()));
    let power = i32::from(fields.get_i8()) - i32::from(fields.get_i8());
    let scaled = |term: u64, power: i32| term.checked_mul(10u64.checked_pow(power.max(0) as u32)?);
    let (num, den) = (scaled(down * across_den, power)?, scaled(across * down_den, -power)?);
    let divisor = num_integer::gcd(num, den).max(1);
    let term = |term: u64| i32::try_from(term / divisor).ok().filter(|&term| term > 0);
    Some(Rational::new(term(num)? as u32, term(den)? as u32))
}
