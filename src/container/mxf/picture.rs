//! Picture descriptors for JPEG 2000 (SMPTE ST 422).

use super::{
    colour,
    klv::{Label, batch},
    labels, property,
    raster::with_raster,
    set::{Class, Set},
    standard::Standard,
};
use crate::{
    codestream::{Codestream, Marker, Rsiz},
    container::error::{Error, Result},
    picture::{ColourModel, FieldOrder, Format, VideoTrack},
};

/// Part 1 with no profile. The last two bytes name a profile.
const JPEG_2000: Label = Label::new(0x04010107_04010202_03010100);

/// The descriptor of a track whose frames are all coded like `codestream`.
pub(crate) fn picture_descriptor(standard: Standard, video: &VideoTrack, codestream: &[u8]) -> Result<Set> {
    let headers = Codestream::parse(codestream).map_err(Error::NotCodestream)?;
    let is_progressive = video.field_order == FieldOrder::Progressive;
    let container = match standard {
        Standard::Imf if is_progressive => labels::JPEG_2000_PROGRESSIVE,
        _ => labels::JPEG_2000_FRAMES,
    };
    // Cinema's descriptors have no more than the servers of its first years knew.
    let is_full = standard != Standard::Dcp;
    let parameters = parameters(&headers, codestream)
        .with_some(&property::J2C_LAYOUT, is_full.then(|| layout(video.format)));
    let [primaries, transfer, matrix] = colour::labels(video.colour).map(|label| label.filter(|_| is_full));
    let light = video.light_level.filter(|_| standard == Standard::Archive);
    let descriptor = with_raster(samples(video, standard), video, standard)
        .with_sets(&property::SUB_DESCRIPTORS, [parameters])
        .with(&property::SAMPLE_RATE, video.frame_rate.in_lowest_terms())
        .with(&property::CONTAINER_FORMAT, container)
        .with(&property::PICTURE_COMPRESSION, compression(Rsiz(headers.size.rsiz)))
        .with_some(&property::COLOR_PRIMARIES, primaries)
        .with_some(&property::TRANSFER_CHARACTERISTIC, transfer)
        .with_some(&property::CODING_EQUATIONS, matrix)
        .with_some(&property::MAX_CLL, light.map(|light| light.max_content))
        .with_some(&property::MAX_FALL, light.map(|light| light.max_frame_average));
    Ok(video.mastering.filter(|_| is_full).into_iter().fold(descriptor, colour::with_mastering))
}

/// The names of the properties of a picture descriptor that one of its codestreams contradicts.
pub(crate) fn descriptor_mismatches(descriptor: &Set, codestream: &[u8]) -> Vec<&'static str> {
    let Ok(headers) = Codestream::parse(codestream) else { return vec![property::PICTURE_COMPRESSION.name] };
    let stated = descriptor.sub_descriptors().iter().filter(|set| set.class == Class::JPEG_2000);
    let size = Set::new(descriptor.class)
        .with(&property::STORED_WIDTH, headers.size.width())
        .with(&property::STORED_HEIGHT, headers.size.height());
    let parameters = parameters(&headers, codestream);
    let pairs = stated.map(|stated| (stated, &parameters)).chain([(descriptor, &size)]);
    let differing = pairs.flat_map(|(stated, found)| {
        found.items.iter().filter(|item| stated.item(item.property).is_some_and(|it| it.bytes != item.bytes))
    });
    differing.map(|item| item.property.name).collect()
}

/// Whether a descriptor is of JPEG 2000 pictures.
pub(crate) fn is_jpeg_2000(descriptor: &Set) -> bool {
    let is = |property, family| descriptor.get(property).is_some_and(|label: Label| label.shares(family, 14));
    is(&property::CONTAINER_FORMAT, labels::JPEG_2000_FRAMES) || is(&property::PICTURE_COMPRESSION, JPEG_2000)
}

/// The model that a descriptor's list of components states.
pub(crate) fn listed_model(descriptor: &Set) -> Option<ColourModel> {
    let coded = descriptor.sub_descriptors().iter().find_map(|set| set.get(&property::J2C_LAYOUT));
    match coded.or_else(|| descriptor.get::<Vec<u8>>(&property::PIXEL_LAYOUT))?[..] {
        [b'R', ..] => Some(ColourModel::Rgb),
        [b'Y', _, b'U', ..] => Some(ColourModel::YCbCr),
        [0xD8, ..] => Some(ColourModel::Xyz),
        _ => None,
    }
}

