//! Decodes one frame and measures it against its source. Whether that is close enough is for `verdict`.

use super::{
    expected::Expected,
    fault::Fault,
    quantisers::{Account, Pictures, account_for},
};
use crate::{
    check::{Comparison, Error, profile::Checker},
    codestream::{Codestream, Extent, PacketReader},
    container::read::{self, Codestreams, VideoEntry},
    decode::openjpeg::{self, Decoded},
    picture::{Format, Frame, MAX_SIDE},
};

/// A stored frame, with the source's frame at the same place.
pub(super) struct FramePair {
    pub bytes: Result<Vec<u8>, read::Error>,
    pub source: Option<Frame>,
    /// The squared error that the encoder reported for it.
    pub reported_error: Option<f64>,
}

/// What is known of a frame once it is decoded.
#[derive(Default)]
pub(super) struct Measurement {
    pub comparison: Option<Comparison>,
    /// Whether any part of it has the reversible wavelet or no quantiser, as a lossless frame must.
    pub claims_lossless: bool,
    /// For a lossy frame, why its own headers do not account for its error.
    pub unexplained: Option<Fault>,
    /// For a lossy frame, the most squared error that the encoder's figure may leave out.
    pub unresolved_error: f64,
    /// What is wrong with it whatever the source shows.
    pub faults: Vec<Fault>,
    pub warnings: Vec<String>,
}

/// What all frames of a file are measured with.
pub(super) struct FrameReader {
    pub entry: VideoEntry,
    /// The first frame's own JP2 header, from which the tags are read.
    pub jp2_header: Option<Vec<u8>>,
    pub expected: Option<Expected>,
    pub checker: Option<Checker>,
    /// Whether the verdict on a lossy frame needs its quantisers, and not only a floor of the caller's.
    pub bounds_by_quantisers: bool,
    /// The bytes of the file's largest frame.
    pub largest_frame: u64,
    pub threads_each: usize,
}

/// A whole frame, or one of its two fields.
struct Field<'a> {
    bytes: &'a [u8],
    codestream: Codestream,
    picture: Decoded,
}

impl FrameReader {
    pub fn measure(&self, pair: &FramePair, packets: &mut PacketReader) -> Measurement {
        let mut measurement = Measurement::default();
        let fault = self.try_measure(pair, packets, &mut measurement).err();
        measurement.faults.extend(fault);
        measurement
    }

    fn try_measure(
        &self,
        pair: &FramePair,
        packets: &mut PacketReader,
        measurement: &mut Measurement,
    ) -> Result<(), Fault> {
        let bytes =
            pair.bytes.as_ref().map_err(|error| Fault::Unreadable(format!("it cannot be read: {error}")))?;
        let fields = self.decode(bytes, measurement)?;
        measurement.claims_lossless = fields.iter().any(|field| claims_lossless(&field.codestream));
        let (Some(expected), Some(frame)) = (&self.expected, &pair.source) else { return Ok(()) };
        let (format, source) = (expected.format(), expected.samples(frame)?);
        let comparison = measurement.comparison.insert(match &fields[..] {
            [top, bottom] => weave(&top.picture, &bottom.picture).compare(&format, &source)?,
            _ => fields[0].picture.compare(&format, &source)?,
        });
        // An error that the encoder itself reported, with that of rounding, needs no further account.
        let explained = pair.reported_error.map_or(0.0, |error| error + format.samples() as f64 / 12.0);
        if measurement.claims_lossless
            || !self.bounds_by_quantisers
            || comparison.squared_error() <= explained
        {
            return Ok(());
        }
        // A frame far shorter than another one was not cut short by a cap on all frames.
        let may_be_empty = 4 * bytes.len() as u64 > self.largest_frame;
        let (psnr, mut account) = (comparison.psnr(), Account::default());
        for (index, Field { bytes, codestream, picture }) in fields.iter().enumerate() {
            let rows = (fields.len() == 2).then(|| field_rows(&format, &source, index));
            let pictures = Pictures {
                format: &format,
                source: rows.as_ref().unwrap_or(&source),
                decoded: &picture.samples,
                origin: codestream.size.origin,
                rounding: expected.rounding(),
            };
            match packets.read(codestream, bytes, Extent::ALL) {
                Ok(tiles) => {
                    tiles.iter().for_each(|tile| account_for(tile, &pictures, may_be_empty, &mut account))
                }
                Err(error) => {
                    measurement.unexplained = Some(Fault::NoBound { psnr, reason: error.to_string() })
                }
            }
        }
        let beyond =
            account.component_beyond_bound.map(|component| Fault::BeyondQuantisers { psnr, component });
        measurement.unexplained = beyond.or(measurement.unexplained.take());
        measurement.unresolved_error = account.unresolved_error;
        Ok(())
    }

