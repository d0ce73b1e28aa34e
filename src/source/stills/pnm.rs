//! Netpbm's formats: PBM, PGM and PPM, as text or binary, and PAM.

use std::io::{BufRead, Read};

use super::{
    fault::{Fault, Result, damaged, unsupported},
    raster::{Component, Datum, Meaning, Orientation, Raster, grey_or_rgb},
    store::Store,
};
use crate::{
    picture::Format,
    source::error::{StillNote, StillProblem},
};

/// No word of a header, and no sample written as text, is longer.
const LONGEST_WORD: usize = 64;

pub(super) fn has_signature(head: &[u8]) -> bool {
    matches!(head, [b'P', b'1'..=b'7', next, ..] if next.is_ascii_whitespace() || *next == b'#')
        // The thumbnails of the program xv begin in the same way.
        && !head.starts_with(b"P7 332")
}

pub(super) struct Header {
    /// The digit after the `P`.
    kind: u8,
    pub format: Format,
    /// The largest sample, which is white.
    most: u16,
}

impl Header {
    /// Reads up to the first sample.
    pub fn read(from: &mut impl BufRead) -> Result<Self> {
        let kind = match word(from)?.as_bytes() {
            [b'P', digit @ b'1'..=b'7'] => digit - b'0',
            _ => return Err(damaged!("what follows an image is not another")),
        };
        let (width, height, components, most) = match kind {
            1 | 4 => (number(from)?, number(from)?, 1, 1),
            2 | 5 => (number(from)?, number(from)?, 1, number(from)?),
            3 | 6 => (number(from)?, number(from)?, 3, number(from)?),
            _ => pam_fields(from)?,
        };
        let most = u16::try_from(most).ok().filter(|&most| most > 0);
        let most = most.ok_or_else(|| damaged!("its largest sample is not stated as 1 to 65535"))?;
        if !(1..=4).contains(&components) {
            return Err(unsupported!("PAM with {components} samples in a pixel"));
        }
        let (model, alpha) = grey_or_rgb(components as usize);
        Ok(Self {
            kind,
            most,
            format: Format { alpha, ..Format::new(width, height, model, most.ilog2() + 1) },
        })
    }

    pub fn is_text(&self) -> bool {
        self.kind <= 3
    }

    /// What a user should know about the meaning of the numbers.
    pub fn note(&self) -> Option<StillNote> {
        let Self { most, format: Format { depth, .. }, .. } = *self;
        (depth >= 8 && u32::from(most) + 1 < 1 << depth)
            .then_some(StillNote::WhiteBelowPeak { white: most, depth })
    }

    fn datum(&self) -> Datum {
        match (self.kind, self.most) {
            (4, _) => Datum::Bits,
            (_, ..256) => Datum::of_depth(8, true),
            _ => Datum::short(true, 0),
        }
    }

    fn row_samples(&self) -> usize {
        self.format.width as usize * self.format.components()
    }

    /// The bytes that the samples take in binary.
    pub fn data_len(&self) -> u64 {
        self.datum().bytes(self.row_samples(), self.format.depth) as u64 * u64::from(self.format.height)
    }

    /// Turns samples that are written as text into binary ones.
    pub fn read_text(&self, from: &mut impl BufRead) -> Result<Store> {
        let mut data = Vec::new();
        for index in 0..self.row_samples() * self.format.height as usize {
            // PBM's digits need no spaces between them.
            let value = parse(&word_up_to(from, if self.kind == 1 { 1 } else { LONGEST_WORD })?)?;
            if value > self.most.into() {
                let (x, y) =
                    (index % self.row_samples() / self.format.components(), index / self.row_samples());
                return Err(StillProblem::SampleTooLarge { value, most: self.most, x, y }.into());
            }
            data.extend(&value.to_be_bytes()[if self.most < 256 { 3 } else { 2 }..]);
        }
        Ok(Store::Memory(data.into()))
    }

    /// Offsets count from the first binary sample.
    pub fn raster(&self) -> Raster {
        let (datum, format) = (self.datum(), self.format);
        let stride = datum.bytes(self.row_samples(), format.depth);
        let meaning = match (self.kind, self.most) {
            (1 | 4, _) => Meaning::WhiteIsZero,
            (_, 255 | 65535) => Meaning::Samples,
            (_, most) => Meaning::UpTo(most),
        };
        let components = Component::interleaved(format.components(), 0, stride, datum);
        Raster { format, components, meaning, orientation: Orientation::default() }
    }
}

/// The width, height, samples in a pixel and largest sample.
fn pam_fields(from: &mut impl BufRead) -> Result<(u32, u32, u32, u32)> {
    let mut fields = (0, 0, 0, 0);
    loop {
        match word(from)?.as_str() {
            "WIDTH" => fields.0 = number(from)?,
            "HEIGHT" => fields.1 = number(from)?,
            "DEPTH" => fields.2 = number(from)?,
            "MAXVAL" => fields.3 = number(from)?,
            "TUPLTYPE" => {
                let mut line = Vec::new();
                from.take(4 * LONGEST_WORD as u64).read_until(b'\n', &mut line)?;
                let kind = String::from_utf8_lossy(line.trim_ascii());
                if !["BLACKANDWHITE", "GRAYSCALE", "RGB"].contains(&kind.trim_end_matches("_ALPHA")) {
                    return Err(unsupported!("PAM of the type {kind:?}"));
                }
            }
            "ENDHDR" => return Ok(fields),
            other => return Err(damaged!("its header has the word {other:?}")),
        }
    }
}

/// Passes over white space and comments, and says whether anything follows them.
pub(super) fn skip_space(from: &mut impl BufRead) -> Result<bool> {
    loop {
        match from.fill_buf()?.first() {
            Some(b'#') => _ = from.skip_until(b'\n')?,
            Some(byte) if byte.is_ascii_whitespace() => from.consume(1),
            next => return Ok(next.is_some()),
        }
    }
}

/// The next word. The one byte of white space or the comment that ends it is read too.
fn word(from: &mut impl BufRead) -> Result<String> {
    word_up_to(from, LONGEST_WORD)
}

fn word_up_to(from: &mut impl BufRead, longest: usize) -> Result<String> {
    if !skip_space(from)? {
        return Err(damaged!("it is cut short"));
    }
    let mut word = String::new();
    while word.len() < longest
        && let Some(&byte) = from.fill_buf()?.first()
    {
        from.consume(1);
        match byte {
            b'#' => return from.skip_until(b'\n').map(|_| word).map_err(Fault::from),
            _ if byte.is_ascii_whitespace() => break,
            _ => word.push(byte.into()),
        }
    }
    Ok(word)
}

fn number(from: &mut impl BufRead) -> Result<u32> {
    parse(&word(from)?)
}

fn parse(word: &str) -> Result<u32> {
    word.parse().map_err(|_| damaged!("it has {word:?} in place of a number"))
}
