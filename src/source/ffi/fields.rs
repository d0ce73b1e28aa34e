//! Fields of FFmpeg's structures. Codes from a file are read as integers, since the bindings' enums
//! may lack them.

use std::{ffi::c_int, ptr};

use ffmpeg_next::{
    Packet, Rational, Stream, codec, ffi::*, filter, format::context::Input, frame, packet::Ref,
};

use crate::picture::FieldOrder;

/// A picture's tags, as FFmpeg's codes.
#[derive(Clone, Copy)]
pub struct Tags {
    pub primaries: c_int,
    pub transfer: c_int,
    pub matrix: c_int,
    pub range: c_int,
    pub chroma_location: c_int,
}

/// Reads the tags from a frame or from codec parameters, which name the matrix differently.
macro_rules! tags {
    ($from:expr, $matrix:ident) => {
        Tags {
            primaries: *(&raw const (*$from).color_primaries).cast(),
            transfer: *(&raw const (*$from).color_trc).cast(),
            matrix: *(&raw const (*$from).$matrix).cast(),
            range: *(&raw const (*$from).color_range).cast(),
            chroma_location: *(&raw const (*$from).chroma_location).cast(),
        }
    };
}

macro_rules! set_tags {
    ($to:expr, $matrix:ident, $tags:expr) => {{
        *(&raw mut (*$to).color_primaries).cast() = $tags.primaries;
        *(&raw mut (*$to).color_trc).cast() = $tags.transfer;
        *(&raw mut (*$to).$matrix).cast() = $tags.matrix;
        *(&raw mut (*$to).color_range).cast() = $tags.range;
        *(&raw mut (*$to).chroma_location).cast() = $tags.chroma_location;
    }};
}

/// H.273's code for primaries, a transfer or a matrix that is not stated.
const UNSPECIFIED: c_int = 2;

impl Default for Tags {
    fn default() -> Self {
        Self {
            primaries: UNSPECIFIED,
            transfer: UNSPECIFIED,
            matrix: UNSPECIFIED,
            range: 0,
            chroma_location: 0,
        }
    }
}

impl Tags {
    /// These tags, with those of `stated` in place of any that are unspecified.
    pub fn or(self, stated: Self) -> Self {
        // For primaries and transfer, 0 is reserved and means no more than "unspecified" does.
        let code = |own, stated| if matches!(own, 0 | UNSPECIFIED) && stated != 0 { stated } else { own };
        Self {
            primaries: code(self.primaries, stated.primaries),
            transfer: code(self.transfer, stated.transfer),
            matrix: if self.matrix == UNSPECIFIED { stated.matrix } else { self.matrix },
            range: if self.range == 0 { stated.range } else { self.range },
            chroma_location: if self.chroma_location == 0 {
                stated.chroma_location
            } else {
                self.chroma_location
            },
        }
    }

    pub fn of(picture: &frame::Video) -> Self {
        // SAFETY: the frame is live, and each field is a C enum.
        unsafe { tags!(picture.as_ptr(), colorspace) }
    }
}

pub fn set_picture_tags(picture: &mut frame::Video, tags: Tags, pixel_aspect: Rational) {
    // SAFETY: the frame is live, and each field is a C enum that is never read as a Rust one.
    unsafe {
        let to = picture.as_mut_ptr();
        set_tags!(to, colorspace, tags);
        (*to).sample_aspect_ratio = pixel_aspect.into();
    }
}

/// What the container says about a stream.
#[derive(Clone, Copy)]
pub struct StreamFacts {
    pub size: (u32, u32),
    pub tags: Tags,
    pub pixel_aspect: Rational,
    /// The pixel aspect that the decoder gave the first frame.
    pub coded_pixel_aspect: Rational,
    pub field_order: FieldOrder,
    /// Whether pictures come out of the decoder in another order than their packets go in.
    pub reorders: bool,
    pub frame_rate: Rational,
    /// An `AVPixelFormat` or `AVSampleFormat`.
    pub format: c_int,
    pub sample_bits: c_int,
    pub sample_rate: c_int,
    pub channels: c_int,
}

