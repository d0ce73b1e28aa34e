//! Measures batches of decoded frames on one stream.

use std::sync::Arc;

use super::{
    difference::{Differences, rows_of},
    tile_sums::{ComparedFrame, Wavelet},
};
use crate::{
    check::{
        Error, Result,
        verify::{
            expected::{Expected, Preparation},
            frames::{CheckedBy, FramePair, Measurement, Measurer},
            quantisers::BoundedTile,
        },
    },
    codestream::PacketReader,
    convert::gpu::{Checksummer, FrameRows},
    decode::{self, DecodedBy, Picture},
    device::Device,
    error::Error::OutOfMemory,
    gpu::{Buffer, Stream},
};

/// A frame, and what the decoder made of it if it is one codestream.
pub(super) struct DecodedPair {
    pub pair: FramePair,
    pub picture: Option<decode::Result<Picture>>,
}

pub(super) struct Worker {
    /// It comes first, so that it waits for its work before the buffers are dropped.
    stream: Stream,
    device: Device,
    measurer: Arc<Measurer>,
    /// `None` without a source.
    preparation: Option<Arc<Preparation>>,
    differences: Differences,
    checksummer: Checksummer,
    /// Where the planes of the pictures are that it sums.
    summed_rows: Buffer<FrameRows>,
    wavelet: Wavelet,
    packets: PacketReader,
}

impl Worker {
    /// Takes the memory for a `batch` of frames.
    pub fn new(
        measurer: &Arc<Measurer>,
        preparation: Option<Arc<Preparation>>,
        device: &Device,
        batch: usize,
    ) -> crate::error::Result<Self> {
        let (mut stream, mut differences) = (Stream::new(&device.gpus()[0])?, Differences::default());
        preparation.iter().try_for_each(|it| differences.reserve(&it.recipe(), &mut stream, batch))?;
        let (device, measurer) = (device.clone(), measurer.clone());
        Ok(Self {
            stream,
            device,
            measurer,
            preparation,
            differences,
            checksummer: Checksummer::default(),
            summed_rows: Buffer::default(),
            wavelet: Wavelet::default(),
            packets: PacketReader::default(),
        })
    }

    /// One measurement for each frame. An error is a fault of the GPU, and not of the file.
    pub fn measure(&mut self, batch: &[DecodedPair]) -> Result<Vec<Measurement>> {
        match self.measure_on_gpu(batch) {
            Err(Error::Encoder(OutOfMemory(_))) => {
                batch.iter().map(|frame| self.measure_on_host(&frame.pair)).collect()
            }
            result => result,
        }
    }

    fn measure_on_gpu(&mut self, batch: &[DecodedPair]) -> Result<Vec<Measurement>> {
        let measurer = self.measurer.clone();
        let pictures: Vec<_> = batch
            .iter()
            .map(|frame| frame.usable_picture(measurer.expected.as_ref()))
            .collect::<Result<_>>()?;
        let has_checksum = |frame: &DecodedPair| frame.pair.stored.checksums.coded_from.is_some();
        let to_sum = batch
            .iter()
            .zip(&pictures)
            .filter_map(|(frame, picture)| picture.filter(|_| has_checksum(frame)));
        let mut checksums = self.sum(&Vec::from_iter(to_sum))?.into_iter();
        let compared = batch
            .iter()
            .zip(&pictures)
            .filter_map(|(frame, &picture)| Some((frame.pair.source.clone()?, &picture?.frame)));
        let (sources, decoded): (Vec<_>, Vec<_>) = compared.unzip();
        let comparisons = match self.preparation.as_ref().filter(|_| !sources.is_empty()) {
            Some(it) => {
                self.differences.compare(&it.recipe(), &self.device, &mut self.stream, &sources, &decoded)?
            }
            None => Vec::new(),
        };
        let mut comparisons = comparisons.into_iter().enumerate();
        let measure = |(frame @ DecodedPair { pair, .. }, picture): (&DecodedPair, Option<&Picture>)| {
            let Some(picture) = picture else { return self.measure_on_host(pair) };
            let mut measurement = measurer.begin(&pair.stored);
            measurement.checked_by = CheckedBy::Gpu { by_kernels: picture.decoded_by == DecodedBy::Kernels };
            measurement.add_decoder_warnings(&picture.warnings);
            if has_checksum(frame)
                && let Some(checksum) = checksums.next()
            {
                measurement.add_sample_checksum(checksum);
            }
            let Some((index, comparison)) = pair.source.as_ref().and_then(|_| comparisons.next()) else {
                return Ok(measurement);
            };
            measurement.comparison = Some(comparison);
            let (format, origin) = (&picture.format, pair.stored.fields[0].headers.size.origin);
            let frame = ComparedFrame { pairs: self.differences.pairs(format), index, format, origin };
            let sum_tiles =
                |_, tiles: &[BoundedTile]| self.wavelet.sum_tiles(&mut self.stream, &frame, tiles);
            measurer.account_for_error(&pair.stored, &mut measurement, &mut self.packets, sum_tiles)?;
            Ok(measurement)
        };
        batch.iter().zip(pictures).map(measure).collect()
    }

    /// The checksum of each picture's samples.
    fn sum(&mut self, pictures: &[&Picture]) -> crate::error::Result<Vec<u32>> {
        let Self { stream, checksummer, summed_rows, .. } = self;
        let mut checksums = Vec::new();
        for alike in pictures.chunk_by(|one, next| one.format == next.format) {
            let rows = rows_of(&Vec::from_iter(alike.iter().map(|picture| &picture.frame)), stream)?;
            stream.reserve_table(summed_rows, rows.len())?;
            stream.write(summed_rows.view(), &rows)?;
            let format = &alike[0].format;
            checksummer.queue(
                stream,
                format,
                summed_rows.slice(..rows.len()),
                format.depth.div_ceil(8),
                0,
            )?;
            checksums.extend(checksummer.results(stream)?);
        }
        Ok(checksums)
    }

    /// So a frame that the GPU cannot take gets the verdict and the words of the CPU back end.
    fn measure_on_host(&mut self, pair: &FramePair) -> Result<Measurement> {
        let Self { measurer, device, packets, .. } = self;
        measurer.measure_anywhere(&pair.stored, pair.source.as_ref(), Some(device), device.threads(), packets)
    }
}

impl DecodedPair {
    /// The picture, if there is one and it has the source's format.
    fn usable_picture(&self, expected: Option<&Expected>) -> Result<Option<&Picture>> {
        match &self.picture {
            Some(Ok(picture)) => {
                let size = &self.pair.stored.fields[0].headers.size;
                Ok(expected
                    .is_none_or(|expected| expected.agrees_with(&picture.format, size))
                    .then_some(picture))
            }
            Some(Err(decode::Error::Device(error))) if !matches!(error, OutOfMemory(_)) => {
                Err(error.clone().into())
            }
            _ => Ok(None),
        }
    }
}
