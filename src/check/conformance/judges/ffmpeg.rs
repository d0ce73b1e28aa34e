//! FFmpeg's own decoder and demuxer, called directly so that the encoder's input code plays no part.

use std::ffi::CStr;

use ffmpeg_next::{Packet, codec, decoder, format, frame, media};

use super::{Found, Objection, expect, program::dotted_number};
use crate::{
    ColourModel, Format, Frame, Layout, Plane,
    check::conformance::{
        bounds::{Agreement, assess},
        cases::FRAME_RATE,
        coded::Coded,
    },
};

fn version() -> Result<String, String> {
    ffmpeg_next::init().map_err(|error| error.to_string())?;
    // It would print a complaint for each stream that is damaged on purpose.
    ffmpeg_next::log::set_level(ffmpeg_next::log::Level::Quiet);
    #[allow(unsafe_code)]
    // SAFETY: the function returns a static string that ends in a zero byte.
    let version = unsafe { CStr::from_ptr(ffmpeg_next::ffi::av_version_info()) }.to_string_lossy();
    Ok(dotted_number(&version).unwrap_or_else(|| version.into_owned()))
}

pub(super) fn decoder() -> Result<Found, String> {
    Ok(Found::each(version()?, |coded| {
        assess(coded, Agreement::Close, |frame| {
            let picture = decode(codec::Context::new(), &Packet::copy(&frame.codestream))?;
            samples(&picture, &coded.format)
        })
    }))
}

/// The movie must give the right pictures at the right times, and be taken for the right colour model.
pub(super) fn demuxer() -> Result<Found, String> {
    Ok(Found::each(version()?, |coded| {
        let mut input = format::input(&coded.folder.join(Coded::MOVIE))?;
        let stream = input.streams().best(media::Type::Video).ok_or("it finds no video stream")?;
        let (parameters, tick) = (stream.parameters().clone(), stream.time_base());
        expect("the codec", parameters.id(), codec::Id::JPEG2000)?;
        let packets: Vec<_> = input.packets().map(|(_, packet)| packet).collect();
        expect("the number of frames", packets.len(), coded.frames.len())?;
        let mut packets = (0..).zip(packets);
        assess(coded, Agreement::Close, |_| {
            let (index, packet) = packets.next().ok_or("a frame is missing")?;
            let time = packet.pts().map(|pts| ffmpeg_next::Rational(pts as i32, 1) * tick);
            let due = ffmpeg_next::Rational(index * FRAME_RATE.den as i32, FRAME_RATE.num as i32);
            expect("its time", time, Some(due))?;
            let picture = decode(codec::Context::from_parameters(parameters.clone())?, &packet)?;
            let model = match pixel_format(&picture).as_bytes() {
                [b'y', b'u', b'v', ..] => ColourModel::YCbCr,
                [b'x', b'y', b'z', ..] => ColourModel::Xyz,
                [b'r', b'g', b'b', ..] => ColourModel::Rgb,
                _ => ColourModel::Grey,
            };
            expect("the colour model", model, coded.format.model)?;
            samples(&picture, &coded.format)
        })
    }))
}

fn decode(context: codec::Context, packet: &Packet) -> Result<frame::Video, Objection> {
    // By name, since some builds also wrap OpenJPEG.
    let codec = decoder::find_by_name("jpeg2000").ok_or("this build has no JPEG 2000 decoder")?;
    let mut decoder = context.decoder().open_as(codec)?.video()?;
    let mut picture = frame::Video::empty();
    decoder.send_packet(packet)?;
    decoder.send_eof()?;
    decoder.receive_frame(&mut picture)?;
    Ok(picture)
}

fn pixel_format(picture: &frame::Video) -> &'static str {
    picture.format().descriptor().map_or("unknown", |descriptor| descriptor.name())
}

fn samples(picture: &frame::Video, format: &Format) -> Result<Vec<Vec<u16>>, Objection> {
    expect("the size", (picture.width(), picture.height()), (format.width, format.height))?;
    let (name, count) =
        (pixel_format(picture), picture.format().descriptor().map_or(0, |d| d.nb_components()));
    expect(&format!("the number of components in {name}"), count.into(), format.components())?;
    let mut layout = if picture.planes() > 1 { Layout::planar(format) } else { Layout::interleaved(format) };
    // The decoder moves samples to the top of the word in these formats alone.
    if ["gray16", "rgb48", "rgba64", "xyz12"].iter().any(|shifted| name.starts_with(shifted)) {
        layout.components.iter_mut().for_each(|packing| packing.shift = 16 - format.depth);
    }
    let planes =
        (0..picture.planes()).map(|index| Plane::new(picture.data(index).to_vec(), picture.stride(index)));
    Ok(Frame { planes: planes.collect() }.to_samples(format, &layout)?)
}