/// A descriptor of the class that fits the colour model, with the depth and the range.
fn samples(video: &VideoTrack, standard: Standard) -> Set {
    let Format { depth, subsampling, model, alpha, .. } = video.format;
    let [black, white, colours] = match video.colour.full_range {
        true => [0, (1u32 << depth) - 1, 1 << depth],
        false => [16 << (depth - 8), 235 << (depth - 8), (224 << (depth - 8)) + 1],
    };
    if matches!(model, ColourModel::Rgb | ColourModel::Xyz) {
        return Set::new(Class::RGBA_DESCRIPTOR)
            .with(&property::COMPONENT_MAX_REF, white)
            .with(&property::COMPONENT_MIN_REF, black)
            .with_some(&property::SCANNING_DIRECTION, (standard != Standard::Dcp).then_some(0u8))
            .with(&property::PIXEL_LAYOUT, layout(video.format));
    }
    const UNKNOWN_SITING: u8 = 255;
    let siting = video.chroma_siting.and_then(|siting| colour::siting_code(siting, subsampling));
    Set::new(Class::CDCI_DESCRIPTOR)
        .with(&property::COMPONENT_DEPTH, depth)
        .with(&property::HORIZONTAL_SUBSAMPLING, subsampling.x)
        .with(&property::VERTICAL_SUBSAMPLING, subsampling.y)
        // IMF knows of no chroma but that which lies on the luma.
        .with(
            &property::COLOR_SITING,
            if standard == Standard::Imf { 0 } else { siting.unwrap_or(UNKNOWN_SITING) },
        )
        .with_some(&property::ALPHA_SAMPLE_DEPTH, alpha.then_some(depth))
        .with(&property::BLACK_REF_LEVEL, black)
        .with(&property::WHITE_REF_LEVEL, white)
        .with(&property::COLOR_RANGE, colours)
}

/// The code and the depth of each component, in a list of eight places.
fn layout(format: Format) -> Vec<u8> {
    let codes: &[u8] = match format.model {
        ColourModel::Grey => b"Y",
        ColourModel::Rgb => b"RGB",
        ColourModel::YCbCr => b"YUV",
        ColourModel::Xyz => &[0xD8, 0xD9, 0xDA],
    };
    let codes = codes.iter().chain(format.alpha.then_some(&b'A'));
    codes.flat_map(|&code| [code, format.depth as u8]).chain([0; 16]).take(16).collect()
}

/// The sub-descriptor, which repeats the main header's SIZ, COD, QCD and CAP.
fn parameters(headers: &Codestream, codestream: &[u8]) -> Set {
    let segment = |wanted| {
        let (_, place) = headers.main.segments.iter().find(|(marker, _)| *marker == wanted)?;
        Some(&codestream[place.clone()])
    };
    let size = &headers.size;
    let components = size.components.iter().flat_map(|component| {
        let kind = u32::from(component.signed) << 7 | (component.depth - 1);
        [kind, component.subsampling.x, component.subsampling.y].map(|field| field as u8)
    });
    let capabilities = segment(Marker::CAP).map(|cap| [&cap[..4], &batch(2, &cap[4..])].concat());
    Set::new(Class::JPEG_2000)
        .with(&property::RSIZ, size.rsiz)
        .with(&property::XSIZ, size.end[0])
        .with(&property::YSIZ, size.end[1])
        .with(&property::XOSIZ, size.origin[0])
        .with(&property::YOSIZ, size.origin[1])
        .with(&property::XTSIZ, size.tile_size[0])
        .with(&property::YTSIZ, size.tile_size[1])
        .with(&property::XTOSIZ, size.tile_origin[0])
        .with(&property::YTOSIZ, size.tile_origin[1])
        .with(&property::CSIZ, size.components.len() as u16)
        .with(&property::PICTURE_COMPONENT_SIZING, batch(3, &Vec::from_iter(components)))
        .with_some(&property::CODING_STYLE_DEFAULT, segment(Marker::COD).map(Vec::from))
        .with_some(&property::QUANTIZATION_DEFAULT, segment(Marker::QCD).map(Vec::from))
        .with_some(&property::J2K_EXTENDED_CAPABILITIES, capabilities)
}

/// The label of the profile that Rsiz claims.
fn compression(rsiz: Rsiz) -> Label {
    /// The register numbers IMF's levels in one series. These are sublevel 0 of each mainlevel.
    const MAINLEVELS: [u8; 12] = [0x01, 0x02, 0x04, 0x06, 0x08, 0x0B, 0x0F, 0x14, 0x1A, 0x21, 0x29, 0x32];
    let [family, levels] = rsiz.0.to_be_bytes();
    let (sublevel, level) = (levels >> 4, levels & 0xF);
    let (version, profile) = match (family, level) {
        _ if rsiz.is_ht() => (0x0D, [0x08, 0x01]),
        (0, 3 | 4) if sublevel == 0 => (0x09, [0x01, level]),
        (1, 1..=5) | (3, 6 | 7) => (0x0D, [0x01, 0x10 + level]),
        (4..=9, ..12) => (0x0D, [family - 2, MAINLEVELS[usize::from(level)] + sublevel]),
        _ => return JPEG_2000,
    };
    JPEG_2000.with(7, &[version]).with(14, &profile)
}
