//! DPX: every field of the header that changes what the samples mean.

use libtest_mimic::Trial;

use super::{Image, bytes};
use crate::folder::Folder;

pub fn trials() -> Vec<Trial> {
    trials![
        every_depth_and_packing_is_read["opj_decompress"],
        ffmpeg_reads_the_packings_as_they_are_written_here["ffmpeg"],
        files_from_ffmpeg_keep_their_samples["ffmpeg"],
        every_orientation_comes_upright["opj_decompress"],
        padding_and_offsets_are_honoured["opj_decompress"],
        rows_may_run_on_with_no_padding["opj_decompress"],
        descriptors_and_elements_give_their_components["opj_decompress", "ffmpeg"],
        signed_and_floating_point_samples_keep_their_meaning["opj_decompress"],
        what_cannot_be_honoured_is_refused,
        tags_come_from_the_header["ffprobe"],
        several_images_in_a_file_or_pipe_are_frames["opj_decompress"],
    ]
}

/// A file that is being put together. Fields that are not set are undefined.
#[derive(Clone)]
pub struct Dpx {
    pub file: Vec<u8>,
    big_endian: bool,
    elements: usize,
}

impl Dpx {
    fn new(image: &Image, big_endian: bool) -> Self {
        let mut file = vec![0xFF; 2048];
        file[..16].copy_from_slice(if big_endian {
            b"SDPX    V2.0\0\0\0\0"
        } else {
            b"XPDS    V2.0\0\0\0\0"
        });
        let dpx = Self { file, big_endian, elements: 0 };
        dpx.set(4, 4, 2048).set(768, 2, 0).set(772, 4, image.width as u32).set(776, 4, image.height() as u32)
    }

    /// Big-endian, with the padding of method A.
    pub(super) fn of(image: &Image) -> Self {
        let descriptor = [6, 0, 50, 51][image.components.len() - 1];
        Self::new(image, true).element(descriptor, image.depth, 1, &image.rows(), 0)
    }

    pub fn set(mut self, at: usize, len: usize, value: u32) -> Self {
        self.file[at..at + len].copy_from_slice(&bytes(value.into(), len, self.big_endian));
        self
    }

    fn text(mut self, at: usize, text: &str) -> Self {
        self.file[at..at + text.len()].copy_from_slice(text.as_bytes());
        self
    }

    fn append(mut self, data: &[u8]) -> Self {
        self.file.extend(data);
        let len = self.file.len() as u32;
        self.set(16, 4, len)
    }

    fn element(
        mut self,
        descriptor: u32,
        depth: u32,
        packing: u32,
        rows: &[Vec<i32>],
        padding: usize,
    ) -> Self {
        let (at, offset, big_endian) = (780 + 72 * self.elements, self.file.len() as u32, self.big_endian);
        self.elements += 1;
        let row = |row: &Vec<i32>| {
            let mut data = pack(row, depth, packing, descriptor < 7, big_endian);
            data.resize(data.len().next_multiple_of(4) + padding, 0xA5);
            data
        };
        let (data, count) = (rows.iter().flat_map(row).collect::<Vec<_>>(), self.elements as u32);
        let fields = [
            (0, 4, 0),
            (20, 1, descriptor),
            (23, 1, depth),
            (24, 2, packing),
            (26, 2, 0),
            (28, 4, offset),
            (32, 4, padding as u32),
        ];
        fields
            .into_iter()
            .fold(self, |dpx, (field, len, value)| dpx.set(at + field, len, value))
            .set(770, 2, count)
            .append(&data)
    }
}

fn pack(datums: &[i32], depth: u32, packing: u32, is_single: bool, big_endian: bool) -> Vec<u8> {
    let datums: Vec<_> = datums.iter().map(|&datum| datum as u64 & ((1 << depth) - 1)).collect();
    let (words, len): (Vec<u64>, _) = match (depth, packing) {
        (8 | 16 | 32, _) => (datums, depth as usize / 8),
        (_, 0) => {
            let bits: Vec<_> =
                datums.iter().flat_map(|datum| (0..depth).map(move |bit| datum >> bit & 1)).collect();
            (
                bits.chunks(32)
                    .map(|bits| bits.iter().zip(0..).map(|(bit, place)| bit << place).sum())
                    .collect(),
                4,
            )
        }
        (12, _) => (datums.iter().map(|datum| datum << if packing == 1 { 4 } else { 0 }).collect(), 2),
        _ => {
            let (places, unused) =
                (if is_single { [0, 10, 20] } else { [20, 10, 0] }, if packing == 1 { 2 } else { 0 });
            let word = |three: &[u64]| {
                three.iter().zip(places).map(|(datum, place)| datum << (place + unused)).sum()
            };
            (datums.chunks(3).map(word).collect(), 4)
        }
    };
    words.into_iter().flat_map(|word| bytes(word, len, big_endian)).collect()
}

