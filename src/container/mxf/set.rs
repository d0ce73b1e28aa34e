//! Sets of header metadata. The writer, the reader and RegXML all use this one model.

use uuid::Uuid;

use super::{
    klv::{Label, big_endian},
    property::{self, Property},
};
use crate::picture::Rational;

/// The kind of a set: byte 14 of its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Class(pub u8);

impl Class {
    /// Any set that is not structural metadata.
    pub const OTHER: Self = Self(0);
    pub const SEQUENCE: Self = Self(0x0F);
    pub const SOURCE_CLIP: Self = Self(0x11);
    pub const TIMECODE: Self = Self(0x14);
    pub const CONTENT_STORAGE: Self = Self(0x18);
    pub const ESSENCE_DATA: Self = Self(0x23);
    pub const CDCI_DESCRIPTOR: Self = Self(0x28);
    pub const RGBA_DESCRIPTOR: Self = Self(0x29);
    pub const PREFACE: Self = Self(0x2F);
    pub const IDENTIFICATION: Self = Self(0x30);
    pub const MATERIAL_PACKAGE: Self = Self(0x36);
    pub const SOURCE_PACKAGE: Self = Self(0x37);
    pub const TRACK: Self = Self(0x3B);
    pub const MULTIPLE_DESCRIPTOR: Self = Self(0x44);
    pub const AES3_DESCRIPTOR: Self = Self(0x47);
    pub const WAVE_DESCRIPTOR: Self = Self(0x48);
    pub const JPEG_2000: Self = Self(0x5A);
    pub const TIMED_TEXT_DESCRIPTOR: Self = Self(0x64);
    pub const TIMED_TEXT_RESOURCE: Self = Self(0x65);
    pub const CHANNEL_LABEL: Self = Self(0x6B);
    pub const SOUNDFIELD_LABEL: Self = Self(0x6C);
}

/// A set, with the sets that belong to it.
#[derive(Clone, Debug)]
pub(crate) struct Set {
    pub class: Class,
    pub(super) items: Vec<Item>,
}

/// A property and its value.
#[derive(Clone, Debug)]
pub(super) struct Item {
    pub property: &'static Property,
    /// Empty if the property refers to sets.
    pub bytes: Vec<u8>,
    pub sets: Vec<Set>,
    /// Where the value begins in the file from which it was read.
    pub offset: u64,
}

impl Set {
    pub fn new(class: Class) -> Self {
        Self { class, items: Vec::new() }
    }

    pub(super) fn item(&self, property: &Property) -> Option<&Item> {
        self.items.iter().find(|item| item.property == property)
    }

    /// `None` if the set lacks the property, or has no `T` there.
    pub fn get<T: Value>(&self, property: &Property) -> Option<T> {
        T::decode(&self.item(property)?.bytes)
    }

    /// Adds the property, or replaces its value. A number must have the width that the standard gives it.
    pub fn put(&mut self, property: &'static Property, value: impl Value) {
        self.items.retain(|item| item.property != property);
        self.items.push(Item { property, bytes: value.encode(), sets: Vec::new(), offset: 0 });
    }

    /// As [`Set::put`], for building a set in one expression.
    pub fn with(mut self, property: &'static Property, value: impl Value) -> Self {
        self.put(property, value);
        self
    }

    /// Adds the property if there is a value for it.
    pub(super) fn with_some(self, property: &'static Property, value: Option<impl Value>) -> Self {
        value.into_iter().fold(self, |set, value| set.with(property, value))
    }

    /// Adds a property that refers to sets, unless there are none.
    pub(super) fn with_sets(mut self, property: &'static Property, sets: impl Into<Vec<Set>>) -> Self {
        let item = Item { property, bytes: Vec::new(), sets: sets.into(), offset: 0 };
        self.items.extend(Some(item).filter(|item| !item.sets.is_empty()));
        self
    }

    /// The sets to which a property refers.
    pub fn sets(&self, property: &Property) -> &[Set] {
        self.item(property).map_or(&[], |item| &item.sets)
    }

    /// The JPEG 2000 parameters, channel labels or fonts of a descriptor.
    pub fn sub_descriptors(&self) -> &[Set] {
        self.sets(&property::SUB_DESCRIPTORS)
    }

    /// Gives this set and all in it IDs that follow from `seed`, where they have none.
    pub(super) fn identify(&mut self, seed: Uuid) {
        if self.item(&property::INSTANCE_ID).is_none() {
            self.put(&property::INSTANCE_ID, seed);
            // Some readers need a set's ID before its other items.
            self.items.rotate_right(1);
        }
        for (place, set) in self.items.iter_mut().flat_map(|item| &mut item.sets).enumerate() {
            set.identify(Uuid::new_v5(&seed, &(place as u64).to_be_bytes()));
        }
    }
}

/// What a property can hold.
pub(crate) trait Value: Sized {
    fn encode(self) -> Vec<u8>;
    fn decode(bytes: &[u8]) -> Option<Self>;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Value for $number {
            fn encode(self) -> Vec<u8> {
                self.to_be_bytes().into()
            }

            fn decode(bytes: &[u8]) -> Option<Self> {
                (1..=8).contains(&bytes.len()).then(|| big_endian(bytes).try_into().ok())?
            }
        }
    )*};
}
numbers!(u8, u16, u32, u64);

impl Value for Vec<u8> {
    fn encode(self) -> Vec<u8> {
        self
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        Some(bytes.into())
    }
}

impl Value for Label {
    fn encode(self) -> Vec<u8> {
        self.0.into()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self)
    }
}

impl Value for Uuid {
    fn encode(self) -> Vec<u8> {
        self.into_bytes().into()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        Self::from_slice(bytes).ok()
    }
}

impl Value for Rational {
    fn encode(self) -> Vec<u8> {
        [self.num, self.den].map(u32::to_be_bytes).concat()
    }

    /// Only a positive ratio is of any use as a rate or a shape.
    fn decode(bytes: &[u8]) -> Option<Self> {
        let (&[num, den], []) = bytes.as_chunks() else { return None };
        let [num, den] = [num, den].map(i32::from_be_bytes);
        (num > 0 && den > 0).then(|| Self::new(num as u32, den as u32))
    }
}

/// UTF-16, which may end with a zero.
impl Value for String {
    fn encode(self) -> Vec<u8> {
        // An item holds less than 64 KiB, and a character takes up to four bytes.
        let text: String = self.chars().take(usize::from(u16::MAX) / 4).collect();
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let units = bytes.as_chunks().0.iter().map(|&unit| u16::from_be_bytes(unit));
        Some(Self::from_utf16_lossy(&Vec::from_iter(units.take_while(|&unit| unit != 0))))
    }
}

/// Text of one byte for each character, which may end with a zero.
pub(super) fn ascii(bytes: &[u8]) -> String {
    bytes.iter().take_while(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect()
}
