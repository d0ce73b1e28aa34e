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
            quantisers::Account,
        },
    },
    codestream::PacketReader,
    convert::gpu::{Checksummer, FrameRows},
    decode::{self, DecodedBy, Picture},
    device::Device,
    error::Error::OutOfMemory,
    gpu::{Buffer, Stream},
    picture::Format,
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
    /// One for each frame of a batch, whose tiles are all needed at once.
    batch_packets: Vec<PacketReader>,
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
            batch_packets: Vec::new(),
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
        let (mut comparisons, mut places) = (comparisons.into_iter().enumerate(), Vec::new());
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
            if let Some((index, comparison)) = pair.source.as_ref().and_then(|_| comparisons.next()) {
                measurement.comparison = Some(comparison);
                places.push(((pair.index - batch[0].pair.index) as usize, index, picture.format));
            }
            Ok(measurement)
        };
        let mut measurements: Vec<_> = batch.iter().zip(pictures).map(measure).collect::<Result<_>>()?;
        self.account_for_errors(batch, &places, &mut measurements)?;
        Ok(measurements)
    }

    /// Holds lossy frames to their quantisers, with one wait for the GPU. Each of `places` is that of a frame
    /// in the batch and among those compared, with its format.
    fn account_for_errors(
        &mut self,
        batch: &[DecodedPair],
        places: &[(usize, usize, Format)],
        measurements: &mut [Measurement],
    ) -> Result<()> {
        let Self { stream, measurer, differences, wavelet, batch_packets, .. } = self;
        batch_packets.resize_with(places.len().max(batch_packets.len()), PacketReader::default);
        let frames = places.iter().zip(batch_packets).map(|(&(place, index, ref format), packets)| {
            let stored = &batch[place].pair.stored;
            let tiles = measurer.bound_tiles(stored, &stored.fields[0], &mut measurements[place], packets);
            let origin = stored.fields[0].headers.size.origin;
            (ComparedFrame { pairs: differences.pairs(format), index, format, origin }, tiles)
        });
        let frames: Vec<_> = frames.collect();
        let tiles = frames.iter().flat_map(|(frame, tiles)| tiles.iter().map(move |tile| (frame, tile)));
        let mut sums = wavelet.sum_tiles(stream, &Vec::from_iter(tiles))?.into_iter();
        for (&(place, ..), (_, tiles)) in places.iter().zip(&frames) {
            let mut account = Account::default();
            tiles.iter().zip(&mut sums).for_each(|(tile, sums)| tile.judge(&sums, &mut account));
            measurements[place].add_account(&account);
        }
        Ok(())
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
