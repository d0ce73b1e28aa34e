//! The properties of header metadata, with the names and types of SMPTE's registers.

use super::{klv::Label, types::*};

/// One kind of item in a set.
#[derive(Debug)]
pub(crate) struct Property {
    /// Its name in RegXML.
    pub name: &'static str,
    /// Its local tag; 0 if each file assigns one in its primer.
    pub tag: u16,
    pub label: Label,
    pub(super) kind: Type,
}

impl PartialEq for Property {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

macro_rules! properties {
    ($($constant:ident $name:literal $tag:literal $label:literal $kind:expr;)*) => {
        $(pub(crate) static $constant: Property =
            Property { name: $name, tag: $tag, label: Label::new($label), kind: $kind };)*
        /// Every property that is known here. A reader passes over the others.
        pub(super) static ALL: &[&Property] = &[$(&$constant),*];
    };
}

properties! {
    // Every set, and the structure of the header (ST 377-1, annexes A and B).
    INSTANCE_ID "InstanceID" 0x3c0a 0x01010101_01011502_00000000 Type::Uuid;
    FILE_LAST_MODIFIED "FileLastModified" 0x3b02 0x01010102_07020110_02040000 Type::Bytes;
    FORMAT_VERSION "FormatVersion" 0x3b05 0x01010102_03010201_05000000 Type::Bytes;
    OBJECT_MODEL_VERSION "ObjectModelVersion" 0x3b07 0x01010102_03010201_04000000 Type::Unsigned;
    PRIMARY_PACKAGE "PrimaryPackage" 0x3b08 0x01010104_06010104_01080000 Type::Uuid;
    IDENTIFICATION_LIST "IdentificationList" 0x3b06 0x01010102_06010104_06040000 Type::Sets;
    CONTENT_STORAGE_OBJECT "ContentStorageObject" 0x3b03 0x01010102_06010104_02010000 Type::Set;
    OPERATIONAL_PATTERN "OperationalPattern" 0x3b09 0x01010105_01020203_00000000 Type::Label;
    ESSENCE_CONTAINERS "EssenceContainers" 0x3b0a 0x01010105_01020210_02010000 Type::Bytes;
    DESCRIPTIVE_SCHEMES "DescriptiveSchemes" 0x3b0b 0x01010105_01020210_02020000 Type::Bytes;
    GENERATION_ID "GenerationID" 0x3c09 0x01010102_05200701_01000000 Type::Uuid;
    APPLICATION_SUPPLIER_NAME "ApplicationSupplierName" 0x3c01 0x01010102_05200701_02010000 Type::Text;
    APPLICATION_NAME "ApplicationName" 0x3c02 0x01010102_05200701_03010000 Type::Text;
    APPLICATION_VERSION_STRING "ApplicationVersionString" 0x3c04 0x01010102_05200701_05010000 Type::Text;
    APPLICATION_PRODUCT_ID "ApplicationProductID" 0x3c05 0x01010102_05200701_07000000 Type::Uuid;
    FILE_MODIFICATION_DATE "FileModificationDate" 0x3c06 0x01010102_07020110_02030000 Type::Bytes;
    PACKAGES "Packages" 0x1901 0x01010102_06010104_05010000 Type::Sets;
    ESSENCE_DATA_OBJECTS "EssenceDataObjects" 0x1902 0x01010102_06010104_05020000 Type::Sets;
    LINKED_PACKAGE_ID "LinkedPackageID" 0x2701 0x01010102_06010106_01000000 Type::Bytes;
    INDEX_STREAM_ID "IndexStreamID" 0x3f06 0x01010104_01030405_00000000 Type::Unsigned;
    ESSENCE_STREAM_ID "EssenceStreamID" 0x3f07 0x01010104_01030404_00000000 Type::Unsigned;
    PACKAGE_ID "PackageID" 0x4401 0x01010101_01011510_00000000 Type::Bytes;
    CREATION_TIME "CreationTime" 0x4405 0x01010102_07020110_01030000 Type::Bytes;
    PACKAGE_LAST_MODIFIED "PackageLastModified" 0x4404 0x01010102_07020110_02050000 Type::Bytes;
    PACKAGE_TRACKS "PackageTracks" 0x4403 0x01010102_06010104_06050000 Type::Sets;
    ESSENCE_DESCRIPTION "EssenceDescription" 0x4701 0x01010102_06010104_02030000 Type::Set;
    TRACK_ID "TrackID" 0x4801 0x01010102_01070101_00000000 Type::Unsigned;
    ESSENCE_TRACK_NUMBER "EssenceTrackNumber" 0x4804 0x01010102_01040103_00000000 Type::Unsigned;
    TRACK_SEGMENT "TrackSegment" 0x4803 0x01010102_06010104_02040000 Type::Set;
    EDIT_RATE "EditRate" 0x4b01 0x01010102_05300405_00000000 Type::Rational;
    ORIGIN "Origin" 0x4b02 0x01010102_07020103_01030000 Type::Signed;
    COMPONENT_DATA_DEFINITION "ComponentDataDefinition" 0x0201 0x01010102_04070100_00000000 Type::Label;
    COMPONENT_LENGTH "ComponentLength" 0x0202 0x01010102_07020201_01030000 Type::Signed;
    COMPONENT_OBJECTS "ComponentObjects" 0x1001 0x01010102_06010104_06090000 Type::Sets;
    START_TIMECODE "StartTimecode" 0x1501 0x01010102_07020103_01050000 Type::Signed;
    FRAMES_PER_SECOND "FramesPerSecond" 0x1502 0x01010102_04040101_02060000 Type::Unsigned;
    DROP_FRAME "DropFrame" 0x1503 0x01010101_04040101_05000000 BOOLEAN;
    START_POSITION "StartPosition" 0x1201 0x01010102_07020103_01040000 Type::Signed;
    SOURCE_PACKAGE_ID "SourcePackageID" 0x1101 0x01010102_06010103_01000000 Type::Bytes;
    SOURCE_TRACK_ID "SourceTrackID" 0x1102 0x01010102_06010103_02000000 Type::Unsigned;
    // Index table segments (ST 377-1, section 11).
    INDEX_EDIT_RATE "IndexEditRate" 0x3f0b 0x01010105_05300406_00000000 Type::Rational;
    INDEX_START_POSITION "IndexStartPosition" 0x3f0c 0x01010105_07020103_010a0000 Type::Signed;
    INDEX_DURATION "IndexDuration" 0x3f0d 0x01010105_07020201_01020000 Type::Signed;
    EDIT_UNIT_BYTE_COUNT "EditUnitByteCount" 0x3f05 0x01010104_04060201_00000000 Type::Unsigned;
    SLICE_COUNT "SliceCount" 0x3f08 0x01010104_04040401_01000000 Type::Unsigned;
    POSITION_TABLE_COUNT "PositionTableCount" 0x3f0e 0x01010105_04040401_07000000 Type::Unsigned;
    DELTA_ENTRY_ARRAY "DeltaEntryArray" 0x3f09 0x01010105_04040401_06000000 Type::Bytes;
    INDEX_ENTRY_ARRAY "IndexEntryArray" 0x3f0a 0x01010105_04040402_05000000 Type::Bytes;
    // Every descriptor.
    SUB_DESCRIPTORS "SubDescriptors" 0 0x01010109_06010104_06100000 Type::Sets;
    FILE_DESCRIPTORS "FileDescriptors" 0x3f01 0x01010104_06010104_060b0000 Type::Sets;
    LINKED_TRACK_ID "LinkedTrackID" 0x3006 0x01010105_06010103_05000000 Type::Unsigned;
    SAMPLE_RATE "SampleRate" 0x3001 0x01010101_04060101_00000000 Type::Rational;
    ESSENCE_LENGTH "EssenceLength" 0x3002 0x01010101_04060102_00000000 Type::Signed;
    CONTAINER_FORMAT "ContainerFormat" 0x3004 0x01010102_06010104_01020000 Type::Label;
    // Picture descriptors (ST 377-1, annex F, and ST 2067-21).
    FRAME_LAYOUT "FrameLayout" 0x320c 0x01010101_04010301_04000000 LAYOUT;
    STORED_WIDTH "StoredWidth" 0x3203 0x01010101_04010502_02000000 Type::Unsigned;
    STORED_HEIGHT "StoredHeight" 0x3202 0x01010101_04010502_01000000 Type::Unsigned;
    DISPLAY_WIDTH "DisplayWidth" 0x3209 0x01010101_04010501_0c000000 Type::Unsigned;
    DISPLAY_HEIGHT "DisplayHeight" 0x3208 0x01010101_04010501_0b000000 Type::Unsigned;
    DISPLAY_X_OFFSET "DisplayXOffset" 0x320a 0x01010101_04010501_0d000000 Type::Signed;
    DISPLAY_Y_OFFSET "DisplayYOffset" 0x320b 0x01010101_04010501_0e000000 Type::Signed;
    ACTIVE_WIDTH "ActiveWidth" 0 0x0101010e_04010501_14000000 Type::Unsigned;
    ACTIVE_HEIGHT "ActiveHeight" 0 0x0101010e_04010501_13000000 Type::Unsigned;
    ACTIVE_X_OFFSET "ActiveXOffset" 0 0x0101010e_04010501_15000000 Type::Unsigned;
    ACTIVE_Y_OFFSET "ActiveYOffset" 0 0x0101010e_04010501_16000000 Type::Unsigned;
    IMAGE_ASPECT_RATIO "ImageAspectRatio" 0x320e 0x01010101_04010101_01000000 Type::Rational;
    VIDEO_LINE_MAP "VideoLineMap" 0x320d 0x01010102_04010302_05000000 Type::Batch("Int32", &Type::Signed);
    FIELD_DOMINANCE "FieldDominance" 0x3212 0x01010102_04010301_06000000 FIELD;
    PICTURE_COMPRESSION "PictureCompression" 0x3201 0x01010102_04010601_00000000 Type::Label;
    TRANSFER_CHARACTERISTIC "TransferCharacteristic" 0x3210 0x01010102_04010201_01010200 Type::Label;
    COLOR_PRIMARIES "ColorPrimaries" 0x3219 0x01010109_04010201_01060100 Type::Label;
    CODING_EQUATIONS "CodingEquations" 0x321a 0x01010102_04010201_01030100 Type::Label;
    MASTERING_DISPLAY_PRIMARIES "MasteringDisplayPrimaries" 0 0x0101010e_04200401_01010000
        Type::Array("ColorPrimary", 4, &CHROMATICITY);
    MASTERING_DISPLAY_WHITE_POINT_CHROMATICITY "MasteringDisplayWhitePointChromaticity" 0 0x0101010e_04200401_01020000
        CHROMATICITY;
    MASTERING_DISPLAY_MAXIMUM_LUMINANCE "MasteringDisplayMaximumLuminance" 0 0x0101010e_04200401_01030000
        Type::Unsigned;
    MASTERING_DISPLAY_MINIMUM_LUMINANCE "MasteringDisplayMinimumLuminance" 0 0x0101010e_04200401_01040000
        Type::Unsigned;
    COMPONENT_DEPTH "ComponentDepth" 0x3301 0x01010102_04010503_0a000000 Type::Unsigned;
    HORIZONTAL_SUBSAMPLING "HorizontalSubsampling" 0x3302 0x01010101_04010501_05000000 Type::Unsigned;
    VERTICAL_SUBSAMPLING "VerticalSubsampling" 0x3308 0x01010102_04010501_10000000 Type::Unsigned;
    COLOR_SITING "ColorSiting" 0x3303 0x01010101_04010501_06000000 SITING;
    ALPHA_SAMPLE_DEPTH "AlphaSampleDepth" 0x3309 0x01010102_04010503_07000000 Type::Unsigned;
    BLACK_REF_LEVEL "BlackRefLevel" 0x3304 0x01010101_04010503_03000000 Type::Unsigned;
    WHITE_REF_LEVEL "WhiteRefLevel" 0x3305 0x01010101_04010503_04000000 Type::Unsigned;
    COLOR_RANGE "ColorRange" 0x3306 0x01010102_04010503_05000000 Type::Unsigned;
    COMPONENT_MAX_REF "ComponentMaxRef" 0x3406 0x01010105_04010503_0b000000 Type::Unsigned;
    COMPONENT_MIN_REF "ComponentMinRef" 0x3407 0x01010105_04010503_0c000000 Type::Unsigned;
    SCANNING_DIRECTION "ScanningDirection" 0x3405 0x01010105_04010404_01000000 DIRECTION;
    PIXEL_LAYOUT "PixelLayout" 0x3401 0x01010102_04010503_06000000 COMPONENTS;
    // Content light levels have no label of SMPTE's. These are Apple's, which FFmpeg reads too.
    MAX_CLL "MaxCLL" 0 0x0101010e_0e200401_05030101 Type::Unsigned;
    MAX_FALL "MaxFALL" 0 0x0101010e_0e200401_05030102 Type::Unsigned;
    // The JPEG 2000 sub-descriptor (ST 422).
    RSIZ "Rsiz" 0 0x0101010a_04010603_01000000 Type::Unsigned;
    XSIZ "Xsiz" 0 0x0101010a_04010603_02000000 Type::Unsigned;
    YSIZ "Ysiz" 0 0x0101010a_04010603_03000000 Type::Unsigned;
    XOSIZ "XOsiz" 0 0x0101010a_04010603_04000000 Type::Unsigned;
    YOSIZ "YOsiz" 0 0x0101010a_04010603_05000000 Type::Unsigned;
    XTSIZ "XTsiz" 0 0x0101010a_04010603_06000000 Type::Unsigned;
    YTSIZ "YTsiz" 0 0x0101010a_04010603_07000000 Type::Unsigned;
    XTOSIZ "XTOsiz" 0 0x0101010a_04010603_08000000 Type::Unsigned;
    YTOSIZ "YTOsiz" 0 0x0101010a_04010603_09000000 Type::Unsigned;
    CSIZ "Csiz" 0 0x0101010a_04010603_0a000000 Type::Unsigned;
    PICTURE_COMPONENT_SIZING "PictureComponentSizing" 0 0x0101010a_04010603_0b000000
        Type::Batch("J2KComponentSizing", &COMPONENT_SIZE);
    CODING_STYLE_DEFAULT "CodingStyleDefault" 0 0x0101010a_04010603_0c000000 Type::Bytes;
    QUANTIZATION_DEFAULT "QuantizationDefault" 0 0x0101010a_04010603_0d000000 Type::Bytes;
    J2C_LAYOUT "J2CLayout" 0 0x0101010e_04010603_0e000000 COMPONENTS;
    J2K_EXTENDED_CAPABILITIES "J2KExtendedCapabilities" 0 0x0101010e_04010603_0f000000 CAPABILITIES;
    // Sound descriptors (ST 382) and their labels (ST 377-4).
    AUDIO_SAMPLE_RATE "AudioSampleRate" 0x3d03 0x01010105_04020301_01010000 Type::Rational;
    LOCKED "Locked" 0x3d02 0x01010104_04020301_04000000 BOOLEAN;
    CHANNEL_COUNT "ChannelCount" 0x3d07 0x01010105_04020101_04000000 Type::Unsigned;
    QUANTIZATION_BITS "QuantizationBits" 0x3d01 0x01010104_04020303_04000000 Type::Unsigned;
    SOUND_COMPRESSION "SoundCompression" 0x3d06 0x01010102_04020402_00000000 Type::Label;
    BLOCK_ALIGN "BlockAlign" 0x3d0a 0x01010105_04020302_01000000 Type::Unsigned;
    AVERAGE_BYTES_PER_SECOND "AverageBytesPerSecond" 0x3d09 0x01010105_04020303_05000000 Type::Unsigned;
    CHANNEL_ASSIGNMENT "ChannelAssignment" 0x3d32 0x01010107_04020101_05000000 Type::Label;
    MCA_LABEL_DICTIONARY_ID "MCALabelDictionaryID" 0 0x0101010e_01030701_01000000 Type::Label;
    MCA_LINK_ID "MCALinkID" 0 0x0101010e_01030701_05000000 Type::Uuid;
    MCA_TAG_SYMBOL "MCATagSymbol" 0 0x0101010e_01030701_02000000 Type::Text;
    MCA_TAG_NAME "MCATagName" 0 0x0101010e_01030701_03000000 Type::Text;
    MCA_CHANNEL_ID "MCAChannelID" 0 0x0101010e_0103040a_00000000 Type::Unsigned;
    RFC5646_SPOKEN_LANGUAGE "RFC5646SpokenLanguage" 0 0x0101010d_03010102_03150000 Type::Ascii;
    SOUNDFIELD_GROUP_LINK_ID "SoundfieldGroupLinkID" 0 0x0101010e_01030701_06000000 Type::Uuid;
    MCA_TITLE "MCATitle" 0 0x0101010e_01051000_00000000 Type::Text;
    MCA_TITLE_VERSION "MCATitleVersion" 0 0x0101010e_01051100_00000000 Type::Text;
    MCA_AUDIO_CONTENT_KIND "MCAAudioContentKind" 0 0x0101010e_03020102_20000000 Type::Text;
    MCA_AUDIO_ELEMENT_KIND "MCAAudioElementKind" 0 0x0101010e_03020102_21000000 Type::Text;
    // Timed text (ST 429-5).
    RESOURCE_ID "ResourceID" 0 0x0101010c_01011512_00000000 Type::Uuid;
    UCS_ENCODING "UCSEncoding" 0 0x0101010c_04090500_00000000 Type::Text;
    NAMESPACE_URI "NamespaceURI" 0 0x01010108_01020105_01000000 Type::Text;
    ANCILLARY_RESOURCE_ID "AncillaryResourceID" 0 0x0101010c_01011513_00000000 Type::Uuid;
    MIME_TYPE "MIMEType" 0 0x01010107_04090201_00000000 Type::Text;
}