/// No row of this width ends with a whole word.
const SIZE: (usize, usize) = (11, 3);

fn every_depth_and_packing_is_read() {
    let (folder, mut big_endian) = (Folder::new(), false);
    for (depth, packing) in [(8, 0), (10, 0), (10, 1), (10, 2), (12, 0), (12, 1), (12, 2), (16, 0)] {
        for (descriptor, components) in [(6, 1), (50, 3), (51, 4)] {
            // The two files of a sequence lie differently, and must give frames of one kind.
            let images = [0, 1].map(|seed| Image::noise(SIZE, components, depth, seed));
            for (number, image) in images.iter().enumerate() {
                let dpx = Dpx::new(image, big_endian ^ (number == 1)).element(
                    descriptor,
                    depth,
                    packing,
                    &image.rows(),
                    0,
                );
                folder.write(&format!("in/{number}.dpx"), dpx.file);
            }
            assert_eq!(
                folder.encoded("in"),
                images,
                "{depth} bits, packing {packing}, descriptor {descriptor}"
            );
            big_endian = !big_endian;
        }
    }
    let bits = Image::noise((37, 2), 1, 1, 0);
    let dpx = Dpx::new(&bits, true).element(6, 1, 0, &bits.rows(), 0);
    folder.assert_gives("bits.dpx", &dpx.file, "", &[bits.map(8, |bit| 255 * bit)]);
}

/// This shows that the files of these tests are what other programs take for DPX.
fn ffmpeg_reads_the_packings_as_they_are_written_here() {
    let folder = Folder::new();
    for (depth, packing, descriptor, pix_fmt) in
        [(10, 1, 6, "gray10le"), (10, 2, 51, "gbrap10le"), (12, 0, 50, "gbrp12le")]
    {
        let image = Image::noise(SIZE, if descriptor == 6 { 1 } else { descriptor as usize - 47 }, depth, 0);
        folder.write(
            "in.dpx",
            Dpx::new(&image, true).element(descriptor, depth, packing, &image.rows(), 0).file,
        );
        let mut planes = image.components;
        if let Some(colours) = planes.get_mut(..3) {
            colours.rotate_left(1);
        }
        let expected: Vec<_> =
            planes.concat().into_iter().flat_map(|sample| (sample as u16).to_le_bytes()).collect();
        assert!(folder.pictures("in.dpx", pix_fmt) == expected, "{pix_fmt}");
    }
}

fn files_from_ffmpeg_keep_their_samples() {
    let formats = ["gray", "rgb24", "abgr", "gray16be", "rgb48le", "rgba64be", "gbrp10le", "gbrp12be"];
    let outputs = formats.map(|pix_fmt| format!("-frames:v 1 -pix_fmt {pix_fmt} {pix_fmt}.dpx")).join(" ");
    let folder = Folder::with(&format!("-f lavfi -i testsrc=s=33x5 {outputs}"));
    for pix_fmt in formats {
        folder.encode(&format!("{pix_fmt}.dpx -o out.mj2"));
        let shown = if pix_fmt.starts_with("gbrp") { &pix_fmt[..6] } else { pix_fmt };
        folder.assert_same_pictures(&format!("{pix_fmt}.dpx"), "out.mj2", shown);
    }
}

fn every_orientation_comes_upright() {
    let (folder, image) = (Folder::new(), Image::noise(SIZE, 3, 10, 0));
    // SMPTE ST 268, table 2.
    let directions =
        [('R', 'D'), ('L', 'D'), ('R', 'U'), ('L', 'U'), ('D', 'R'), ('D', 'L'), ('U', 'R'), ('U', 'L')];
    for (code, (along, then)) in (0..).zip(directions) {
        folder.write(&format!("in/{code}.dpx"), Dpx::of(&image.stored(along, then)).set(768, 2, code).file);
    }
    for options in ["", "--filter null", "--pix-fmt gbrp10le"] {
        assert_eq!(folder.encoded(&format!("in {options}")), vec![image.clone(); 8], "{options}");
    }
}

