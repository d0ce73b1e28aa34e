//! Building XML documents. All text goes through one escaping writer, so it can never become markup.

use std::{fmt::Display, io};

use quick_xml::{
    Writer,
    events::{BytesDecl, BytesText, Event},
};
use uuid::Uuid;

pub(crate) use crate::container::package::xml::Element;
use crate::{container::mxf, picture::Rational};

pub(crate) const SMPTE: &str = "http://www.smpte-ra.org";
/// The prefixes of RegXML's namespaces: for sets, properties, and the members of records.
const REGISTERS: [(&str, &str); 3] =
    [("r0", "/reg/395/2014/13/1/aaf"), ("r1", "/reg/335/2012"), ("r2", "/reg/2003/2012")];

/// Who made a package and when, as each of its XML files says.
pub(crate) struct Issue {
    /// In UTC, as in `2027-01-04T16:00:00`.
    pub time: String,
    pub issuer: String,
}

impl Issue {
    pub fn date(&self) -> Element {
        text("IssueDate", format!("{}+00:00", self.time))
    }

    pub fn issuer(&self) -> Element {
        text("Issuer", &self.issuer)
    }

    pub fn creator(&self) -> Element {
        text("Creator", concat!("mj2enc ", env!("CARGO_PKG_VERSION")))
    }
}

/// Whether XML can hold this character. Line breaks and tabs are left out too, since no name has them.
pub(crate) fn is_printable(character: char) -> bool {
    !character.is_control() && !matches!(character, '\u{FFFE}' | '\u{FFFF}')
}

pub(crate) fn text(name: &str, text: impl Display) -> Element {
    Element { name: name.into(), text: text.to_string(), ..Element::default() }
}

pub(crate) fn parent(name: &str, children: impl IntoIterator<Item = Element>) -> Element {
    Element { name: name.into(), ..Element::default() }.with(children)
}

pub(crate) fn urn(name: &str, id: Uuid) -> Element {
    text(name, id.urn())
}

/// An `Id` that nothing else refers to.
pub(crate) fn new_id() -> Element {
    urn("Id", Uuid::new_v4())
}

pub(crate) fn ratio(name: &str, Rational { num, den }: Rational) -> Element {
    text(name, format!("{num} {den}"))
}

/// A descriptor of an MXF file. An element above it must have [`Element::with_registers`].
pub(super) fn reg_xml(element: &mxf::Element) -> Element {
    let register = REGISTERS.iter().find(|(_, path)| element.namespace.ends_with(path));
    let (prefix, _) = register.expect("descriptors use only these registers");
    text(&format!("{prefix}:{}", element.name), &element.text).with(element.children.iter().map(reg_xml))
}

impl Element {
    pub fn with(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    pub fn attribute(mut self, name: &str, value: impl Display) -> Self {
        self.attributes.push((name.into(), value.to_string()));
        self
    }

    /// Declares one of SMPTE's namespaces. `name` is `xmlns`, or that with a prefix.
    pub fn namespace(self, name: &str, path: &str) -> Self {
        self.attribute(name, format!("{SMPTE}{path}"))
    }

    pub(super) fn with_registers(self) -> Self {
        REGISTERS
            .iter()
            .fold(self, |element, (prefix, path)| element.namespace(&format!("xmlns:{prefix}"), path))
    }

    /// The file whose root this is.
    pub fn to_document(&self) -> Vec<u8> {
        let mut writer = Writer::new(Vec::new());
        let declared = writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)));
        declared.and_then(|()| self.write(&mut writer, Some(0))).expect("memory takes any write");
        [writer.into_inner(), b"\n".into()].concat()
    }

    /// `depth` is `None` within a subtitle's line, where any white space would be shown.
    fn write(&self, writer: &mut Writer<Vec<u8>>, depth: Option<usize>) -> io::Result<()> {
        let new_line = |writer: &mut Writer<_>, depth: Option<usize>| {
            let space = depth.map(|depth| format!("\n{}", "  ".repeat(depth))).unwrap_or_default();
            writer.write_event(Event::Text(BytesText::from_escaped(space)))
        };
        new_line(writer, depth)?;
        let depth = depth.filter(|_| self.name != "Text" && !self.children.is_empty());
        let attributes = self.attributes.iter().map(|(name, value)| (&**name, &**value));
        writer.create_element(&*self.name).with_attributes(attributes).write_inner_content(|writer| {
            writer.write_event(Event::Text(BytesText::new(&self.text)))?;
            self.children.iter().try_for_each(|child| child.write(writer, depth.map(|depth| depth + 1)))?;
            new_line(writer, depth)
        })?;
        Ok(())
    }
}
