//! The MQ coder's output as one long binary fraction, and its conversion to stuffed bytes. The twin
//! of cuda/encode/codeword.cuh.
//!
//! The standard's encoder stuffs bytes as it goes, and lets a carry into the stuffed bit. Here carries
//! are resolved first and stuffing comes last. A decoder reads the same number either way, and the
//! bytes do not depend on when a back end empties its register.
//!
//! With the whole fraction known, each pass is cut at the first bit where the fraction falls below
//! the upper end of that pass's interval. A decoder supplies ones after the cut, and stays inside it.

/// The coder's state at the end of a pass.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    /// The length of the fraction so far.
    bits: u32,
    /// The low 16 bits of the interval's upper end.
    upper: u16,
}

/// The last bits of the lower end of the coder's interval. Above them are a bit for their carry and
/// then a one, which shows how many they are.
#[derive(Clone, Copy)]
pub(super) struct Register(pub u64);

impl Register {
    pub const START: Self = Self(2 << 15);

    /// Whether one more symbol could overflow it.
    #[inline(always)]
    pub fn is_full(self) -> bool {
        self.0 >> 49 != 0
    }

    #[inline(always)]
    fn width(self) -> u32 {
        62 - self.0.leading_zeros()
    }
}

/// At six bits a symbol, the most symbols of a block take fewer (see `mq_table`).
const MOST_DIGITS: usize = 1 << 15;

/// The bits that have left the register, 32 in a digit. Until the end, each has its carry above it.
pub(super) struct Codeword {
    digits: Box<[u64; MOST_DIGITS]>,
    count: usize,
}

impl Default for Codeword {
    fn default() -> Self {
        Self { digits: bytemuck::zeroed_box(), count: 0 }
    }
}

impl Codeword {
    pub fn clear(&mut self) {
        self.count = 0;
    }

    /// Moves a digit out of a full register. It calls nothing, so the coder's loop keeps its registers.
    #[inline(always)]
    pub fn drain(&mut self, register: Register) -> Register {
        let width = register.width() - 32;
        self.digits[self.count % MOST_DIGITS] = register.0 >> width & ((1 << 33) - 1);
        self.count += 1;
        Register(register.0 & ((1 << width) - 1) | 2 << width)
    }

    pub fn mark(&self, register: Register, range: u32) -> Mark {
        Mark {
            bits: 32 * self.count as u32 + register.width(),
            upper: (register.0 + u64::from(range)) as u16,
        }
    }

    /// Picks the value in the interval that ends in the longest run of ones, and moves it all out.
    pub fn finish(&mut self, mut register: Register, range: u32) {
        let upper = register.0 + u64::from(range);
        let zeros = (register.0 ^ upper).ilog2();
        register.0 = (upper >> zeros << zeros) - 1;
        for _ in 0..12 {
            register.0 = register.0 << 8 | 0xFF;
            if register.is_full() {
                register = self.drain(register);
            }
        }
        let mut carry = 0;
        for digit in self.digits[..self.count].iter_mut().rev() {
            (carry, *digit) = ((*digit + carry) >> 32, (*digit + carry) & 0xFFFF_FFFF);
        }
    }

    /// The 32 bits from `start` on.
    fn window(&self, start: u32) -> u32 {
        let pair = &self.digits[start as usize / 32..][..2];
        ((pair[0] << 32 | pair[1]) >> (32 - start % 32)) as u32
    }

    /// How many leading bits, followed by ones, lie inside the marked interval.
    fn bits_needed(&self, mark: Mark) -> u32 {
        let window = (self.window(mark.bits - 16) >> 16) as u16;
        if window < mark.upper { mark.bits - (window ^ mark.upper).ilog2() } else { mark.bits - 16 }
    }

    /// Appends bytes, with seven bits after each 0xFF, and tells `note` the length of each mark.
    pub fn stuff(&self, marks: &[Mark], bytes: &mut Vec<u8>, mut note: impl FnMut(usize, u32)) {
        let start = bytes.len();
        let (mut consumed, mut stuffs) = (0, false);
        for (index, &mark) in marks.iter().enumerate() {
            let needed = self.bits_needed(mark);
            // A final 0xFF is what a decoder supplies anyway, but a block needs at least one byte.
            while consumed < needed || bytes.len() - start <= usize::from(stuffs) {
                let window = self.window(consumed);
                let has_ff = (!window).wrapping_sub(0x0101_0101) & window & 0x8080_8080 != 0;
                if !stuffs && !has_ff && consumed + 32 <= needed {
                    bytes.extend(window.to_be_bytes());
                    consumed += 32;
                } else {
                    let take = 8 - u32::from(stuffs);
                    let byte = (window >> (32 - take)) as u8;
                    bytes.push(byte);
                    consumed += take;
                    stuffs = byte == 0xFF;
                }
            }
            note(index, (bytes.len() - start) as u32 - u32::from(stuffs));
        }
    }
}