impl Default for StreamFacts {
    /// Those of a stream about which nothing is stated.
    fn default() -> Self {
        let unknown = Rational(0, 1);
        Self {
            size: (0, 0),
            tags: Tags::default(),
            pixel_aspect: unknown,
            coded_pixel_aspect: unknown,
            field_order: FieldOrder::Progressive,
            reorders: false,
            frame_rate: unknown,
            format: -1,
            sample_bits: 0,
            sample_rate: 0,
            channels: 0,
        }
    }
}

impl StreamFacts {
    pub fn of(input: &Input, stream: &Stream) -> Self {
        use AVFieldOrder::*;
        // SAFETY: the stream belongs to the open input, and FFmpeg only reads through these pointers.
        unsafe {
            let raw = stream.as_ptr().cast_mut();
            let parameters = (*raw).codecpar;
            let layout = &(*parameters).ch_layout;
            Self {
                size: ((*parameters).width as u32, (*parameters).height as u32),
                tags: tags!(parameters, color_space),
                pixel_aspect: (*raw).sample_aspect_ratio.into(),
                coded_pixel_aspect: (*parameters).sample_aspect_ratio.into(),
                reorders: (*parameters).video_delay > 0,
                field_order: match (*parameters).field_order {
                    AV_FIELD_TT | AV_FIELD_TB => FieldOrder::TopFirst,
                    AV_FIELD_BB | AV_FIELD_BT => FieldOrder::BottomFirst,
                    _ => FieldOrder::Progressive,
                },
                frame_rate: av_guess_frame_rate(input.as_ptr().cast_mut(), raw, ptr::null_mut()).into(),
                format: (*parameters).format,
                sample_bits: (*parameters).bits_per_raw_sample,
                sample_rate: (*parameters).sample_rate,
                channels: layout.nb_channels,
            }
        }
    }
}

/// The `AVChannel` of each of the stream's channels, which is negative where it is not known.
pub fn channels(stream: &Stream) -> Vec<c_int> {
    // SAFETY: the layout is the open stream's. The function returns a C enum, which is an `int`, and
    // is called as returning one, since the bindings' enum lacks some of its values.
    unsafe {
        let layout = &(*(*stream.as_ptr()).codecpar).ch_layout;
        let channel = std::mem::transmute::<
            unsafe extern "C" fn(*const AVChannelLayout, u32) -> AVChannel,
            unsafe extern "C" fn(*const AVChannelLayout, u32) -> c_int,
        >(av_channel_layout_channel_from_index);
        (0..layout.nb_channels.max(0) as u32).map(|index| channel(layout, index)).collect()
    }
}

/// Runs `probe`, and puts back the container's colour tags wherever it leaves a stream with none.
///
/// Probing gives each stream its decoder's tags, and before FFmpeg 7.1 also its decoder's lack of them.
pub(super) fn keeping_colour_tags<T>(input: &mut Input, probe: impl FnOnce(&mut Input) -> T) -> T {
    let parameters = |input: &Input| {
        // SAFETY: each stream belongs to the open input.
        input.streams().map(|stream| unsafe { (*stream.as_ptr()).codecpar }).collect::<Vec<_>>()
    };
    // SAFETY: the parameters live as long as the input, and each field is a C enum.
    let read = |from: *mut AVCodecParameters| unsafe { tags!(from, color_space) };
    let stated: Vec<_> = parameters(input).into_iter().map(read).collect();
    let outcome = probe(input);
    for (to, stated) in parameters(input).into_iter().zip(stated) {
        let tags = read(to).or(stated);
        // SAFETY: as above, and no field is read as a Rust enum.
        unsafe { set_tags!(to, color_space, tags) }
    }
    outcome
}

