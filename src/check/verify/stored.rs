//! A file's frames as they are stored: their bytes, and all that can be checked without decoding them.

use std::{
    io::{Read, Seek, SeekFrom},
    sync::Arc,
};

use bytes::Bytes;
use crossbeam_channel::{Sender, unbounded};

use super::fault::Fault;
use crate::{
    check::{Error, Result, fixity::FrameCheck, profile::Checker},
    codestream::Codestream,
    container::{
        fixity::Checksums,
        read::{self, Codestreams, Store, Track, VideoEntry},
    },
    device::Device,
    picture::MAX_SIDE,
    pool::OrderedPool,
};

/// One frame of the file.
#[derive(Default)]
pub(super) struct StoredFrame {
    /// The frame's codestream, or those of its two fields with that of the top row first. There are none
    /// if a fault keeps it from being decoded.
    pub fields: Vec<Field>,
    pub faults: Vec<Fault>,
    pub warnings: Vec<String>,
    pub checksums: FrameCheck,
    /// The squared error that the encoder reported for it.
    pub reported_error: Option<f64>,
    /// Whether a cap on all frames may have left it no room for any code-block.
    pub may_be_empty: bool,
}

pub(super) struct Field {
    /// From SOC to EOC.
    pub bytes: Bytes,
    pub headers: Codestream,
}

impl StoredFrame {
    pub fn unreadable(fault: Fault) -> Self {
        Self { faults: vec![fault], ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.fields.iter().map(|field| field.bytes.len()).sum()
    }

    /// Whether any part of it has the reversible wavelet or no quantiser, as a lossless frame must.
    pub fn claims_lossless(&self) -> bool {
        const NO_QUANTISATION: u8 = 0;
        self.fields.iter().flat_map(|field| field.headers.headers()).any(|header| {
            let codings = header.coding.iter().map(|coding| &coding.components);
            codings.chain(header.component_coding.iter().map(|(_, own)| own)).any(|coding| coding.reversible)
                || header
                    .quantisation
                    .as_ref()
                    .is_some_and(|quantisation| quantisation.style == NO_QUANTISATION)
        })
    }
}

/// A frame far shorter than another one was not cut short by a cap on all frames.
pub(super) fn may_be_empty(bytes: u64, largest_frame: u64) -> bool {
    4 * bytes > largest_frame
}

/// What all frames of a file are held to, whatever they show.
pub(super) struct Inspector {
    pub entry: VideoEntry,
    /// The first frame's own JP2 header, from which the tags are read. All frames must have the same if
    /// the tags are compared.
    pub jp2_header: Option<Vec<u8>>,
    pub compares_tags: bool,
    pub checker: Option<Checker>,
    pub checksums: Option<Arc<Checksums>>,
    /// The bytes of the file's largest frame.
    pub largest_frame: u64,
    pub reported_errors: Vec<f64>,
    /// The device that gives memory for the frames, if a GPU is to read them.
    pub memory: Option<Device>,
}

/// A frame's number, and its offset and size in the file.
pub(super) type Place = (u64, (u64, u32));

pub(super) fn places(track: &Track) -> impl Iterator<Item = Place> + Send + use<> {
    let of_run = |run: read::Run| {
        (0..run.count).map(move |at| (run.offset + u64::from(at) * u64::from(run.size), run.size))
    };
    (0..).zip(track.runs.clone().into_iter().flat_map(of_run))
}

impl Inspector {
    pub fn read(&self, store: &mut Store, (index, (offset, size)): Place) -> StoredFrame {
        let mut frame = StoredFrame {
            reported_error: self.reported_errors.get(index as usize).copied(),
            may_be_empty: may_be_empty(size.into(), self.largest_frame),
            ..StoredFrame::default()
        };
        let sample = self.read_bytes(store, offset, size);
        if let Some(checksums) = &self.checksums {
            frame.checksums = FrameCheck::of_bytes(checksums, index, sample.as_deref().unwrap_or_default());
        }
        let sample = sample.map_err(|error| Fault::Unreadable(format!("it cannot be read: {error}")));
        match sample.and_then(|sample| self.find_fields(&sample, &mut frame)) {
            Ok(fields) => frame.fields = fields,
            Err(fault) => frame.faults.push(fault),
        }
        frame
    }

    fn read_bytes(&self, store: &mut Store, offset: u64, size: u32) -> Result<Bytes> {
        // Memory is pinned only for bytes that the file has.
        let end = store.seek(SeekFrom::End(0))?;
        let Some(device) = self.memory.as_ref().filter(|_| offset.saturating_add(size.into()) <= end) else {
            return Ok(read::read_at(store, offset, size.into())?.into());
        };
        let mut bytes = device.allocate(size as usize)?;
        store.seek(SeekFrom::Start(offset))?;
        store.read_exact(&mut bytes)?;
        Ok(Bytes::from_owner(bytes))
    }

    fn find_fields(&self, sample: &Bytes, frame: &mut StoredFrame) -> Result<Vec<Field>, Fault> {
        let StoredFrame { faults, warnings, .. } = frame;
        let found = Codestreams::find(sample).map_err(Error::from)?;
        if found.overrun {
            warnings.push("its `jp2c` box claims more bytes than the sample has".into());
        }
        if self.compares_tags && found.jp2_header != self.jp2_header.as_deref() {
            faults.push(Fault::HeaderChanges);
        }
        let mut fields = Vec::new();
        for bytes in found.fields {
            let headers = Codestream::parse(bytes).map_err(Error::from)?;
            if let Some(findings) = self.checker.as_ref().map(|checker| checker.check(&headers)) {
                faults.extend(findings.breaches.into_iter().map(Fault::Profile));
                warnings.extend(findings.warnings);
            }
            headers.check_lengths().map_err(Error::from)?;
            self.check_size(&headers)?;
            if headers.len < bytes.len() {
                warnings.push("bytes follow the end of its codestream".into());
            }
            fields.push(Field { bytes: sample.slice_ref(&bytes[..headers.len]), headers });
        }
        let heights: Vec<_> = fields.iter().map(|field| field.headers.size.height()).collect();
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

/// Gives what `then` makes of each frame of a track, in order. Several threads read a few frames ahead.
pub(super) struct ReadAhead<T> {
    /// Each lets one more frame be read. It comes before the pool, whose threads end once it is dropped.
    permits: Sender<()>,
    pool: OrderedPool<T>,
    then: Arc<dyn Fn(StoredFrame) -> T + Send + Sync>,
}

impl<T: Send + 'static> ReadAhead<T> {
    pub fn start(
        inspector: &Arc<Inspector>,
        (store, track): (&Store, &Track),
        threads: usize,
        then: impl Fn(StoredFrame) -> T + Send + Sync + 'static,
    ) -> Result<Self> {
        let ((permits, given), then) = (unbounded(), Arc::new(then));
        (0..2 * threads).for_each(|_| _ = permits.send(()));
        let (inspector, for_threads) = (inspector.clone(), then.clone());
        let stores = (0..threads).map(|_| store.clone());
        let pool = OrderedPool::start(
            "mj2-read",
            stores,
            places(track).zip(given),
            move |store, (place, ()), results| {
                results.send(for_threads(inspector.read(store, place)));
            },
        )?;
        Ok(Self { permits, pool, then })
    }
}

impl<T: Send + 'static> Iterator for ReadAhead<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        _ = self.permits.send(());
        Some(
            self.pool
                .receive(true)?
                .unwrap_or_else(|_| (self.then)(StoredFrame::unreadable(Fault::Internal))),
        )
    }
}
