//! The header metadata of a file that plays its one file package whole (SMPTE ST 377-1, section 9).

use bytes::BufMut;
use uuid::Uuid;

use crate::{
    container::mxf::{
        klv::{self, Label},
        labels,
        property::{self, Property},
        set::{Class, Set},
        standard::{Identity, Standard},
        types::Type,
    },
    picture::{Rational, Timecode},
};

/// The numbers of the essence stream and of its index, as other writers of track files have them.
pub(super) const BODY_STREAM: u32 = 1;
pub(super) const INDEX_STREAM: u32 = 129;

/// Stands for this library in the files that it writes.
const PRODUCT: Uuid = Uuid::from_u128(0x6d0c1f52_93b7_4e4a_8c35_b1a27e59d604);

/// All that a header states, but for the duration.
pub(super) struct Header {
    pub identity: Identity,
    pub edit_rate: Rational,
    pub timecode: Option<Timecode>,
    /// The key of each essence track's items, and its descriptor.
    pub tracks: Vec<(Label, Set)>,
}

impl Header {
    /// The header of a track file. Cinema demands a timecode track, and IMF has none.
    pub fn of_track(identity: &Identity, key: Label, descriptor: Set) -> Self {
        let edit_rate = descriptor.get(&property::SAMPLE_RATE).unwrap_or(Rational::new(1, 1));
        let timecode = (identity.standard == Standard::Dcp).then(|| Timecode::new(0, false, edit_rate));
        Self { identity: *identity, edit_rate, timecode, tracks: vec![(key, descriptor)] }
    }

    /// The operational pattern, then the essence containers.
    pub fn labels(&self) -> Vec<Label> {
        let mut labels = match (self.identity.standard, self.tracks.len()) {
            (Standard::Dcp, _) => vec![labels::OP_ATOM],
            (_, 1) => vec![labels::OP_1A],
            _ => vec![labels::OP_1A_INTERLEAVED, labels::SEVERAL_WRAPPINGS],
        };
        labels
            .extend(self.tracks.iter().filter_map(|(_, set)| set.get::<Label>(&property::CONTAINER_FORMAT)));
        // asdcplib lists this in every DCP track file. Without it, FFmpeg takes the file for one clip, and
        // reports an error at each frame.
        labels.extend((self.identity.standard == Standard::Dcp).then_some(labels::SEVERAL_WRAPPINGS));
        labels.dedup();
        labels
    }

    /// The descriptor of the file package.
    pub fn descriptor(&self, duration: u64) -> Set {
        let linked = (self.first_track_id()..).zip(&self.tracks).map(|(id, (_, descriptor))| {
            descriptor.clone().with(&property::LINKED_TRACK_ID, id).with(&property::ESSENCE_LENGTH, duration)
        });
        let mut descriptor = match <[Set; 1]>::try_from(Vec::from_iter(linked)) {
            Ok([only]) => only,
            Err(several) => Set::new(Class::MULTIPLE_DESCRIPTOR)
                .with(&property::SAMPLE_RATE, self.edit_rate)
                .with(&property::ESSENCE_LENGTH, duration)
                .with(&property::CONTAINER_FORMAT, labels::SEVERAL_WRAPPINGS)
                .with_sets(&property::FILE_DESCRIPTORS, several),
        };
        descriptor.identify(self.identity.id_of("descriptor"));
        descriptor
    }

    /// The primer and every set. Their length depends neither on the duration nor on the IDs.
    pub fn bytes(&self, duration: u64) -> Vec<u8> {
        let (mut primer, mut sets) = (Primer::new(), Vec::new());
        put_set(&self.preface(duration), &mut primer, &mut sets);
        let entries =
            primer.0.iter().flat_map(|(tag, property)| [&tag.to_be_bytes()[..], &property.label.0].concat());
        [klv::item(labels::PRIMER, &klv::batch(18, &Vec::from_iter(entries))), sets].concat()
    }