/// Runs `probe` so that FFmpeg decodes no JPEG 2000, which it does slowly, and for HT wrongly before 7.1.
///
/// Probing decodes a frame only to learn a size or a pixel format, so such streams are lent both.
pub(super) fn without_decoding_jpeg2000<T>(input: &mut Input, probe: impl FnOnce(&mut Input) -> T) -> T {
    let streams = input.streams().filter(|stream| stream.parameters().id() == codec::Id::JPEG2000);
    // SAFETY: the parameters live as long as the open input, and are the caller's to set before probing.
    let lent: Vec<_> = Vec::from_iter(streams.map(|stream| unsafe {
        let own = (*stream.as_ptr()).codecpar;
        let stated = ((*own).width, (*own).height, (*own).format);
        ((*own).width, (*own).height) = (stated.0.max(1), stated.1.max(1));
        (*own).format = AVPixelFormat::AV_PIX_FMT_RGB48LE as c_int;
        (own, stated)
    }));
    let outcome = probe(input);
    for (own, stated) in lent {
        // SAFETY: as above.
        unsafe { ((*own).width, (*own).height, (*own).format) = stated }
    }
    outcome
}

/// The container's set-up data for the stream's decoder.
pub fn extradata<'a>(stream: &'a Stream) -> &'a [u8] {
    // SAFETY: the stream owns that many bytes, if any.
    unsafe {
        let parameters = &*(*stream.as_ptr()).codecpar;
        let data = ptr::slice_from_raw_parts(parameters.extradata, parameters.extradata_size as usize);
        data.as_ref().unwrap_or_default()
    }
}

/// The codec's `AV_CODEC_PROP_*` flags.
pub fn codec_properties(id: codec::Id) -> c_int {
    // SAFETY: descriptors are static.
    unsafe { avcodec_descriptor_get(id.into()).as_ref().map_or(0, |descriptor| descriptor.props) }
}

/// Lets the demuxer pass over a stream's packets.
pub fn ignore_stream(input: &mut Input, index: usize) {
    if let Some(mut stream) = input.stream_mut(index) {
        // SAFETY: the field is the caller's to set.
        unsafe { (*stream.as_mut_ptr()).discard = AVDiscard::AVDISCARD_ALL }
    }
}

pub fn sink_frame_rate(sink: &filter::Context) -> Rational {
    // SAFETY: the sink belongs to a configured graph.
    unsafe { av_buffersink_get_frame_rate(sink.as_ptr()).into() }
}

/// The number of channels, and the samples: a slice for each channel, or one for all if interleaved.
pub fn audio_planes(sound: &frame::Audio) -> (usize, Vec<&[u8]>) {
    // SAFETY: a decoded frame has this many planes of this many bytes in `extended_data`.
    unsafe {
        let raw = &*sound.as_ptr();
        let channels = raw.ch_layout.nb_channels as usize;
        let (planes, per_plane) = if sound.is_planar() { (channels, 1) } else { (1, channels) };
        let len = sound.samples() * per_plane * sound.format().bytes();
        (
            channels,
            (0..planes).map(|plane| std::slice::from_raw_parts(*raw.extended_data.add(plane), len)).collect(),
        )
    }
}

/// The frame's channel mask; 0 if it does not say which speaker each channel is for.
pub fn speaker_mask(sound: &frame::Audio) -> u64 {
    // SAFETY: the frame is live, and the layout is only read.
    unsafe { av_channel_layout_subset(&(*sound.as_ptr()).ch_layout, u64::MAX) }
}

/// Whether an edit list leaves out the packet's frame.
pub fn is_hidden(packet: &Packet) -> bool {
    // SAFETY: the packet is live.
    unsafe { (*packet.as_ptr()).flags & AV_PKT_FLAG_DISCARD != 0 }
}

/// A frame with the size and tags of `picture`, its pixel format or else `format`, and no samples.
pub fn header_of(picture: &frame::Video, format: Option<c_int>) -> frame::Video {
    let mut header = frame::Video::empty();
    // SAFETY: both frames are live.
    unsafe {
        let (from, to) = (&*picture.as_ptr(), &mut *header.as_mut_ptr());
        av_frame_copy_props(to, from);
        (to.width, to.height, to.format) = (from.width, from.height, format.unwrap_or(from.format));
    }
    header
}

/// The MD5 sum, in hexadecimal.
pub fn digest(bytes: &[u8]) -> String {
    let mut sum = [0; 16];
    // SAFETY: the sum has 16 bytes, and the length is the slice's.
    unsafe { av_md5_sum(sum.as_mut_ptr(), bytes.as_ptr(), bytes.len() as _) };
    format!("{:032x}", u128::from_be_bytes(sum))
}
