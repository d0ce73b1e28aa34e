//! Measures one frame against its source. Whether that is close enough is for `verdict`.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Arc, LazyLock},
};

use super::{
    expected::Expected,
    fault::Fault,
    quantisers::{Account, BoundedTile},
    stored::{Field, StoredFrame},
    tile_sums::Pictures,
};
use crate::{
    check::{Comparison, Error, fixity::FrameCheck},
    codestream::{Extent, PacketReader, Rsiz},
    decode::openjpeg::{self, Decoded},
    device::Device,
    picture::{ColourModel, Format, Frame, Layout, checksum::of_samples},
};

/// A stored frame, with the source's frame at the same place.
#[derive(Clone)]
pub(super) struct FramePair {
    pub index: u64,
    pub stored: Arc<StoredFrame>,
    pub source: Option<Frame>,
}

/// What is known of a frame once it is decoded.
#[derive(Default)]
pub(super) struct Measurement {
    pub checked_by: CheckedBy,
    pub comparison: Option<Comparison>,
    pub checksums: FrameCheck,
    pub claims_lossless: bool,
    /// For a lossy frame, why its own headers do not account for its error.
    pub unexplained: Option<Fault>,
    /// For a lossy frame, the most squared error that the encoder's figure may leave out.
    pub unresolved_error: f64,
    pub reported_error: Option<f64>,
    /// What is wrong with it whatever the source shows.
    pub faults: Vec<Fault>,
    pub warnings: Vec<String>,
    /// The [`digest`] of its codestreams, if the measurer takes one.
    pub digest: Option<u64>,
}

/// Where a frame was decoded and compared.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum CheckedBy {
    /// It has a fault that keeps it from being decoded.
    #[default]
    Nothing,
    OpenJpeg,
    /// The decoder's kernels leave rare codestreams to OpenJPEG, whose pictures are then uploaded.
    Gpu {
        by_kernels: bool,
    },
}

/// A hash with a random key that lasts as long as the process. Other bytes have the same one with a
/// chance of 2^-64, however they were chosen.
///
/// A movie gives its X'Y'Z' codestreams a cinema profile if they have none, so those two count as the same.
pub(super) fn digest(frame: &StoredFrame, model: ColourModel) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(Vec::from_iter(frame.fields.iter().map(|Field { bytes, headers }| {
        let is_mark = model == ColourModel::Xyz && matches!(headers.size.rsiz, 3 | 4);
        (&bytes[..Rsiz::END - 2], if is_mark { 0 } else { headers.size.rsiz }, &bytes[Rsiz::END..])
    })))
}

/// What all frames are measured with.
pub(super) struct Measurer {
    pub expected: Option<Expected>,
    /// Whether the verdict on a lossy frame needs its quantisers, and not only a floor of the caller's.
    pub bounds_by_quantisers: bool,
    pub takes_digests: bool,
}

impl Measurer {
    /// What is known of a frame before it is decoded.
    pub fn begin(&self, stored: &StoredFrame) -> Measurement {
        Measurement {
            checksums: stored.checksums.clone(),
            claims_lossless: stored.claims_lossless(),
            reported_error: stored.reported_error,
            faults: stored.faults.clone(),
            warnings: stored.warnings.clone(),
            digest: self
                .expected
                .as_ref()
                .filter(|_| self.takes_digests)
                .map(|it| digest(stored, it.format().model)),
            ..Measurement::default()
        }
    }

    /// Decodes with OpenJPEG and compares on the host. The source is in the expected layout unless it
    /// comes with another.
    pub fn measure(
        &self,
        stored: &StoredFrame,
        source: Option<(&Frame, Option<&Layout>)>,
        threads: usize,
        packets: &mut PacketReader,
    ) -> Measurement {
        let mut measurement = self.begin(stored);
        if !stored.fields.is_empty() {
            measurement.checked_by = CheckedBy::OpenJpeg;
            let error = self.try_measure(stored, source, threads, packets, &mut measurement).err();
            measurement.faults.extend(error.map(Fault::from));
        }
        measurement
    }

