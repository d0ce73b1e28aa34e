//! Descriptors as RegXML (SMPTE ST 2001-1), in which an IMF playlist repeats them.

use uuid::Uuid;

use super::{
    klv::{Label, big_endian, unbatch},
    set::{Class, Set, Value, ascii},
    types::Type,
};

const SETS: &str = "http://www.smpte-ra.org/reg/395/2014/13/1/aaf";
const PROPERTIES: &str = "http://www.smpte-ra.org/reg/335/2012";
const TYPES: &str = "http://www.smpte-ra.org/reg/2003/2012";

/// An XML element with text or with children. The text is not escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Element {
    pub namespace: &'static str,
    pub name: &'static str,
    pub text: String,
    pub children: Vec<Element>,
}

impl Set {
    /// This descriptor with its sub-descriptors. Of a file that was read, it has the known properties.
    pub fn reg_xml(&self) -> Element {
        let name = match self.class {
            Class::CDCI_DESCRIPTOR => "CDCIDescriptor",
            Class::RGBA_DESCRIPTOR => "RGBADescriptor",
            Class::WAVE_DESCRIPTOR => "WAVEPCMDescriptor",
            Class::JPEG_2000 => "JPEG2000SubDescriptor",
            Class::TIMED_TEXT_DESCRIPTOR => "DCTimedTextDescriptor",
            Class::TIMED_TEXT_RESOURCE => "DCTimedTextResourceSubDescriptor",
            Class::CHANNEL_LABEL => "AudioChannelLabelSubDescriptor",
            Class::SOUNDFIELD_LABEL => "SoundfieldGroupLabelSubDescriptor",
            _ => "InterchangeObject",
        };
        let items = self.items.iter().map(|item| {
            let mut element = element(PROPERTIES, item.property.name, &item.property.kind, &item.bytes);
            element.children.extend(item.sets.iter().map(Self::reg_xml));
            element
        });
        Element { namespace: SETS, name, text: String::new(), children: items.collect() }
    }
}

fn element(namespace: &'static str, name: &'static str, kind: &Type, mut bytes: &[u8]) -> Element {
    let text = text(kind, bytes).unwrap_or_default();
    let children = match *kind {
        Type::Array(name, size, kind) => {
            bytes.chunks_exact(size).map(|each| element(TYPES, name, kind, each)).collect()
        }
        Type::Batch(name, kind) => unbatch(bytes).map(|each| element(TYPES, name, kind, each)).collect(),
        Type::Record(members) => Vec::from_iter(members.iter().enumerate().map_while(|(at, member)| {
            let size = if at + 1 == members.len() { bytes.len() } else { member.1 };
            Some(element(TYPES, member.0, &member.2, bytes.split_off(..size)?))
        })),
        _ => Vec::new(),
    };
    Element { namespace, name, text, children }
}

/// `None` for a type with children, and for bytes that do not fit the type.
fn text(kind: &Type, bytes: &[u8]) -> Option<String> {
    Some(match kind {
        Type::Unsigned => u64::decode(bytes)?.to_string(),
        Type::Signed => {
            let (number, spare_bits) = (u64::decode(bytes)?, 64 - 8 * bytes.len());
            ((number << spare_bits) as i64 >> spare_bits).to_string()
        }
        Type::Rational => {
            let (num, den) = bytes.split_at_checked(4)?;
            format!("{}/{}", big_endian(num) as i32, big_endian(den) as i32)
        }
        Type::Label => Label::decode(bytes)?.to_string(),
        Type::Uuid => Uuid::decode(bytes)?.urn().to_string(),
        Type::Text => String::decode(bytes)?,
        Type::Ascii => ascii(bytes),
        Type::Bytes => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
        Type::Enumeration(names) => {
            let code = u8::decode(bytes)?;
            names.iter().find(|name| name.0 == code).map_or(code.to_string(), |name| name.1.into())
        }
        Type::Record(_) | Type::Array(..) | Type::Batch(..) | Type::Set | Type::Sets => return None,
    })
}
