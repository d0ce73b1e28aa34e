//! The bits of packet headers, with seven in the byte after each 0xFF (T.800 B.10.1).

#[derive(Default)]
pub(super) struct BitWriter {
    pub bytes: Vec<u8>,
    /// The low `count` bits are waiting.
    waiting: u64,
    count: u32,
    stuffs: bool,
}

impl BitWriter {
    /// Appends the `count` low bits of `value`, at most 32, highest first.
    #[inline]
    pub fn put(&mut self, value: u32, count: u32) {
        self.waiting = self.waiting << count | u64::from(value);
        self.count += count;
        if self.count >= 32 {
            self.drain();
        }
    }

    /// Ends a header on a byte boundary, and not on 0xFF.
    pub fn finish(&mut self) {
        self.drain();
        if self.count > 0 || self.stuffs {
            self.put(0, self.room() - self.count);
            self.drain();
        }
    }

    fn room(&self) -> u32 {
        8 - u32::from(self.stuffs)
    }

    fn drain(&mut self) {
        while self.count >= self.room() {
            self.count -= self.room();
            let byte = (self.waiting >> self.count) as u8 & 0xFF >> u8::from(self.stuffs);
            self.bytes.push(byte);
            self.stuffs = byte == 0xFF;
        }
    }
}

/// Past the end of its bytes it gives zeros, so that only [`BitReader::finish`] has to look for that.
pub(super) struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
    /// The low `count` bits are waiting.
    waiting: u64,
    count: u32,
    stuffs: bool,
}

impl<'a> BitReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0, waiting: 0, count: 0, stuffs: false }
    }

    /// The next `count` bits, at most 32, highest first.
    #[inline]
    pub fn take(&mut self, count: u32) -> u32 {
        while self.count < count {
            let (byte, room) =
                (self.bytes.get(self.position).copied().unwrap_or(0), 8 - u32::from(self.stuffs));
            self.waiting = self.waiting << room | u64::from(byte & 0xFF >> (8 - room));
            (self.position, self.count, self.stuffs) = (self.position + 1, self.count + room, byte == 0xFF);
        }
        self.count -= count;
        (self.waiting >> self.count & ((1 << count) - 1)) as u32
    }

    #[inline]
    pub fn bit(&mut self) -> bool {
        self.take(1) == 1
    }

    /// The header's length, with the byte that follows a last 0xFF, unless it is cut short.
    pub fn finish(&self) -> Option<usize> {
        Some(self.position + usize::from(self.stuffs)).filter(|&length| length <= self.bytes.len())
    }
}

#[cfg(test)]
mod tests {
    use super::BitWriter;

    fn ones(count: u32) -> Vec<u8> {
        let mut bits = BitWriter::default();
        (0..count).for_each(|_| bits.put(1, 1));
        bits.finish();
        bits.bytes
    }

    #[test]
    fn a_byte_after_ff_has_seven_bits_and_always_follows() {
        assert_eq!(ones(7), [0xFE]);
        assert_eq!(ones(8), [0xFF, 0x00]);
        assert_eq!(ones(9), [0xFF, 0x40]);
        assert_eq!(ones(38), [0xFF, 0x7F, 0xFF, 0x7F, 0xFF, 0x00]);
    }
}
