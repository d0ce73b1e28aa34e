//! OpenJPH's decoder.

use std::{mem, ptr, slice};

use super::{Api, Handle, api};
use crate::{
    bench::{
        Attempt,
        decoding::{CodedClip, Samples},
        peer::timing::{PeerCodec, PeerDecoder},
    },
    codestream::Codestream,
};

/// `mem_infile`. Its constructor is inline, so the library has none to call.
#[repr(C)]
pub(super) struct InputFile {
    methods: usize,
    start: *const u8,
    position: *const u8,
    size: usize,
}

pub(in crate::bench::peer) struct OpenJphDecoder<'a> {
    api: &'static Api,
    coded: &'a CodedClip,
    codestream: Handle,
    /// The codestream keeps its address.
    file: Box<InputFile>,
    is_open: bool,
    /// Under a colour transform it gives a row of each component in turn, and otherwise whole planes.
    is_planar: bool,
    samples: Samples,
}

impl<'a> OpenJphDecoder<'a> {
    pub fn new(coded: &'a CodedClip) -> Attempt<Self> {
        let (api, format) = (api()?, &coded.format);
        let headers = Codestream::parse(&coded.codestreams[0])?;
        // It would throw an exception, which would end the process.
        if headers.size.rsiz & HT_CAPABILITY == 0 || headers.coding.layers > 1 {
            return Err("it decodes only HT codestreams with one layer".into());
        }
        let mut codestream = ptr::null_mut();
        // SAFETY: the constructor gets room for its class.
        unsafe { (api.new)(&raw mut codestream) };
        let plane = |(width, height)| vec![0; width * height];
        Ok(Self {
            api,
            coded,
            codestream,
            file: Box::new(InputFile {
                methods: api.input_file_methods,
                start: ptr::null(),
                position: ptr::null(),
                size: 0,
            }),
            is_open: false,
            is_planar: !headers.coding.colour_transform,
            samples: (0..format.components()).map(|index| plane(format.component_size(index))).collect(),
        })
    }
}

/// The bit of Rsiz that announces a CAP marker, which our codestreams have only for HT.
const HT_CAPABILITY: u16 = 0x4000;

impl PeerCodec for OpenJphDecoder<'_> {
    const NEEDS_WARMING: bool = true;

    fn submit(&mut self, frame: usize) -> Attempt<()> {
        let (api, format, codestream) = (self.api, &self.coded.format, &raw mut self.codestream);
        let bytes = &self.coded.codestreams[frame];
        let mask = (1 << format.depth) - 1;
        let least = if format.signed { -1 << (format.depth - 1) } else { 0 };
        let planes = self.samples.iter_mut().enumerate();
        let mut rows =
            Vec::from_iter(planes.map(|(index, all)| all.chunks_mut(format.component_size(index).0)));
        // SAFETY: the calls come in the order that the library documents, on a codestream of a kind that
        // it takes, so it throws nothing. Each line holds a row of the component that it names.
        unsafe {
            if mem::replace(&mut self.is_open, true) {
                (api.restart)(codestream);
            }
            (api.open_input)(&raw mut *self.file, bytes.as_ptr(), bytes.len());
            (api.read_headers)(codestream, &raw mut *self.file);
            (api.set_planar)(codestream, self.is_planar);
            (api.create)(codestream);
            for _ in 0..rows.iter().map(ExactSizeIterator::len).sum() {
                let mut component = 0;
                let line = (api.pull)(codestream, &raw mut component);
                let row = rows[component as usize].next().ok_or("it gave too many rows")?;
                let values = slice::from_raw_parts((*line).samples, row.len());
                // It leaves clipping to its caller.
                let clip = |value: i32| (value.clamp(least, least + mask) & mask) as u16;
                row.iter_mut().zip(values).for_each(|(to, &value)| *to = clip(value));
            }
            (api.close)(codestream);
        }
        Ok(())
    }

    fn collect(&mut self) -> Attempt<&[u8]> {
        Ok(&[])
    }
}

impl PeerDecoder for OpenJphDecoder<'_> {
    fn last_picture(&mut self) -> Attempt<Samples> {
        Ok(mem::take(&mut self.samples))
    }
}

impl Drop for OpenJphDecoder<'_> {
    fn drop(&mut self) {
        // SAFETY: it was constructed, and is not used again.
        unsafe { (self.api.drop)(&raw mut self.codestream) };
    }
}
