//! Images, each read and decoded whole by one of several threads.

use std::{path::Path, sync::Arc};

use crossbeam_channel::{Sender, unbounded};
use ffmpeg_next::{Packet, Stream, codec::Id, packet::Flags};
use parking_lot::Mutex;

use super::{
    fault::{Fault, Result, damaged},
    images::Image,
    jpeg2000::{Jpeg2000Files, Read},
    listing::Listed,
    still::Reading,
    store::Store,
};
use crate::{
    container::read::Codestreams,
    pool::OrderedPool,
    source::{
        demux::{Demuxer, main_picture},
        describe::Container,
        error::{self, Error, StillNote, StillProblem},
        ffi::{DeferredPacket, StreamFacts},
        options::{Options, frames_in_budget},
        pictures::{
            choice::open_still_decoder,
            interface::{CodedPicture, Picture, PictureDecoder, Received},
            pixels,
        },
    },
};

/// What came of one image. A decoder may give a picture in spite of damage.
#[derive(Default)]
pub(super) struct Outcome {
    pub picture: Option<Picture>,
    pub damage: Option<String>,
    pub notes: Vec<StillNote>,
}

/// The first file that FFmpeg could open, from which each thread sets up its decoder.
type Example = Arc<Mutex<Option<Demuxer>>>;

pub(super) struct Decoders {
    /// It comes before `outcomes`, since it must be dropped first.
    requests: Sender<Listed>,
    outcomes: OrderedPool<error::Result<Read<Outcome>>>,
    /// `None` only while it is reading from this.
    jpeg2000: Option<Jpeg2000Files<Outcome>>,
    images: Box<dyn Iterator<Item = Listed> + Send>,
    worker: Worker,
    threads: usize,
    /// How many images are under way, and how many may be.
    pending: usize,
    window: usize,
    has_given: bool,
    /// What FFmpeg says of that first file, and about the bytes of its picture.
    pub container: Container,
    example_bytes: Option<usize>,
}

impl Decoders {
    pub fn start(
        images: Box<dyn Iterator<Item = Listed> + Send>,
        threads: usize,
        reading: Reading,
        options: &Options,
    ) -> error::Result<Self> {
        let jpeg2000 = Some(Jpeg2000Files::new(options, &reading.memory));
        let worker = Worker { reading, options: options.clone(), example: Example::default() };
        let (requests, queue) = unbounded();
        let workers = (0..threads).map(|_| (worker.clone(), None));
        let outcomes = OrderedPool::start(
            "mj2-decoder",
            workers,
            queue.into_iter(),
            |(worker, decoder), listed, results| {
                let Listed { path, image } = listed;
                let mismatch = worker.reading.checksums.as_ref().and_then(|sums| sums.check_file(&path));
                let outcome = match image.and_then(|image| worker.decode(image, &path, decoder)) {
                    Err(fault) => fault
                        .in_file(&path)
                        .map(|cause| Read::Done(Outcome { damage: Some(cause), ..Outcome::default() })),
                    Ok(outcome) => Ok(outcome),
                };
                let mismatch = mismatch.map(|damage| damage.to_string());
                results.send(outcome.map(|read| match read {
                    Read::Coded(path, bytes, _) => Read::Coded(path, bytes, mismatch),
                    Read::Done(done) => Read::Done(Outcome { damage: mismatch.or(done.damage), ..done }),
                }));
            },
        );
        let outcomes = outcomes.map_err(Error::unreadable)?;
        let container = Container::default();
        Ok(Self {
            requests,
            outcomes,
            jpeg2000,
            images,
            worker,
            threads,
            pending: 0,
            window: 1,
            has_given: false,
            container,
            example_bytes: None,
        })
    }

    pub fn next(&mut self) -> error::Result<Option<Outcome>> {
        let mut jpeg2000 = self.jpeg2000.take().ok_or(Error::ThreadStopped)?;
        let outcome =
            jpeg2000.next(|| self.read(), |picture, damage| Outcome { picture, damage, notes: Vec::new() });
        self.jpeg2000 = Some(jpeg2000);
        outcome
    }

    fn read(&mut self) -> error::Result<Option<Read<Outcome>>> {
        while self.pending < self.window
            && let Some(mut listed) = self.images.next()
        {
            if let (Ok(Image::Other(store)), None) = (&listed.image, self.example_bytes) {
                listed.image = self.open_example(&listed.path, store).and(listed.image);
            }
            self.window = listed.image.as_ref().map_or(self.window, |image| self.window_for(image));
            _ = self.requests.send(listed);
            self.pending += 1;
        }
        if self.pending == 0 {
            return Ok(None);
        }
        (self.pending, self.has_given) = (self.pending - 1, true);
        self.outcomes.receive(true).and_then(Result::ok).ok_or(Error::ThreadStopped)?.map(Some)
    }

