//! The bits of packet headers, with seven in the byte after each 0xFF (T.800 B.10.1).

#[derive(Default)]
pub(super) struct HeaderBits {
    pub bytes: Vec<u8>,
    /// The low `count` bits are waiting.
    waiting: u64,
    count: u32,
    stuffs: bool,
}

impl HeaderBits {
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

#[cfg(test)]
mod tests {
    use super::HeaderBits;

    fn ones(count: u32) -> Vec<u8> {
        let mut bits = HeaderBits::default();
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
