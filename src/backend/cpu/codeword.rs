//! The MQ coder's output as one long binary fraction, and its conversion to stuffed bytes. The twin
//! of cuda/codeword.cuh.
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

/// The last bits of the lower end of the coder's interval.
#[derive(Clone, Copy)]
pub(super) struct Register {
    /// `width` bits, and a carry above them.
    pub low: u64,
    pub width: u32,
}

impl Register {
    pub const START: Self = Self { low: 0, width: 15 };
    /// From this width on, one more symbol could overflow it.
    pub const FULL: u32 = 48;
}

/// The bits that have left the register.
#[derive(Default)]
pub(super) struct Codeword {
    digits: Vec<u32>,
}

impl Codeword {
    pub fn clear(&mut self) {
        self.digits.clear();
    }

    /// Moves 32 bits out of a full register.
    #[cold]
    pub fn drain(&mut self, register: Register) -> Register {
        let width = register.width - 32;
        let top = register.low >> width;
        let mut carry = (top >> 32) as u32;
        for digit in self.digits.iter_mut().rev() {
            let (sum, overflows) = digit.overflowing_add(carry);
            *digit = sum;
            carry = 1;
            if !overflows {
                break;
            }
        }
        self.digits.push(top as u32);
        Register { low: register.low - (top << width), width }
    }

    pub fn mark(&self, register: Register, range: u32) -> Mark {
        Mark {
            bits: 32 * self.digits.len() as u32 + register.width,
            upper: (register.low + u64::from(range)) as u16,
        }
    }

    /// Picks the value in the interval that ends in the longest run of ones, and moves it all out.
    pub fn finish(&mut self, mut register: Register, range: u32) {
        let upper = register.low + u64::from(range);
        let zeros = (register.low ^ upper).ilog2();
        register.low = (upper >> zeros << zeros) - 1;
        for _ in 0..12 {
            register = Register { low: register.low << 8 | 0xFF, width: register.width + 8 };
            if register.width >= Register::FULL {
                register = self.drain(register);
            }
        }
    }

    /// The 32 bits from `start` on.
    fn window(&self, start: u32) -> u32 {
        let pair = &self.digits[start as usize / 32..][..2];
        ((u64::from(pair[0]) << 32 | u64::from(pair[1])) >> (32 - start % 32)) as u32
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