    fn first_track_id(&self) -> u32 {
        1 + u32::from(self.timecode.is_some())
    }

    fn timestamp(&self) -> Vec<u8> {
        let [year, rest @ ..] = self.identity.created;
        year.to_be_bytes().into_iter().chain(rest.map(|field| field as u8)).chain([0]).collect()
    }

    fn preface(&self, duration: u64) -> Set {
        let (identity, labels) = (&self.identity, self.labels());
        let file_id = umid(identity.id);
        let material = self.package(Class::MATERIAL_PACKAGE, umid(identity.id_of("material")), duration);
        let mut file = self
            .package(Class::SOURCE_PACKAGE, file_id.clone(), duration)
            .with_sets(&property::ESSENCE_DESCRIPTION, [self.descriptor(duration)]);
        file.identify(identity.id_of("file package"));
        let essence = Set::new(Class::ESSENCE_DATA)
            .with(&property::LINKED_PACKAGE_ID, file_id)
            .with(&property::INDEX_STREAM_ID, INDEX_STREAM)
            .with(&property::ESSENCE_STREAM_ID, BODY_STREAM);
        let storage = Set::new(Class::CONTENT_STORAGE)
            .with_sets(&property::PACKAGES, [material, file])
            .with_sets(&property::ESSENCE_DATA_OBJECTS, [essence]);
        let product = Set::new(Class::IDENTIFICATION)
            .with(&property::GENERATION_ID, identity.id_of("generation"))
            .with(&property::APPLICATION_SUPPLIER_NAME, env!("CARGO_PKG_NAME").to_owned())
            .with(&property::APPLICATION_NAME, env!("CARGO_PKG_NAME").to_owned())
            .with(&property::APPLICATION_VERSION_STRING, env!("CARGO_PKG_VERSION").to_owned())
            .with(&property::APPLICATION_PRODUCT_ID, PRODUCT)
            .with(&property::FILE_MODIFICATION_DATE, self.timestamp());
        let containers = Vec::from_iter(labels[1..].iter().flat_map(|label| label.0));
        let mut preface = Set::new(Class::PREFACE)
            .with(&property::FILE_LAST_MODIFIED, self.timestamp())
            .with(&property::FORMAT_VERSION, 0x100 + identity.standard.minor_version())
            .with(&property::OBJECT_MODEL_VERSION, 1u32)
            .with(&property::PRIMARY_PACKAGE, identity.id_of("file package"))
            .with_sets(&property::IDENTIFICATION_LIST, [product])
            .with_sets(&property::CONTENT_STORAGE_OBJECT, [storage])
            .with(&property::OPERATIONAL_PATTERN, labels[0])
            .with(&property::ESSENCE_CONTAINERS, klv::batch(16, &containers))
            .with(&property::DESCRIPTIVE_SCHEMES, klv::batch(16, &[]));
        preface.identify(identity.id_of("preface"));
        preface
    }

