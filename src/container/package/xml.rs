//! An XML document as a tree, and reading one.

use std::str::FromStr;

use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_xml_entity,
    events::{BytesStart, Event},
};
use uuid::Uuid;

use super::error::{Error, Result};

/// Playlists nest about ten deep. The limit keeps any walk of the tree within the stack.
const MOST_DEPTH: usize = 64;

/// An element with either text or children. Reading drops the prefixes of names, since the editions of
/// each standard differ in their namespaces and in little else.
#[derive(Clone, Debug, Default)]
pub(crate) struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Element>,
}

impl Element {
    /// Reads a document whose root must be `wanted`. No entity is defined or fetched.
    pub fn parse(bytes: &[u8], wanted: &'static str) -> Result<Self> {
        let text = str::from_utf8(bytes).map_err(not_xml)?;
        let (mut reader, mut open) = (Reader::from_str(text.trim_start_matches('\u{FEFF}')), Vec::new());
        reader.config_mut().expand_empty_elements = true;
        loop {
            let text = match reader.read_event().map_err(not_xml)? {
                Event::Start(_) if open.len() == MOST_DEPTH => {
                    return Err(Error::TooLarge { what: "levels of elements", limit: MOST_DEPTH as u64 });
                }
                Event::Start(tag) => {
                    let element = Self::from_tag(&tag)?;
                    if open.is_empty() && element.name != wanted {
                        return Err(Error::OtherDocument { found: element.name, wanted });
                    }
                    open.push(element);
                    continue;
                }
                Event::End(_) => {
                    let mut element: Self = open.pop().ok_or_else(|| not_xml("it starts with an end tag"))?;
                    element.text = element.text.trim().into();
                    let Some(parent) = open.last_mut() else { return Ok(element) };
                    parent.children.push(element);
                    continue;
                }
                Event::Text(text) => text.xml10_content(),
                Event::CData(text) => text.xml10_content(),
                Event::GeneralRef(entity) => match entity.resolve_char_ref().map_err(not_xml)? {
                    Some(character) => character.to_string().into(),
                    None => resolve_xml_entity(&entity.xml10_content())
                        .ok_or_else(|| not_xml("it uses an entity of its own"))?
                        .into(),
                },
                Event::Eof => return Err(not_xml("it ends too soon")),
                _ => continue,
            };
            if let Some(element) = open.last_mut() {
                element.text += &text;
            }
        }
    }

    fn from_tag(tag: &BytesStart) -> Result<Self> {
        let mut element = Self { name: tag.local_name().as_ref().into(), ..Self::default() };
        // Looking for repeated names would take time by the square of their number.
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(not_xml)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(not_xml)?;
            element.attributes.push((attribute.key.local_name().as_ref().into(), value.into()));
        }
        Ok(element)
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }

    pub fn required(&self, name: &'static str) -> Result<&Self> {
        self.child(name).ok_or_else(|| Error::MissingElement { parent: self.name.clone(), name })
    }

    /// The children of the child `name`.
    pub fn list(&self, name: &str) -> &[Self] {
        self.child(name).map_or(&[], |list| &list.children)
    }

    pub fn value<T: FromStr>(&self) -> Result<T> {
        self.text.parse().map_err(|_| self.bad_value())
    }

    /// The value of the child `name`, if there is one.
    pub fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.child(name).map(Self::value).transpose()
    }

    /// The child `Id`.
    pub fn id(&self) -> Result<Uuid> {
        self.required("Id")?.value()
    }

    pub fn bad_value(&self) -> Error {
        Error::BadValue { name: self.name.clone(), text: self.text.chars().take(80).collect() }
    }
}

fn not_xml(cause: impl ToString) -> Error {
    Error::NotXml(cause.to_string())
}
