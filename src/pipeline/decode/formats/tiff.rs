//! Uncompressed TIFF. FFmpeg's encoder can write neither signed samples nor an ICC profile.

use std::io::Cursor;

use tiff::{
    Directory, TiffResult,
    encoder::{Rational, TiffEncoder},
    tags::{Tag, Type},
};

use super::plan::{Packed, Plan, Planning, copies, without_ycbcr};
use crate::{
    picture::{ColourModel, Format, Frame, Layout, VideoTrack},
    pipeline::decode::{
        conversion::{Conversion, write_row},
        error::{Error, Result},
    },
};

pub fn plan(planning: &mut Planning) -> Result<Plan> {
    let format = planning.video().format;
    if format.signed && format.model == ColourModel::YCbCr {
        return Err(planning.refusal());
    }
    let mut conversion =
        planning.convert_to(without_ycbcr(Format { depth: format.depth.next_multiple_of(8), ..format }))?;
    planning.kept.extend(["ICC profile", "premultiplied alpha", "pixel aspect"]);
    let video = planning.video().clone();
    Ok(planning.finish(
        None,
        copies(move |frame, _| Ok(Packed::Bytes(vec![file(&mut conversion, frame, &video)?.into()]))),
    ))
}

fn file(conversion: &mut Conversion, frame: &Frame, video: &VideoTrack) -> Result<Vec<u8>> {
    /// Room for the header and the tags, so that the buffer need not grow.
    const TAG_BYTES: usize = 1024;
    let failed = |error: tiff::TiffError| Error::Tiff(error.to_string());
    let (format, layout) = (video.format, Layout::interleaved(&video.format));
    let mut row = vec![0u8; format.width as usize * layout.components[0].step];
    let len = row.len() * format.height as usize;
    let mut bytes =
        Cursor::new(Vec::with_capacity(len + TAG_BYTES + video.icc_profile.as_ref().map_or(0, Vec::len)));
    let mut encoder = TiffEncoder::new(&mut bytes).map_err(failed)?;
    let mut directory = encoder.image_directory().map_err(failed)?;
    let mut start = Ok(u64::MAX);
    conversion.for_each_row(frame, |_, rows| {
        layout
            .components
            .iter()
            .zip(rows)
            .for_each(|(packing, samples)| write_row(packing, samples, &mut row));
        if let Ok(first) = start {
            start = directory.write_data(&row[..]).map(|offset| offset.min(first));
        }
    })?;
    let write_tags = || -> TiffResult<()> {
        let each = |value: u16| vec![value; format.components()];
        directory.write_tag(Tag::ImageWidth, format.width)?;
        directory.write_tag(Tag::ImageLength, format.height)?;
        directory.write_tag(Tag::BitsPerSample, &each(format.depth as u16)[..])?;
        directory.write_tag(Tag::SampleFormat, &each(if format.signed { 2 } else { 1 })[..])?;
        directory.write_tag(Tag::SamplesPerPixel, format.components() as u16)?;
        directory
            .write_tag(Tag::PhotometricInterpretation, 2 - u16::from(format.model == ColourModel::Grey))?;
        directory.write_tag(Tag::Compression, 1u16)?;
        directory.write_tag(Tag::StripOffsets, start? as u32)?;
        directory.write_tag(Tag::RowsPerStrip, format.height)?;
        directory.write_tag(Tag::StripByteCounts, len as u32)?;
        // With no unit, the resolutions give only the pixel aspect.
        directory.write_tag(Tag::ResolutionUnit, 1u16)?;
        directory.write_tag(Tag::XResolution, Rational { n: video.pixel_aspect.den, d: 1 })?;
        directory.write_tag(Tag::YResolution, Rational { n: video.pixel_aspect.num, d: 1 })?;
        if format.alpha {
            directory.write_tag(Tag::ExtraSamples, 2 - u16::from(video.premultiplied_alpha))?;
        }
        if let Some(profile) = &video.icc_profile {
            let entry = directory.write_entry_bytes(Type::UNDEFINED, profile)?;
            directory.extend_from(&Directory::from_iter([(Tag::IccProfile, entry)]));
        }
        directory.finish()
    };
    write_tags().map_err(failed)?;
    Ok(bytes.into_inner())
}