    /// The material package's tracks play the file package's, which name their essence and have no source.
    fn package(&self, class: Class, id: Vec<u8>, duration: u64) -> Set {
        let is_material = class == Class::MATERIAL_PACKAGE;
        let timecode = self.timecode.map(|timecode| {
            let rate = timecode.rate.unwrap_or(self.edit_rate).in_lowest_terms();
            let product = |a: u32, b: u32| u128::from(a) * u128::from(b);
            let length = (u128::from(duration) * product(rate.num, self.edit_rate.den))
                .div_ceil(product(rate.den, self.edit_rate.num).max(1));
            let component = Set::new(Class::TIMECODE)
                .with(&property::FRAMES_PER_SECOND, rate.as_f64().round().max(1.0) as u16)
                .with(&property::START_TIMECODE, u64::from(timecode.frame))
                .with(&property::DROP_FRAME, u8::from(timecode.drop_frame));
            track([1, 0], labels::TIMECODE_TRACK, rate, length as u64, component)
        });
        let essence = (self.first_track_id()..).zip(&self.tracks).map(|(id, (key, descriptor))| {
            let kind = match descriptor.class {
                Class::WAVE_DESCRIPTOR => labels::SOUND_TRACK,
                Class::TIMED_TEXT_DESCRIPTOR => labels::DATA_TRACK,
                _ => labels::PICTURE_TRACK,
            };
            let (source, source_track, number) = if is_material {
                (umid(self.identity.id), id, 0)
            } else {
                (vec![0; 32], 0, key.track_number())
            };
            let clip = Set::new(Class::SOURCE_CLIP)
                .with(&property::START_POSITION, 0u64)
                .with(&property::SOURCE_PACKAGE_ID, source)
                .with(&property::SOURCE_TRACK_ID, source_track);
            track([id, number], kind, self.edit_rate, duration, clip)
        });
        Set::new(class)
            .with(&property::PACKAGE_ID, id)
            .with(&property::CREATION_TIME, self.timestamp())
            .with(&property::PACKAGE_LAST_MODIFIED, self.timestamp())
            .with_sets(&property::PACKAGE_TRACKS, Vec::from_iter(timecode.into_iter().chain(essence)))
    }
}

fn track([id, number]: [u32; 2], kind: Label, rate: Rational, duration: u64, component: Set) -> Set {
    let timed = |set: Set| {
        set.with(&property::COMPONENT_DATA_DEFINITION, kind).with(&property::COMPONENT_LENGTH, duration)
    };
    let sequence =
        timed(Set::new(Class::SEQUENCE)).with_sets(&property::COMPONENT_OBJECTS, [timed(component)]);
    Set::new(Class::TRACK)
        .with(&property::TRACK_ID, id)
        .with(&property::ESSENCE_TRACK_NUMBER, number)
        .with_sets(&property::TRACK_SEGMENT, [sequence])
        .with(&property::EDIT_RATE, rate)
        .with(&property::ORIGIN, 0u64)
}

/// The UMID (ST 330) of original material of no stated kind, whose number is a UUID.
fn umid(id: Uuid) -> Vec<u8> {
    [0x060a2b34_01010105_01010f20_13000000_u128.to_be_bytes(), id.into_bytes()].concat()
}

/// The local tag of each property in the file.
struct Primer(Vec<(u16, &'static Property)>);

impl Primer {
    /// It begins with the properties of index segments, which come after the header.
    fn new() -> Self {
        let of_index = property::ALL.iter().filter(|property| (0x3F05..=0x3F0E).contains(&property.tag));
        Self(of_index.map(|&property| (property.tag, property)).collect())
    }

    fn tag(&mut self, property: &'static Property) -> u16 {
        if let Some(&(tag, _)) = self.0.iter().find(|(_, known)| *known == property) {
            return tag;
        }
        // Tags from 0x8000 up are the file's to assign.
        let assigned = self.0.iter().filter(|(_, known)| known.tag == 0).count() as u16;
        let tag = if property.tag == 0 { u16::MAX - assigned } else { property.tag };
        self.0.push((tag, property));
        tag
    }
}

/// Appends a set, and then those that belong to it.
fn put_set(set: &Set, primer: &mut Primer, out: &mut Vec<u8>) {
    let mut value = Vec::new();
    for item in &set.items {
        let ids = item.sets.iter().filter_map(|set| set.item(&property::INSTANCE_ID));
        let ids = Vec::from_iter(ids.flat_map(|id| id.bytes.iter().copied()));
        let bytes = match item.property.kind {
            Type::Set => &ids,
            Type::Sets => &klv::batch(16, &ids),
            _ => &item.bytes,
        };
        klv::put_local(&mut value, primer.tag(item.property), bytes);
    }
    out.put_slice(&klv::item(labels::SET.with(14, &[set.class.0]), &value));
    set.items.iter().flat_map(|item| &item.sets).for_each(|set| put_set(set, primer, out));
}
