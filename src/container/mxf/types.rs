//! The types of properties, as far as RegXML and references between sets need them.

/// How the bytes of a value are to be understood.
#[derive(Debug)]
pub(super) enum Type {
    Unsigned,
    Signed,
    Rational,
    Label,
    Uuid,
    /// UTF-16.
    Text,
    Ascii,
    Bytes,
    /// A byte whose values have names.
    Enumeration(&'static [(u8, &'static str)]),
    /// Members with their names and sizes. The last takes all that is left.
    Record(&'static [(&'static str, usize, Type)]),
    /// Elements of this name and size.
    Array(&'static str, usize, &'static Type),
    /// Elements of this name, after their count and size.
    Batch(&'static str, &'static Type),
    /// The ID of a set that belongs to this one.
    Set,
    /// A batch of such IDs.
    Sets,
}

pub(super) const BOOLEAN: Type = Type::Enumeration(&[(0, "False"), (1, "True")]);
pub(super) const LAYOUT: Type = Type::Enumeration(&[
    (0, "FullFrame"),
    (1, "SeparateFields"),
    (2, "OneField"),
    (3, "MixedFields"),
    (4, "SegmentedFrame"),
]);
pub(super) const FIELD: Type =
    Type::Enumeration(&[(0, "UnspecifiedField"), (1, "FieldOne"), (2, "FieldTwo")]);
pub(super) const SITING: Type = Type::Enumeration(&[
    (0, "CoSiting"),
    (1, "HorizontalMidpoint"),
    (2, "ThreeTap"),
    (3, "Quincunx"),
    (4, "Rec601"),
    (5, "LineAlternating"),
    (6, "VerticalMidpoint"),
    (255, "UnknownSiting"),
]);
pub(super) const DIRECTION: Type = Type::Enumeration(&[(0, "ScanningDirection_LeftToRightTopToBottom")]);

const COMPONENT_CODE: Type = Type::Enumeration(&[
    (0, "CompNull"),
    (b'A', "CompAlpha"),
    (b'B', "CompBlue"),
    (b'F', "CompFill"),
    (b'G', "CompGreen"),
    (b'R', "CompRed"),
    (b'U', "CompColorDifferenceU"),
    (b'V', "CompColorDifferenceV"),
    (b'Y', "CompLuma"),
    (0xD8, "CompColorX"),
    (0xD9, "CompColorY"),
    (0xDA, "CompColorZ"),
]);
pub(super) const COMPONENTS: Type = Type::Array(
    "RGBAComponent",
    2,
    &Type::Record(&[("Code", 1, COMPONENT_CODE), ("ComponentSize", 1, Type::Unsigned)]),
);
pub(super) const CHROMATICITY: Type = Type::Record(&[("X", 2, Type::Unsigned), ("Y", 2, Type::Unsigned)]);
pub(super) const COMPONENT_SIZE: Type =
    Type::Record(&[("Ssiz", 1, Type::Unsigned), ("XRSiz", 1, Type::Unsigned), ("YRSiz", 1, Type::Unsigned)]);
pub(super) const CAPABILITIES: Type =
    Type::Record(&[("Pcap", 4, Type::Unsigned), ("Ccapi", 0, Type::Batch("UInt16", &Type::Unsigned))]);