    /// The frame's one or two codestreams, that of the top row first.
    fn decode<'a>(&self, sample: &'a [u8], measurement: &mut Measurement) -> Result<Vec<Field<'a>>, Fault> {
        let Measurement { faults, warnings, .. } = measurement;
        let found = Codestreams::find(sample).map_err(Error::from)?;
        if found.overrun {
            warnings.push("its `jp2c` box claims more bytes than the sample has".into());
        }
        if self.expected.is_some() && found.jp2_header != self.jp2_header.as_deref() {
            faults.push(Fault::HeaderChanges);
        }
        let mut fields = Vec::new();
        for bytes in found.fields {
            let codestream = Codestream::parse(bytes).map_err(Error::from)?;
            if let Some(findings) = self.checker.as_ref().map(|checker| checker.check(&codestream)) {
                faults.extend(findings.breaches.into_iter().map(Fault::Profile));
                warnings.extend(findings.warnings);
            }
            codestream.check_lengths().map_err(Error::from)?;
            self.check_size(&codestream)?;
            if codestream.len < bytes.len() {
                warnings.push("bytes follow the end of its codestream".into());
            }
            let bytes = &bytes[..codestream.len];
            let mut picture = openjpeg::decode_parallel(bytes, self.threads_each).map_err(Error::from)?;
            warnings.extend(picture.warnings.drain(..).map(|warning| format!("OpenJPEG warns: {warning}")));
            fields.push(Field { bytes, codestream, picture });
        }
        let heights: Vec<_> = fields.iter().map(|field| field.codestream.size.height()).collect();
        agree("high", heights.iter().sum(), self.entry.height.into())?;
        // For two fields, writers state either the height of one or that of the frame.
        if let Some((_, stated, ..)) = self.entry.image_header.filter(|header| !heights.contains(&header.1)) {
            agree("high", heights.iter().sum(), stated)?;
        }
        // With these codes, the field that is stored first holds the second row.
        if matches!(self.entry.fields, Some((2, 6))) {
            fields.reverse();
        }
        Ok(fields)
    }

    /// Holds a codestream to our limits and to what the sample entry says of it, but for its height.
    fn check_size(&self, Codestream { size, .. }: &Codestream) -> Result<(), Fault> {
        /// In `ihdr`, the depth of components that are not all alike.
        const MIXED: u8 = 0xFF;
        let (width, height, components) = (size.width(), size.height(), size.components.len());
        if width.max(height) > MAX_SIDE || components > 4 {
            return Err(Fault::TooLarge { width, height, components, max_side: MAX_SIDE });
        }
        agree("wide", width, self.entry.width.into())?;
        let Some((stated_width, _, stated_components, depth)) = self.entry.image_header else {
            return Ok(());
        };
        agree("wide", width, stated_width)?;
        agree("components", components as u32, stated_components.into())?;
        for component in size.components.iter().filter(|_| depth != MIXED) {
            agree("bits deep", component.depth, u32::from(depth & 0x7F) + 1)?;
            if component.signed != (depth & 0x80 != 0) {
                return Err(Fault::SignUnlikeEntry);
            }
        }
        Ok(())
    }
}

/// A `stated` value of 0 means that the file does not say.
fn agree(property: &'static str, found: u32, stated: u32) -> Result<(), Fault> {
    if stated == 0 || found == stated { Ok(()) } else { Err(Fault::UnlikeEntry { property, found, stated }) }
}

fn claims_lossless(codestream: &Codestream) -> bool {
    const NO_QUANTISATION: u8 = 0;
    codestream.headers().any(|header| {
        let codings = header.coding.iter().map(|coding| &coding.components);
        codings.chain(header.component_coding.iter().map(|(_, own)| own)).any(|coding| coding.reversible)
            || header.quantisation.as_ref().is_some_and(|quantisation| quantisation.style == NO_QUANTISATION)
    })
}

/// Every other row of each component, from row `first`.
fn field_rows(format: &Format, picture: &[Vec<u16>], first: usize) -> Vec<Vec<u16>> {
    let rows = |(index, samples): (usize, &Vec<u16>)| {
        samples.chunks(format.component_size(index).0).skip(first).step_by(2).flatten().copied().collect()
    };
    picture.iter().enumerate().map(rows).collect()
}

/// The frame whose even rows are `top` and whose odd rows are `bottom`.
fn weave(top: &Decoded, bottom: &Decoded) -> Decoded {
    let mut frame = top.clone();
    for ((component, even), odd) in frame.components.iter_mut().zip(&mut frame.samples).zip(&bottom.samples) {
        let width = component.width.max(1);
        let mut odd = odd.chunks(width);
        let rows: Vec<_> = even.chunks(width).flat_map(|row| [row, odd.next().unwrap_or_default()]).collect();
        *even = rows.concat();
        component.height = even.len() / width;
    }
    frame
}
