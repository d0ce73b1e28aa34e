//! The parts of FFmpeg's encoders and muxers that `ffmpeg-next` has no safe wrapper for.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_int},
    os::unix::ffi::OsStrExt,
    path::Path,
    ptr,
};

use ffmpeg_next::{
    Error, Packet, Rational, codec, encoder, ffi,
    ffi::{AVCodecID, AVFieldOrder, AVMediaType, AVPacketSideData, AVPacketSideDataType, AVStream},
    filter,
    format::{Pixel, context::Output},
    frame,
};

use crate::picture::{
    self, AudioTrack, ChromaSiting, FieldOrder, Pcm, Speaker, StereoPacking, Subsampling, VideoTrack,
};

fn check(status: c_int) -> Result<(), Error> {
    if status < 0 { Err(status.into()) } else { Ok(()) }
}

fn allocated<T>(pointer: *mut T) -> Result<*mut T, Error> {
    if pointer.is_null() { Err(Error::Other { errno: libc::ENOMEM }) } else { Ok(pointer) }
}

/// The nearest ratio whose terms FFmpeg can hold.
pub fn ratio(ratio: picture::Rational) -> Rational {
    let (mut num, mut den) = (0, 1);
    // SAFETY: both outputs are live integers.
    unsafe { ffi::av_reduce(&mut num, &mut den, ratio.num.into(), ratio.den.into(), c_int::MAX.into()) };
    Rational(num, den)
}

/// Opens the file at `path` for the muxer of this name. The path may be any bytes.
pub fn open_output(path: &Path, muxer: &CStr) -> Result<Output, Error> {
    let url =
        CString::new([b"file:", path.as_os_str().as_bytes()].concat()).map_err(|_| Error::InvalidData)?;
    // SAFETY: the strings outlive the calls, and `Output` takes over the context and closes its file.
    unsafe {
        let mut context = ptr::null_mut();
        check(ffi::avformat_alloc_output_context2(&mut context, ptr::null(), muxer.as_ptr(), url.as_ptr()))?;
        // QuickTime's codes for uncompressed video are otherwise replaced by FFmpeg's own choice.
        (*context).strict_std_compliance = ffi::FF_COMPLIANCE_UNOFFICIAL;
        let output = Output::wrap(context);
        check(ffi::avio_open(&mut (*context).pb, url.as_ptr(), ffi::AVIO_FLAG_WRITE))?;
        Ok(output)
    }
}

/// Sets the tags that a codec's context and a frame share, and name differently. Codes are written as
/// integers, since the bindings' enums may lack them.
macro_rules! set_tags {
    ($to:expr, $video:expr, $chroma_location:ident) => {{
        let places = [(0, 1), (1, 1), (0, 0), (1, 0), (0, 2), (1, 2)];
        let siting = $video.chroma_siting.filter(|_| $video.format.subsampling != Subsampling::NONE);
        let location = places.iter().position(|&(x, y)| siting == Some(ChromaSiting { x, y }));
        *(&raw mut (*$to).color_primaries).cast() = c_int::from($video.colour.primaries);
        *(&raw mut (*$to).color_trc).cast() = c_int::from($video.colour.transfer);
        *(&raw mut (*$to).colorspace).cast() = c_int::from($video.colour.matrix);
        *(&raw mut (*$to).color_range).cast() = 1 + c_int::from($video.colour.full_range);
        *(&raw mut (*$to).$chroma_location).cast() = location.map_or(0, |index| index as c_int + 1);
        (*$to).sample_aspect_ratio = ratio($video.pixel_aspect).into();
    }};
}

/// Gives a context that is not open yet the size, timing and tags of `video`.
pub fn describe(context: &mut codec::Context, video: &VideoTrack, pixel: Pixel) {
    context.set_time_base(ratio(picture::Rational::new(1, video.timescale)));
    context.set_frame_rate(Some(ratio(video.frame_rate)));
    // SAFETY: the context is live, and these fields are the caller's to set.
    unsafe {
        let to = context.as_mut_ptr();
        set_tags!(to, video, chroma_sample_location);
        ((*to).codec_type, (*to).pix_fmt) = (AVMediaType::AVMEDIA_TYPE_VIDEO, pixel.into());
        ((*to).width, (*to).height) = (video.format.width as c_int, video.format.height as c_int);
        (*to).field_order = match video.field_order {
            FieldOrder::Progressive => AVFieldOrder::AV_FIELD_PROGRESSIVE,
            FieldOrder::TopFirst => AVFieldOrder::AV_FIELD_TB,
            FieldOrder::BottomFirst => AVFieldOrder::AV_FIELD_BT,
        };
    }
}

