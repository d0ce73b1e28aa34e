//! The keys and labels of a file's structure, from SMPTE's registers.

use super::klv::Label;

/// Bytes 13 and 14 are the kind and the status of the partition.
pub(crate) const PARTITION: Label = Label::new(0x02050101_0d010201_01000000);
pub(super) const PRIMER: Label = Label::new(0x02050101_0d010201_01050100);
pub(super) const RANDOM_INDEX: Label = Label::new(0x02050101_0d010201_01110100);
pub(super) const INDEX_SEGMENT: Label = Label::new(0x02530101_0d010201_01100100);
pub(super) const FILL: Label = Label::new(0x01010102_03010210_01000000);
/// Byte 14 is the class of a set of structural metadata.
pub(super) const SET: Label = Label::new(0x02530101_0d010101_01010000);

pub(super) const OP_ATOM: Label = Label::new(0x04010102_0d010201_10000000);
pub(super) const OP_1A: Label = Label::new(0x04010101_0d010201_01010100);
/// OP1a with the flag for several essence tracks.
pub(super) const OP_1A_INTERLEAVED: Label = Label::new(0x04010101_0d010201_01010900);

pub(super) const TIMECODE_TRACK: Label = Label::new(0x04010101_01030201_01000000);
pub(super) const PICTURE_TRACK: Label = Label::new(0x04010101_01030202_01000000);
pub(super) const SOUND_TRACK: Label = Label::new(0x04010101_01030202_02000000);
pub(super) const DATA_TRACK: Label = Label::new(0x04010101_01030202_03000000);

/// JPEG 2000 with an item for each frame, whether that is interlaced or not (ST 422: FU).
pub(super) const JPEG_2000_FRAMES: Label = Label::new(0x04010107_0d010301_020c0100);
/// One item for all frames (Cn).
pub(super) const JPEG_2000_CLIP: Label = Label::new(0x04010107_0d010301_020c0200);
/// An item for each field, and two in an edit unit (I1).
pub(super) const JPEG_2000_FIELD_PAIRS: Label = Label::new(0x0401010d_0d010301_020c0300);
/// An item and an edit unit for each field (F1).
pub(super) const JPEG_2000_FIELDS: Label = Label::new(0x0401010d_0d010301_020c0500);
/// An item for each progressive frame (P1).
pub(super) const JPEG_2000_PROGRESSIVE: Label = Label::new(0x0401010d_0d010301_020c0600);
pub(super) const WAVE_FRAMES: Label = Label::new(0x04010101_0d010301_02060100);
pub(super) const WAVE_CLIP: Label = Label::new(0x04010101_0d010301_02060200);
pub(super) const TIMED_TEXT_CLIP: Label = Label::new(0x0401010a_0d010301_02130101);
pub(super) const SEVERAL_WRAPPINGS: Label = Label::new(0x04010103_0d010301_027f0100);
pub(super) const ENCRYPTED_CONTAINER: Label = Label::new(0x04010107_0d010301_020b0100);

/// In essence keys, byte 13 is the number of tracks of the kind, and byte 15 tells them apart.
pub(super) const JPEG_2000_ELEMENT: Label = Label::new(0x01020101_0d010301_15010801);
pub(super) const WAVE_FRAME_ELEMENT: Label = Label::new(0x01020101_0d010301_16010101);
pub(super) const WAVE_CLIP_ELEMENT: Label = Label::new(0x01020101_0d010301_16010201);
pub(super) const TIMED_TEXT_ELEMENT: Label = Label::new(0x01020101_0d010301_17010b01);
pub(super) const GENERIC_STREAM_ELEMENT: Label = Label::new(0x0101010c_0d010509_01000000);
/// An encrypted frame (ST 429-6).
pub(crate) const ENCRYPTED_ELEMENT: Label = Label::new(0x02040101_0d010301_027e0100);