    /// The same for a source that may lie on the GPU of `device`.
    pub fn measure_anywhere(
        &self,
        stored: &StoredFrame,
        source: Option<&Frame>,
        device: Option<&Device>,
        threads: usize,
        packets: &mut PacketReader,
    ) -> Result<Measurement, Error> {
        let copy = source.zip(device).map(|(frame, device)| device.download(frame)).transpose()?;
        Ok(self.measure(stored, copy.as_ref().or(source).map(|frame| (frame, None)), threads, packets))
    }

    fn try_measure(
        &self,
        stored: &StoredFrame,
        source: Option<(&Frame, Option<&Layout>)>,
        threads: usize,
        packets: &mut PacketReader,
        measurement: &mut Measurement,
    ) -> Result<(), Error> {
        let mut decoded = Vec::new();
        for field in &stored.fields {
            let picture = openjpeg::decode_parallel(&field.bytes, threads)?;
            measurement.add_decoder_warnings(&picture.warnings);
            decoded.push(picture);
        }
        if measurement.checksums.coded_from.is_some() {
            let depth = stored.fields[0].headers.size.components[0].depth;
            measurement.add_sample_checksum(of_samples(&decoded[0].samples, depth));
        }
        let (Some(expected), Some((frame, layout))) = (&self.expected, source) else { return Ok(()) };
        let (format, source) = (&expected.format(), expected.samples(frame, layout)?);
        measurement.comparison = Some(match &decoded[..] {
            [top, bottom] => weave(top, bottom).compare(format, &source)?,
            _ => decoded[0].compare(format, &source)?,
        });
        let mut account = Account::default();
        for (index, field) in stored.fields.iter().enumerate() {
            let tiles = self.bound_tiles(stored, field, measurement, packets);
            let rows = (decoded.len() == 2 && !tiles.is_empty()).then(|| field_rows(format, &source, index));
            let (source, origin) = (rows.as_ref().unwrap_or(&source), field.headers.size.origin);
            let pictures = Pictures { format, source, decoded: &decoded[index].samples, origin };
            tiles.iter().for_each(|tile| tile.judge(&pictures.sum_tile(tile), &mut account));
        }
        measurement.add_account(&account);
        Ok(())
    }

    /// The tiles of one field of a frame that has been compared, if it is to be held to its quantisers.
    pub fn bound_tiles<'a>(
        &self,
        stored: &StoredFrame,
        field: &Field,
        measurement: &mut Measurement,
        packets: &'a mut PacketReader,
    ) -> Vec<BoundedTile<'a>> {
        let (Some(expected), Some(comparison)) = (&self.expected, &measurement.comparison) else {
            return Vec::new();
        };
        // An error that the encoder itself reported, with that of rounding, needs no further account.
        let explained =
            stored.reported_error.map_or(0.0, |error| error + expected.format().samples() as f64 / 12.0);
        if measurement.claims_lossless
            || !self.bounds_by_quantisers
            || comparison.squared_error() <= explained
        {
            return Vec::new();
        }
        let tiles = packets.read(&field.headers, &field.bytes, Extent::ALL).unwrap_or_else(|reason| {
            measurement.unexplained = Some(Fault::NoBound { psnr: comparison.psnr(), reason });
            &[]
        });
        tiles.iter().map(|tile| BoundedTile::new(tile, expected.rounding(), stored.may_be_empty)).collect()
    }
}

impl Measurement {
    /// Takes what the frame's tiles say of its error.
    pub fn add_account(&mut self, account: &Account) {
        if let Some((component, comparison)) = account.component_beyond_bound.zip(self.comparison.as_ref()) {
            self.unexplained = Some(Fault::BeyondQuantisers { psnr: comparison.psnr(), component });
        }
        self.unresolved_error = account.unresolved_error;
    }

    pub fn of_panic() -> Self {
        Self { faults: vec![Fault::Internal], ..Self::default() }
    }

    /// Takes the checksum of the decoded samples of a frame that has one to hold it to.
    pub fn add_sample_checksum(&mut self, decoded: u32) {
        self.checksums.is_proved = self.checksums.coded_from == Some(decoded);
        // Damage to its bytes says all that this would.
        let is_unexplained = !self.checksums.is_proved && self.checksums.damage.is_none();
        self.faults.extend(is_unexplained.then_some(Fault::SampleChecksum));
    }

    pub fn add_decoder_warnings(&mut self, warnings: &[String]) {
        self.warnings.extend(warnings.iter().map(|warning| format!("OpenJPEG warns: {warning}")));
    }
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