    /// How many images like this one may be under way.
    fn window_for(&self, image: &Image) -> usize {
        let (bytes, lies_plainly) = match image {
            Image::Uncompressed(still) => match still.raster.placement(still.store.len()) {
                Some(placement) => (placement.len(), true),
                // A thread holds the file and a picture of 16-bit words, which are about as large.
                None => (4 * still.raster.format.samples(), false),
            },
            Image::Tiff(page) => (page.bytes as usize, page.is_uncompressed),
            Image::Other(store) => (self.example_bytes.unwrap_or(0) + store.len() as usize, false),
        };
        let (threads, reading) = (self.threads.min(frames_in_budget(bytes)), &self.worker.reading);
        match (lies_plainly, self.has_given) {
            // A pipe's frames are not held back for others that may be long in coming.
            _ if reading.is_pipe => 1,
            // The device is opened after the first frame, and the others may then go straight to it.
            (true, false) => 1,
            (true, true) => reading.memory.read_ahead(threads),
            (false, _) => threads,
        }
    }

    fn open_example(&mut self, path: &Path, store: &Store) -> Result<()> {
        let Worker { reading, options, example } = &self.worker;
        let demuxer = Demuxer::open(path, options, &reading.memory).map_err(|error| match error {
            Error::Encoder(_) | Error::Cancelled => Fault::Other(error),
            _ => damaged!("it is not an image of any known format"),
        })?;
        let stream = main_picture(demuxer.input())?;
        if stream.frames() > 1 || !(demuxer.is_images() || demuxer.is(&["gif", "fits", "apng"])) {
            return Err(StillProblem::NotStill.into());
        }
        let facts = StreamFacts::of(demuxer.input(), &stream);
        // FFmpeg goes by a file's name where its bytes say nothing, so it opens even one that is all zeros.
        // Only the decoder can tell such a file from a valid one that it does not support.
        if stream.parameters().id() == Id::JPEG2000 {
            Codestreams::find(&store.load(0..store.len(), &reading.memory)?)
                .map_err(|_| damaged!("its header cannot be read"))?;
        } else if facts.size.0 == 0 {
            let mut decoder = open_still_decoder(&stream, options, &reading.memory)?;
            let outcome = decode_with(&mut *decoder, store.clone(), path)?;
            outcome.picture.ok_or_else(|| damaged!("its header cannot be read"))?;
        }
        (self.container, self.example_bytes) =
            (Container::of(demuxer.input(), &stream), Some(pixels::frame_bytes(&facts)));
        *example.lock() = Some(demuxer);
        Ok(())
    }
}

#[derive(Clone)]
struct Worker {
    reading: Reading,
    options: Options,
    example: Example,
}

impl Worker {
    fn decode(
        &self,
        image: Image,
        path: &Path,
        decoder: &mut Option<Box<dyn PictureDecoder>>,
    ) -> Result<Read<Outcome>> {
        let still = match image {
            Image::Uncompressed(still) => *still,
            Image::Tiff(page) => page.read(&self.reading)?,
            Image::Other(store)
                if self.with_example(|stream| Ok(stream.parameters().id()))? == Id::JPEG2000 =>
            {
                return Ok(Read::Coded(path.into(), store.load(0..store.len(), &self.reading.memory)?, None));
            }
            Image::Other(store) => {
                let decoder = match decoder {
                    Some(decoder) => decoder,
                    None => decoder.insert(self.with_example(|stream| {
                        open_still_decoder(stream, &self.options, &self.reading.memory)
                    })?),
                };
                let outcome = decode_with(&mut **decoder, store, path);
                decoder.restart();
                return outcome.map(Read::Done);
            }
        };
        let (picture, notes) = still.picture(&self.reading)?;
        Ok(Read::Done(Outcome { picture: Some(picture), damage: None, notes }))
    }

    fn with_example<T>(&self, work: impl FnOnce(&Stream) -> error::Result<T>) -> error::Result<T> {
        let example = self.example.lock();
        let input =
            example.as_ref().expect("an example is opened before any file for FFmpeg is handed out").input();
        work(&main_picture(input)?)
    }
}

fn decode_with(decoder: &mut dyn PictureDecoder, store: Store, path: &Path) -> Result<Outcome> {
    let Store::File { file, start: offset, len } = store else {
        unreachable!("only files are left to FFmpeg")
    };
    let mut packet = Packet::empty();
    packet.set_flags(Flags::KEY);
    let deferred = Some(DeferredPacket { len: len as usize, file, offset });
    match decoder.send(Some(CodedPicture { packet, deferred, fault: None })) {
        Err(Error::Unreadable(cause)) => return Err(damaged!("{cause}")),
        sent => sent?,
    }
    let (mut damage, mut picture) = (None, None);
    loop {
        match decoder.receive()? {
            Received::Picture(_) if picture.is_some() => return Err(StillProblem::SeveralPictures.into()),
            Received::Picture(decoded) => {
                (damage, picture) = (damage.or(decoded.damage), Some(decoded.picture))
            }
            Received::Lost(cause) => _ = damage.get_or_insert(cause),
            Received::NeedsInput => decoder.send(None)?,
            Received::End => break,
        }
    }
    let damage = damage.or_else(|| picture.is_none().then(|| "it holds no picture".into()));
    let damage = damage.map(|cause| Fault::Damaged(cause).in_file(path)).transpose()?;
    Ok(Outcome { picture, damage, notes: Vec::new() })
}
