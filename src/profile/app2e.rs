//! The pictures that IMF's Application 2E allows: table 3 of SMPTE ST 2067-21, without its interlaced row.

use crate::picture::{Colour, ColourModel, Format, Rational, Size, Subsampling};

/// The standard's COLOR.1 to COLOR.8, as H.273's primaries, transfer curve and matrix.
const COLOURS: [[u8; 3]; 8] =
    [[5, 1, 6], [6, 1, 6], [1, 1, 1], [1, 11, 1], [9, 14, 9], [12, 16, 0], [9, 16, 9], [9, 18, 9]];

/// The first three are the rates of HD's rows, and all but the last those of 4:2:2.
const RATES: [Rational; 9] = [
    Rational::new(25, 1),
    Rational::new(30000, 1001),
    Rational::new(30, 1),
    Rational::new(24000, 1001),
    Rational::new(24, 1),
    Rational::new(50, 1),
    Rational::new(60000, 1001),
    Rational::new(60, 1),
    Rational::new(120, 1),
];

#[derive(Clone, Copy, PartialEq)]
enum Sampling {
    YCbCr422,
    YCbCr444,
    Rgb,
}

struct Row {
    sampling: Sampling,
    /// In the edition of 2021, and in the next, which adds 8K.
    largest: [Size; 2],
    /// The numbers of [`COLOURS`], from 1.
    colours: &'static [usize],
    depths: &'static [u32],
    /// How many of [`RATES`].
    rates: usize,
}

const HD: Size = Size { width: 1920, height: 1080 };
const UHD: Size = Size { width: 3840, height: 2160 };

const fn hd(sampling: Sampling) -> Row {
    Row { sampling, largest: [HD; 2], colours: &[1, 2, 3], depths: &[8, 10], rates: 3 }
}

const fn uhd(colours: &'static [usize], depths: &'static [u32]) -> Row {
    let largest = [UHD, Size { width: 7680, height: 4320 }];
    Row { sampling: Sampling::YCbCr422, largest, colours, depths, rates: 8 }
}

const fn rgb(colours: &'static [usize], depths: &'static [u32]) -> Row {
    let largest = [Size { width: 4096, height: 3112 }, Size { width: 8192, height: 6224 }];
    Row { sampling: Sampling::Rgb, largest, colours, depths, rates: 9 }
}

const ROWS: [Row; 10] = [
    hd(Sampling::YCbCr422),
    hd(Sampling::YCbCr444),
    hd(Sampling::Rgb),
    Row { largest: [UHD; 2], ..uhd(&[4], &[8, 10]) },
    uhd(&[3], &[8, 10, 12, 16]),
    uhd(&[5, 8], &[10, 12]),
    uhd(&[7], &[10, 12, 16]),
    rgb(&[3], &[8, 10, 12, 16]),
    rgb(&[5, 8], &[10, 12]),
    rgb(&[6, 7], &[10, 12, 16]),
];

/// A picture track, as far as the table speaks of it.
#[derive(Clone, Copy)]
pub(crate) struct App2ePicture {
    pub format: Format,
    pub rate: Rational,
    /// A package states its colours, and is of the edition of 2021. `None` asks only whether a
    /// package of some edition could hold such codestreams.
    pub colour: Option<Colour>,
}

impl App2ePicture {
    /// The rule that it breaks, if any.
    pub fn breach(&self) -> Option<String> {
        let Self { format, rate, colour } = *self;
        let needs = |wanted: &str, found: String| Some(format!("IMF App 2E needs {wanted}, not {found}"));
        if !is_allowed_rate(rate) {
            return needs(
                "23.976, 24, 25, 29.97, 30, 50, 59.94, 60 or 120 frames a second",
                rate.to_string(),
            );
        }
        let sampling = match (format.model, format.subsampling) {
            (ColourModel::Rgb, _) => Sampling::Rgb,
            (ColourModel::YCbCr, Subsampling::YUV422) => Sampling::YCbCr422,
            (ColourModel::YCbCr, Subsampling::NONE) => Sampling::YCbCr444,
            _ => return needs("RGB, or YCbCr in 4:2:2 or 4:4:4", format.to_string()),
        };
        let number = colour.map(|colour| colour_number(colour, sampling == Sampling::Rgb));
        if let (Some(None), Some(Colour { primaries, transfer, matrix, .. })) = (number, colour) {
            let wanted = "the colours of Rec. 601, 709 or 2020, or HDR in PQ or HLG";
            return needs(
                wanted,
                format!("H.273's primaries {primaries}, transfer {transfer} and matrix {matrix}"),
            );
        }
        if sampling != Sampling::Rgb && colour.is_some_and(|colour| colour.full_range) {
            return needs("YCbCr in the limited range", "the full one".into());
        }
        let allows = |row: &Row| {
            let largest = row.largest[usize::from(colour.is_none())];
            row.sampling == sampling
                && (format.width <= largest.width && format.height <= largest.height)
                && number.flatten().is_none_or(|number| row.colours.contains(&number))
                && row.depths.contains(&format.depth)
                && RATES[..row.rates].contains(&rate.in_lowest_terms())
        };
        let wanted = match (sampling, number.flatten()) {
            _ if ROWS.iter().any(allows) => return None,
            (Sampling::YCbCr444, _) => {
                "4:4:4 YCbCr to be within HD, in 8 or 10 bits, at 25, 29.97 or 30 frames a second"
            }
            (_, Some(1 | 2)) => {
                "the colours of Rec. 601 to be within HD, in 8 or 10 bits, at 25, 29.97 or 30 frames a second"
            }
            (Sampling::YCbCr422, _) => {
                "4:2:2 within 3840x2160 (later 7680x4320), up to 60 frames a second, in 8, 10, 12 or 16 bits as its colours allow"
            }
            (Sampling::Rgb, _) => {
                "RGB within 4096x3112 (later 8192x6224), in 8, 10, 12 or 16 bits as its colours allow"
            }
        };
        needs(wanted, format!("{format} at {rate}"))
    }
}

pub(super) fn is_allowed_rate(rate: Rational) -> bool {
    RATES.contains(&rate.in_lowest_terms())
}

/// The allowed rate that is nearest to `rate`.
pub(crate) fn nearest_rate(rate: Rational) -> Rational {
    let distance = |other: &Rational| (other.as_f64() - rate.as_f64()).abs();
    RATES.into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(rate)
}

/// `colour` with the code that the table has for each curve and matrix, where H.273 has several.
pub(crate) fn in_usual_codes(colour: Colour) -> Colour {
    let transfer = match (colour.transfer, colour.primaries) {
        (1 | 6 | 14 | 15, 9) => 14,
        (6 | 14 | 15, _) => 1,
        (other, _) => other,
    };
    Colour { transfer, matrix: if colour.matrix == 5 { 6 } else { colour.matrix }, ..colour }
}

fn colour_number(colour: Colour, is_rgb: bool) -> Option<usize> {
    let Colour { primaries, transfer, matrix, .. } = in_usual_codes(colour);
    let is_same = |known: &[u8; 3]| known[..2] == [primaries, transfer] && (is_rgb || known[2] == matrix);
    COLOURS.iter().position(is_same).map(|index| index + 1)
}
