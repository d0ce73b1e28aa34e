//! The subtitle file of a reel (SMPTE ST 429-5).

use std::path::Path;

use bytes::Bytes;
use uuid::Uuid;

use super::{
    file::FileWriter,
    header::Header,
    index::Index,
    output::Output,
    track_file::{Finished, write_unit},
};
use crate::{
    container::{
        error::Result,
        mxf::{
            labels, property,
            set::{Class, Set},
            standard::Identity,
        },
    },
    picture::Rational,
};

/// The number of the first font's stream. Readers built on asdcplib count from the same.
const FIRST_FONT_STREAM: u32 = 10;

/// One XML document, and the fonts that it loads.
#[derive(Clone, Debug)]
pub(crate) struct TimedText {
    pub edit_rate: Rational,
    /// In edit units.
    pub duration: u64,
    /// The `Id` in the document.
    pub resource_id: Uuid,
    /// That of the document's root element.
    pub namespace: String,
    /// In UTF-8.
    pub xml: Bytes,
    /// OpenType fonts, with the IDs by which the document names them.
    pub fonts: Vec<(Uuid, Bytes)>,
}

/// Writes a whole file.
pub(crate) fn write_timed_text(path: &Path, identity: &Identity, text: &TimedText) -> Result<Finished> {
    let fonts = (FIRST_FONT_STREAM..).zip(&text.fonts);
    let resources = fonts.clone().map(|(stream, (id, _))| {
        Set::new(Class::TIMED_TEXT_RESOURCE)
            .with(&property::ANCILLARY_RESOURCE_ID, *id)
            .with(&property::MIME_TYPE, "application/x-font-opentype".to_owned())
            .with(&property::ESSENCE_STREAM_ID, stream)
    });
    let descriptor = Set::new(Class::TIMED_TEXT_DESCRIPTOR)
        .with_sets(&property::SUB_DESCRIPTORS, Vec::from_iter(resources))
        .with(&property::SAMPLE_RATE, text.edit_rate)
        .with(&property::CONTAINER_FORMAT, labels::TIMED_TEXT_CLIP)
        .with(&property::RESOURCE_ID, text.resource_id)
        .with(&property::UCS_ENCODING, "UTF-8".to_owned())
        .with(&property::NAMESPACE_URI, text.namespace.clone());
    let header = Header::of_track(identity, labels::TIMED_TEXT_ELEMENT, descriptor);
    let mut file = FileWriter::begin(Output::create(path, false)?, header, Index::new(1, None), None)?;
    write_unit(&mut file, text.xml.clone())?;
    for (stream, (_, font)) in fonts {
        file.add_generic_stream(stream, font.clone())?;
    }
    Finished::publish(file, text.duration)
}