fn padding_and_offsets_are_honoured() {
    let (folder, image) = (Folder::new(), [Image::noise(SIZE, 3, 10, 0)]);
    let (start, rows) = (Dpx::new(&image[0], true), image[0].rows());
    let after_user_data = start.clone().append(&[7; 100]).element(50, 10, 1, &rows, 0);
    let files = [
        start.element(50, 10, 1, &rows, 12),
        Dpx::of(&image[0]).set(816, 4, 64).append(&[9; 64]),
        // The element's offset alone is right, then the general one alone, with and without the other.
        after_user_data.clone(),
        after_user_data.clone().set(4, 4, 2148).set(808, 4, 2048),
        after_user_data.set(4, 4, 2148).set(808, 4, u32::MAX),
    ];
    for (number, dpx) in files.iter().enumerate() {
        folder.assert_gives(&format!("{number}.dpx"), &dpx.file, "", &image);
    }
    let cut = &files[0].file[..files[0].file.len() - 13];
    folder.write("cut.dpx", cut);
    folder.refuse("cut.dpx -o no.mj2", &["damaged", "cut short"]);
}

fn rows_may_run_on_with_no_padding() {
    let (folder, grey) = (Folder::new(), [Image::noise((10, 6), 1, 10, 0)]);
    let running = Dpx::new(&grey[0], true).element(6, 10, 1, &[grey[0].rows().concat()], 0);
    folder.assert_gives("exact.dpx", &running.file, "", &grey);
    folder.assert_gives("scanity.dpx", &running.text(1556, "Scanity").append(&[0; 512]).file, "", &grey);
    let rgb = [Image::noise(SIZE, 3, 16, 0)];
    folder.assert_gives(
        "rgb.dpx",
        &Dpx::new(&rgb[0], false).element(50, 16, 0, &[rgb[0].rows().concat()], 0).file,
        "",
        &rgb,
    );
    // A padded file that was cut to the size of an unpadded one still states its whole size.
    folder.write("cut.dpx", &Dpx::of(&grey[0]).file[..2048 + 80]);
    folder.refuse("cut.dpx -o no.mj2", &["damaged", "cut short"]);
}

fn descriptors_and_elements_give_their_components() {
    let (folder, image) = (Folder::new(), [Image::noise((6, 2), 4, 10, 0)]);
    let rows = |order: &[usize]| {
        Image {
            components: order.iter().map(|&index| image[0].components[index].clone()).collect(),
            ..image[0]
        }
        .rows()
    };
    let with = |elements: &[(u32, &[usize])]| {
        let add = |dpx: Dpx, &(descriptor, order): &(u32, &[usize])| {
            dpx.element(descriptor, 10, 1, &rows(order), 0)
        };
        elements.iter().fold(Dpx::new(&image[0], true), add).file
    };
    folder.assert_gives("abgr.dpx", &with(&[(52, &[3, 2, 1, 0])]), "", &image);
    folder.assert_gives("infrared.dpx", &with(&[(50, &[0, 1, 2]), (4, &[3])]), "", &image);
    folder.assert_gives("planes.dpx", &with(&[(4, &[3]), (3, &[2]), (2, &[1]), (1, &[0])]), "", &image);
    folder.assert_gives("cbycra.dpx", &with(&[(103, &[1, 0, 2, 3])]), "", &image);
    folder.assert_unsupported("two.dpx", &with(&[(50, &[0, 1, 2]), (50, &[0, 1, 2])]), "2 image elements");
    let shallow =
        Dpx::new(&image[0], true).element(50, 10, 1, &rows(&[0, 1, 2]), 0).element(4, 8, 0, &rows(&[3]), 0);
    folder.assert_unsupported("shallow.dpx", &shallow.file, "differ in depth");

    for depth in [8, 10] {
        let datums = Image::noise((12, 2), 1, depth, 0);
        let every = |first, step| datums.components[0].iter().copied().skip(first).step_by(step).collect();
        let ycbcr = Image { width: 6, components: vec![every(1, 2), every(0, 4), every(2, 4)], ..datums };
        let dpx = Dpx::new(&ycbcr, true).element(100, depth, 1, &datums.rows(), 0);
        folder.write("422.dpx", dpx.file);
        folder.encode("422.dpx -o out.mj2");
        // OpenJPEG's program would turn subsampled components into RGB.
        let (pix_fmt, len) = if depth == 8 { ("yuv422p", 1) } else { ("yuv422p10le", 2) };
        let expected =
            ycbcr.components.concat().into_iter().flat_map(|sample| bytes(sample as u64, len, false));
        assert!(folder.pictures("out.mj2", pix_fmt).into_iter().eq(expected), "{pix_fmt}");
    }
}

