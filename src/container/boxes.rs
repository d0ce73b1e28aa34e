//! Building nested boxes (ISO/IEC 14496-12, 4.2) in memory.

/// A run of big-endian fields and boxes.
#[derive(Default)]
pub(super) struct Boxes(Vec<u8>);

impl Boxes {
    pub fn build(contents: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut boxes = Self::default();
        contents(&mut boxes);
        boxes.0
    }

    /// Appends a box.
    pub fn add(&mut self, kind: &[u8; 4], contents: impl FnOnce(&mut Self)) -> &mut Self {
        let start = self.0.len();
        contents(self.u32(0).bytes(kind));
        let size = (self.0.len() - start) as u32;
        self.0[start..start + 4].copy_from_slice(&size.to_be_bytes());
        self
    }

    /// Appends a box that begins with a version and flags.
    pub fn full(
        &mut self,
        kind: &[u8; 4],
        version: u8,
        flags: u32,
        contents: impl FnOnce(&mut Self),
    ) -> &mut Self {
        self.add(kind, |b| contents(b.u32(u32::from(version) << 24 | flags)))
    }

    /// Appends a box of plain bytes.
    pub fn leaf(&mut self, kind: &[u8; 4], payload: &[u8]) -> &mut Self {
        self.add(kind, |b| _ = b.bytes(payload))
    }

    /// Appends a full box with a count and that many rows.
    pub fn table<T>(&mut self, kind: &[u8; 4], rows: &[T], row: impl Fn(&mut Self, &T)) -> &mut Self {
        self.full(kind, 0, 0, |b| {
            b.u32(rows.len() as u32);
            rows.iter().for_each(|each| row(b, each));
        })
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn zeros(&mut self, count: usize) -> &mut Self {
        self.0.resize(self.0.len() + count, 0);
        self
    }

    pub fn u16(&mut self, value: u16) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    pub fn u32(&mut self, value: u32) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    pub fn u64(&mut self, value: u64) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    /// A time or duration, which has 64 bits in version 1 of its box and 32 in version 0.
    pub fn time(&mut self, version: u8, value: u64) -> &mut Self {
        if version == 1 { self.u64(value) } else { self.u32(value as u32) }
    }
}
