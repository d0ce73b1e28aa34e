//! A `uuid` box of this encoder's own that holds the catalogue whole, as JSON. The boxes that other readers
//! know have no place for the end of a chapter, and little for its title.

use super::boxes::Boxes;
use crate::picture::Catalogue;

/// A random UUID, 3b7e90d4-5c1f-4a86-9e27-d06a41f8c5b2.
const UUID: [u8; 16] = 0x3b7e90d4_5c1f_4a86_9e27_d06a41f8c5b2_u128.to_be_bytes();

pub(super) fn write(b: &mut Boxes, catalogue: &Catalogue) {
    b.add(b"uuid", |b| _ = b.bytes(&UUID).bytes(serde_json::json!(catalogue).to_string().as_bytes()));
}

/// Reads the body of a `uuid` box; `None` if it is someone else's.
pub(super) fn parse(body: &[u8]) -> Option<Catalogue> {
    serde_json::from_slice(body.strip_prefix(&UUID)?).ok()
}