fn signed_and_floating_point_samples_keep_their_meaning() {
    let (folder, signed) = (Folder::new(), [Image::signed_noise(SIZE, 12)]);
    folder.assert_gives("signed.dpx", &Dpx::of(&signed[0]).set(780, 4, 1).file, "", &signed);
    let image = [Image::noise(SIZE, 3, 16, 0)];
    let floats = image[0].map(32, |sample| (sample as f32 / 65535.0).to_bits() as i32);
    folder.assert_gives("float.dpx", &Dpx::of(&floats).file, "--pix-fmt gbrp16le", &image);
    folder.refuse("float.dpx -o no.mj2", &["floating-point", "--pix-fmt gbrp16le"]);
}

fn what_cannot_be_honoured_is_refused() {
    let (folder, dpx) = (Folder::new(), Dpx::of(&Image::noise(SIZE, 3, 10, 0)));
    for (at, len, value, reason) in [
        (660, 4, 77, "encrypted"),
        (768, 2, 8, "orientation 8"),
        (800, 1, 8, "descriptor 8"),
        (803, 1, 14, "14 bits"),
        (804, 2, 3, "packing 3"),
        (806, 2, 1, "run-length"),
    ] {
        folder.assert_unsupported("in.dpx", &dpx.clone().set(at, len, value).file, reason);
    }
    folder.assert_unsupported("in.dpx", &dpx.clone().text(8, "V2.0HDR").file, "268-2");
    folder.write("in.dpx", dpx.set(772, 4, 2_000_000_000).file);
    folder.refuse("in.dpx -o no.mj2", &["2000000000x3", "16384"]);
}

fn tags_come_from_the_header() {
    let (folder, dpx) = (Folder::new(), Dpx::of(&Image::noise(SIZE, 3, 10, 0)));
    let video = dpx
        .clone()
        .set(801, 1, 6)
        .set(802, 1, 6)
        .set(784, 4, 64)
        .set(792, 4, 940)
        .set(1628, 4, 4)
        .set(1632, 4, 3);
    let video = video.set(1928, 1, 1).set(1940, 4, 29.97003f32.to_bits());
    for (number, timecode) in [0x0100_0068, 0x0100_0069].into_iter().enumerate() {
        folder.write(&format!("in/{number}.dpx"), video.clone().set(1920, 4, timecode).file);
    }
    for options in ["", "--pix-fmt gbrp10le"] {
        folder.encode(&format!("in --frames 1.. -o out.mov {options}"));
        let stream = folder.stream("out.mov", "v:0");
        for (field, value) in [
            ("color_transfer", "bt709"),
            ("color_primaries", "bt709"),
            ("sample_aspect_ratio", "4:3"),
            ("avg_frame_rate", "30000/1001"),
        ] {
            assert_eq!(stream[field], value, "{options}");
        }
        assert_eq!(stream["tags"]["timecode"], "01:00:00;29", "{options}");
        assert!(stream["field_order"].as_str().unwrap().starts_with('t'), "{options}");
    }
    assert!(folder.described("in").contains("limited range"));

    folder.write("density.dpx", dpx.set(801, 1, 1).set(802, 1, 1).file);
    let described = folder.described("density.dpx");
    assert!(described.contains("printing density") && !described.contains("sRGB"), "{described}");
    let stream = folder.stream("out.mj2", "v:0");
    assert!(stream["color_transfer"].is_null() && stream["tags"]["timecode"].is_null(), "{stream}");
}

fn several_images_in_a_file_or_pipe_are_frames() {
    let (folder, images) = (Folder::new(), [0, 1, 2].map(|seed| Image::noise(SIZE, 3, 10, seed)));
    let file = images.each_ref().map(|image| Dpx::of(&image.stored('R', 'U')).set(768, 2, 2).file).concat();
    folder.assert_gives("all.dpx", &file, "", &images);
    assert_eq!(folder.encoded_from_pipe("all.dpx"), images);
    folder.write("in/1.dpx", file);
    folder.refuse("in -o no.mj2", &["1.dpx", "several pictures"]);
}