/// The parameters of QuickTime's uncompressed video with this code and this depth in its sample entry.
pub fn uncompressed_video(video: &VideoTrack, code: [u8; 4], bits: c_int) -> codec::Context {
    let (mut context, tag) = (codec::Context::new(), u32::from_le_bytes(code));
    describe(&mut context, video, Pixel::None);
    // SAFETY: the table is static and the list of tables ends with null. The context is live.
    unsafe {
        let id = ffi::av_codec_get_id([ffi::avformat_get_mov_video_tags(), ptr::null()].as_ptr(), tag);
        let to = &mut *context.as_mut_ptr();
        to.codec_id = if id == AVCodecID::AV_CODEC_ID_NONE { AVCodecID::AV_CODEC_ID_RAWVIDEO } else { id };
        (to.codec_tag, to.bits_per_coded_sample) = (tag, bits);
    }
    context
}

/// The parameters of a track's samples as they are, with the channels in WAV's order.
pub fn pcm_sound(track: &AudioTrack) -> codec::Context {
    use AVCodecID::*;
    let (mut context, speakers) = (codec::Context::new(), track.wav_order().1);
    context.set_time_base(ratio(picture::Rational::new(1, track.rate)));
    // SAFETY: the context is live, and neither kind of layout owns memory.
    unsafe {
        let to = &mut *context.as_mut_ptr();
        to.codec_type = AVMediaType::AVMEDIA_TYPE_AUDIO;
        to.codec_id = match track.pcm {
            Pcm::U8 => AV_CODEC_ID_PCM_U8,
            Pcm::S16 => AV_CODEC_ID_PCM_S16LE,
            Pcm::S24 => AV_CODEC_ID_PCM_S24LE,
            Pcm::S32 => AV_CODEC_ID_PCM_S32LE,
            Pcm::F32 => AV_CODEC_ID_PCM_F32LE,
            Pcm::F64 => AV_CODEC_ID_PCM_F64LE,
        };
        (to.sample_rate, to.block_align) = (track.rate as c_int, track.block_align() as c_int);
        to.bits_per_coded_sample = 8 * track.pcm.bytes() as c_int;
        to.ch_layout.nb_channels = track.channels.into();
        if let Some(mask) = Speaker::mask(&speakers).filter(|_| speakers.len() == usize::from(track.channels))
        {
            ffi::av_channel_layout_from_mask(&mut to.ch_layout, mask.into());
        }
    }
    context
}

/// Adds a stream with the parameters of `context`, and with the tags of `video` that those lack.
pub fn add_video(output: &mut Output, context: &mut codec::Context, video: &VideoTrack) -> Result<(), Error> {
    // SAFETY: the new stream belongs to the output. The context frees the list and each of its buffers,
    // all of which come from FFmpeg's allocator and have the sizes that are stated.
    unsafe {
        let stream = allocated(ffi::avformat_new_stream(output.as_mut_ptr(), ptr::null()))?;
        let own = &mut *context.as_mut_ptr();
        // From FFmpeg 6.1 side data is among the parameters, and before that it is the stream's.
        for (kind, bytes) in side_data(video) {
            let (count, size) = (own.nb_coded_side_data as usize, size_of::<AVPacketSideData>());
            own.coded_side_data =
                allocated(ffi::av_realloc_array(own.coded_side_data.cast(), count + 1, size))?.cast();
            let data = allocated(ffi::av_memdup(bytes.as_ptr().cast(), bytes.len()))?.cast();
            own.coded_side_data.add(count).write(AVPacketSideData { data, size: bytes.len(), type_: kind });
            own.nb_coded_side_data += 1;
            let on_stream = {
                #[allow(unused_imports)]
                use ffmpeg_next::ffi::*;
                av_stream_new_side_data(stream, kind, bytes.len())
            };
            if !on_stream.is_null() {
                on_stream.copy_from(bytes.as_ptr(), bytes.len());
            }
        }
        check(ffi::avcodec_parameters_from_context((*stream).codecpar, own))?;
        ((*stream).time_base, (*stream).avg_frame_rate) = (own.time_base, own.framerate);
        ((*stream).sample_aspect_ratio, (*stream).disposition) =
            (own.sample_aspect_ratio, ffi::AV_DISPOSITION_DEFAULT);
    }
    Ok(())
}

/// FFmpeg 8 has no such function. Where there is one, importing it hides this.
#[allow(dead_code)]
unsafe fn av_stream_new_side_data(_: *mut AVStream, _: AVPacketSideDataType, _: usize) -> *mut u8 {
    ptr::null_mut()
}

