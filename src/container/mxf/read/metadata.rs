//! Header metadata: sets as they lie in a partition, and the tree that their references make.

use std::{
    collections::HashMap,
    io::{Read, Seek},
};

use super::{
    error::{Error, Result},
    items::{self, Items},
};
use crate::container::mxf::{
    klv, labels,
    property::{self, Property},
    set::{Class, Item, Set},
    types::Type,
};

/// Real headers have some kilobytes, and a few megabytes with a marker for each shot.
const LARGEST: u64 = 32 << 20;
/// The deepest real sets are the labels of a track among several, five steps from the preface.
const DEEPEST: usize = 8;

/// The sets of one partition.
pub(super) struct Metadata {
    properties: HashMap<u16, &'static Property>,
    /// By their IDs, with references still as bytes.
    sets: HashMap<Vec<u8>, Set>,
    preface: Option<Set>,
    bytes: u64,
}

impl Metadata {
    pub fn new() -> Self {
        let fixed = property::ALL.iter().filter(|property| property.tag != 0);
        let properties = fixed.map(|&property| (property.tag, property)).collect();
        Self { properties, sets: HashMap::new(), preface: None, bytes: 0 }
    }

    /// Takes the item if it is the primer or a set with tags and lengths of two bytes.
    pub fn add(&mut self, item: &items::Item, items: &mut Items<impl Read + Seek>) -> Result<()> {
        if item.key != labels::PRIMER && !item.key.shares(labels::SET, 6) {
            return Ok(());
        }
        self.bytes += item.value.end - item.offset;
        if self.bytes > LARGEST {
            return Err(Error::MetadataTooLarge(LARGEST));
        }
        let value = items.read(item.value.clone())?;
        if item.key == labels::PRIMER {
            for entry in klv::unbatch(&value) {
                let Some((tag, label)) = entry.split_first_chunk() else { continue };
                let label = label.try_into().ok().map(klv::Label);
                let known = property::ALL.iter().find(|property| Some(property.label) == label);
                self.properties.extend(known.map(|&property| (u16::from_be_bytes(*tag), property)));
            }
            return Ok(());
        }
        let mut set =
            Set::new(if item.key.shares(labels::SET, 14) { Class(item.key.0[14]) } else { Class::OTHER });
        for (tag, at, bytes) in klv::locals(&value) {
            if let Some(&property) = self.properties.get(&tag).filter(|property| set.item(property).is_none())
            {
                let offset = item.value.start + at as u64;
                set.items.push(Item { property, bytes: bytes.into(), sets: Vec::new(), offset });
            }
        }
        match set.get(&property::INSTANCE_ID) {
            _ if set.class == Class::PREFACE => self.preface = Some(set),
            Some(id) => _ = self.sets.insert(id, set),
            None => {}
        }
        Ok(())
    }

    /// The preface with all that belongs to it.
    pub fn into_preface(mut self) -> Option<Set> {
        self.preface.take().map(|preface| self.resolve(preface, 0))
    }

    /// A set is taken by the first reference to it, so references that run in a circle come to an end.
    fn resolve(&mut self, mut set: Set, depth: usize) -> Set {
        for item in set.items.iter_mut().filter(|_| depth < DEEPEST) {
            let ids = match item.property.kind {
                Type::Set => vec![&item.bytes[..]],
                Type::Sets => klv::unbatch(&item.bytes).collect(),
                _ => continue,
            };
            let owned =
                ids.into_iter().filter_map(|id| self.sets.remove(id).map(|set| self.resolve(set, depth + 1)));
            (item.sets, item.bytes) = (owned.collect(), Vec::new());
        }
        set
    }
}
