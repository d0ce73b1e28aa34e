//! The process that calls nvJPEG2000. Its handles last until it exits.
#![allow(unsafe_code)]

use std::{
    ffi::{OsString, c_void},
    fs,
    io::Write,
    path::{Path, PathBuf},
    ptr, thread,
    time::Duration,
};

use crossbeam_channel::RecvTimeoutError;

use super::{PICTURE, REFUSED, UNSUPPORTED, pictures::pgx_header};
use crate::{
    check::nvjpeg2000::{Api, ComponentInfo, Failure, Handle, Image, ImageInfo, PIXEL_U8, PIXEL_U16},
    gpu::{Buffer, Gpu, Stream},
};

type Error = Box<dyn std::error::Error + Send + Sync>;

/// Decodes codestreams for [`run`](crate::check::conformance::run), which gives the `arguments`: a
/// number of threads, then files. Returns the library's version. The process must then end.
pub fn serve(arguments: &[OsString]) -> Result<String, Error> {
    const TIME_LIMIT: Duration = Duration::from_secs(20);
    let (threads, files) = arguments.split_first().ok_or("the number of threads is missing")?;
    let api = Api::get()?;
    let gpu = Gpu::open(0, None)?;
    let (queue, waiting) = crossbeam_channel::unbounded();
    files.iter().try_for_each(|file| queue.send(PathBuf::from(file)))?;
    drop(queue);
    let (report, reports) = crossbeam_channel::unbounded();
    for _ in 0..threads.to_string_lossy().parse::<usize>()?.min(files.len()).max(1) {
        let (gpu, waiting, report) = (gpu.clone(), waiting.clone(), report.clone());
        thread::spawn(move || {
            let work = || {
                let mut decoder = Decoder::new(api, &gpu)?;
                waiting.iter().try_for_each(|file| decoder.answer(&file).map(|()| drop(report.send(Ok(())))))
            };
            drop(report.send(work()));
        });
    }
    drop(report);
    loop {
        match reports.recv_timeout(TIME_LIMIT) {
            Ok(result) => result?,
            Err(RecvTimeoutError::Timeout) => return Err("the decoder hangs".into()),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    Ok(api.version()?.map(|part| part.to_string()).join("."))
}

struct Decoder {
    api: &'static Api,
    handle: Handle,
    state: Handle,
    parser: Handle,
    stream: Stream,
    output: Buffer<u8>,
}

impl Decoder {
    fn new(api: &'static Api, gpu: &Gpu) -> Result<Self, Error> {
        // The library's CUDA runtime takes the primary context, which this binds to the thread.
        gpu.bind()?;
        let (stream, output) = (Stream::new(gpu)?, Buffer::new(gpu, 1 << 20)?);
        let [mut handle, mut state, mut parser] = [ptr::null_mut(); 3];
        // SAFETY: each call writes one handle, and `handle` is live when it is passed on.
        unsafe {
            api.create_decoder(&mut handle)?;
            api.create_decode_state(handle, &mut state)?;
            api.create_parser(&mut parser)?;
        }
        Ok(Self { api, handle, state, parser, stream, output })
    }

    /// Writes the answer for one file. An error means that the GPU can no longer be trusted.
    fn answer(&mut self, file: &Path) -> Result<(), Error> {
        let codestream = fs::read(file)?;
        let (kind, bytes) = match self.decode(&codestream).map_err(|error| error.downcast::<Failure>()) {
            Ok(picture) => (PICTURE, picture),
            Err(Ok(failure)) => {
                // After a fault in a kernel, this fails too, and no other stream takes the blame.
                self.stream.spin().map_err(|error| format!("{failure}: {error}"))?;
                // New handles, as a refusal may leave the old ones half set up.
                // SAFETY: each call writes one handle, and `self.handle` is live.
                unsafe {
                    self.api.create_parser(&mut self.parser)?;
                    self.api.create_decode_state(self.handle, &mut self.state)?;
                }
                (
                    if failure.is_unsupported() { UNSUPPORTED } else { REFUSED },
                    failure.to_string().into_bytes(),
                )
            }
            Err(Err(fatal)) => return Err(fatal),
        };
        // Whole or not at all, since another thread may bring the process down.
        let partial = file.with_extension("nv-partial");
        fs::write(&partial, bytes)?;
        Ok(fs::rename(partial, file.with_extension(kind))?)
    }

    /// The components, as one PGX file after another.
    fn decode(&mut self, codestream: &[u8]) -> Result<Vec<u8>, Error> {
        /// As `cudaMallocPitch` would align rows.
        const ROW_ALIGNMENT: usize = 512;
        let components = self.parse(codestream)?;
        let wide = components.iter().any(|component| component.precision > 8);
        let sample_bytes = if wide { 2 } else { 1 };
        // Every plane gets the room of the largest, and a spare row, should the library write whole units.
        let width = components.iter().map(|component| component.width as usize).max().unwrap_or(0);
        let height = components.iter().map(|component| component.height as usize).max().unwrap_or(0);
        let pitch = (width * sample_bytes).next_multiple_of(ROW_ALIGNMENT);
        let plane_bytes = pitch * (height + 1);
        let total = plane_bytes * components.len();
        self.stream.reserve(&mut self.output, total)?;
        // So that a sample which the library leaves unwritten cannot be right from the stream before.
        let mut samples = vec![0; total];
        self.stream.upload(&[(self.output.view(), &samples)])?;

        let base = self.output.view().address();
        let planes = (0..components.len()).map(|index| (base as usize + index * plane_bytes) as *mut c_void);
        let (mut planes, mut pitches) = (planes.collect::<Vec<_>>(), vec![pitch; components.len()]);
        let mut image = Image {
            planes: planes.as_mut_ptr(),
            pitches: pitches.as_mut_ptr(),
            pixel_type: if wide { PIXEL_U16 } else { PIXEL_U8 },
            components: components.len() as u32,
        };
        // SAFETY: `image` gives each parsed component room for all its rows on the GPU. It and
        // `codestream` outlive the work, which ends at the synchronisation below.
        let queued = unsafe {
            self.api.decode(self.handle, self.state, self.parser, &mut image, self.stream.handle())
        };
        self.stream.spin()?;
        queued?;
        self.stream.download(&mut [(self.output.view(), &mut samples)])?;

        let mut file = Vec::new();
        for (component, plane) in components.iter().zip(samples.chunks(plane_bytes)) {
            let (width, height) = (component.width as usize, component.height as usize);
            writeln!(file, "{}", pgx_header(width, height, component.precision.into()))?;
            for row in plane.chunks(pitch).take(height) {
                file.extend(row.chunks(sample_bytes).take(width).flat_map(|sample| sample.iter().rev()));
            }
        }
        Ok(file)
    }

    fn parse(&mut self, codestream: &[u8]) -> Result<Vec<ComponentInfo>, Failure> {
        let mut image = ImageInfo::default();
        // SAFETY: the handles are live, the length is the slice's, and the structures are the header's.
        unsafe {
            self.api.parse(self.handle, codestream.as_ptr(), codestream.len(), 0, 0, self.parser)?;
            self.api.image_info(self.parser, &mut image)?;
            let component = |index| {
                let mut component = ComponentInfo::default();
                self.api.component_info(self.parser, &mut component, index).map(|()| component)
            };
            (0..image.components).map(component).collect()
        }
    }
}