/// The tags as FFmpeg's structures, which are all 32-bit integers.
fn side_data(video: &VideoTrack) -> Vec<(AVPacketSideDataType, Vec<u8>)> {
    use {AVPacketSideDataType::*, StereoPacking::*};
    let bytes = |fields: &[i32]| bytemuck::cast_slice(fields).to_vec();
    let mastering = video.mastering.map(|display| {
        let points = [2, 0, 1, 3].into_iter().flat_map(|point| display.chromaticities[point]);
        let light = [display.min_luminance, display.max_luminance].map(|units| [units as i32, 10_000]);
        bytes(&Vec::from_iter(
            points.map(|units| [units.into(), 50_000]).chain(light).chain([[1, 1]]).flatten(),
        ))
    });
    let light =
        video.light_level.map(|level| bytes(&[level.max_content.into(), level.max_frame_average.into()]));
    let packings = [SideBySide, TopBottom, Frames, Checkerboard, SideBySideQuincunx, Rows, Columns];
    let stereo = video.stereo.and_then(|stereo| {
        let kind = packings.iter().position(|&packing| packing == stereo.packing)? as i32 + 1;
        // Later versions have further fields, in which a ratio of 0/0 or a zero means unset.
        Some(bytes(&[[kind, stereo.right_first.into()], [0; 2], [0; 2], [0; 2], [0; 2], [0; 2]].concat()))
    });
    let all = [
        (AV_PKT_DATA_DISPLAYMATRIX, (video.matrix != VideoTrack::UPRIGHT).then(|| bytes(&video.matrix))),
        (AV_PKT_DATA_MASTERING_DISPLAY_METADATA, mastering),
        (AV_PKT_DATA_CONTENT_LIGHT_LEVEL, light),
        (AV_PKT_DATA_STEREO3D, stereo),
        (AV_PKT_DATA_ICC_PROFILE, video.icc_profile.clone().filter(|profile| !profile.is_empty())),
    ];
    all.into_iter().filter_map(|(kind, bytes)| Some((kind, bytes?))).collect()
}

/// Adds a stream with the parameters of `context`. Gives its index.
pub fn add_sound(output: &mut Output, context: &codec::Context, plays: bool) -> Result<usize, Error> {
    // SAFETY: the new stream belongs to the output, and the context is only read.
    unsafe {
        let stream = &mut *allocated(ffi::avformat_new_stream(output.as_mut_ptr(), ptr::null()))?;
        check(ffi::avcodec_parameters_from_context(stream.codecpar, context.as_ptr()))?;
        stream.time_base = context.time_base().into();
        stream.disposition = if plays { ffi::AV_DISPOSITION_DEFAULT } else { 0 };
        Ok(stream.index as usize)
    }
}

/// The packets that an encoder has ready.
pub fn ready_packets(encoder: &mut encoder::Encoder) -> Result<Vec<Packet>, Error> {
    let mut packets = Vec::new();
    loop {
        let mut packet = Packet::empty();
        match encoder.receive_packet(&mut packet) {
            Ok(()) => packets.push(packet),
            Err(Error::Eof | Error::Other { errno: libc::EAGAIN }) => return Ok(packets),
            Err(error) => return Err(error),
        }
    }
}

/// Makes pictures for an encoder, with a track's tags.
pub struct PictureMaker {
    tags: frame::Video,
    pixel: Pixel,
    size: (u32, u32),
}

impl PictureMaker {
    pub fn new(video: &VideoTrack, pixel: Pixel) -> Result<Self, Error> {
        // Versions keep the field order in different fields, so a filter sets it.
        let order = match video.field_order {
            FieldOrder::Progressive => "prog",
            FieldOrder::TopFirst => "tff",
            FieldOrder::BottomFirst => "bff",
        };
        let (mut graph, mut tags) = (filter::Graph::new(), frame::Video::empty());
        let mut sink = graph.add(&filter::find("buffersink").ok_or(Error::FilterNotFound)?, "out", "")?;
        graph.input("out", 0)?.parse(&format!("nullsrc=s=2x2,setfield={order}"))?;
        graph.validate()?;
        sink.sink().frame(&mut tags)?;
        tags.set_kind(ffmpeg_next::picture::Type::None);
        // SAFETY: the frame is live, and the new side data has the size that was asked for.
        unsafe {
            let to = tags.as_mut_ptr();
            set_tags!(to, video, chroma_location);
            if let Some(profile) = &video.icc_profile {
                let kind = ffi::AVFrameSideDataType::AV_FRAME_DATA_ICC_PROFILE;
                let data = allocated(ffi::av_frame_new_side_data(to, kind, profile.len()))?;
                (*data).data.copy_from(profile.as_ptr(), profile.len());
            }
        }
        Ok(Self { tags, pixel, size: (video.format.width, video.format.height) })
    }

    /// A new picture, whose planes `fill` gets with their strides. They start as zeros.
    pub fn make<E: From<Error>>(
        &self,
        fill: impl FnOnce(&mut [(&mut [u8], usize)]) -> Result<(), E>,
    ) -> Result<frame::Video, E> {
        let mut picture = frame::Video::empty();
        picture.set_format(self.pixel);
        picture.set_width(self.size.0);
        picture.set_height(self.size.1);
        // SAFETY: both frames are live. The planes of a new frame do not overlap, and each has its stride
        // times its height in bytes, which are initialised here.
        let mut planes = unsafe {
            check(ffi::av_frame_get_buffer(picture.as_mut_ptr(), 0))?;
            check(ffi::av_frame_copy_props(picture.as_mut_ptr(), self.tags.as_ptr()))?;
            Vec::from_iter((0..picture.planes()).map(|plane| {
                let (data, stride) = ((*picture.as_ptr()).data[plane], picture.stride(plane));
                let len = stride * picture.plane_height(plane) as usize;
                data.write_bytes(0, len);
                (std::slice::from_raw_parts_mut(data, len), stride)
            }))
        };
        fill(&mut planes)?;
        Ok(picture)
    }
}
