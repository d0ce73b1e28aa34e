//! TIFF, DPX and PNM files, read by their own rules. Each test writes numbers into a file, and OpenJPEG
//! must find them in the output.

mod dpx;
mod pnm;
mod sequences;
mod tiff;

use std::fs;

use libtest_mimic::Trial;

use crate::folder::Folder;

pub fn trials() -> Vec<Trial> {
    [dpx::trials(), pnm::trials(), sequences::trials(), tiff::trials()].into_iter().flatten().collect()
}

/// Each component's samples in raster order.
#[derive(Clone, Debug, PartialEq)]
struct Image {
    width: usize,
    depth: u32,
    signed: bool,
    components: Vec<Vec<i32>>,
}

impl Image {
    /// Unsigned noise, which depends only on the arguments.
    fn noise((width, height): (usize, usize), components: usize, depth: u32, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let component = |_| (0..width * height).map(|_| random.i32(0..1 << depth)).collect();
        Self { width, depth, signed: false, components: (0..components).map(component).collect() }
    }

    fn height(&self) -> usize {
        self.components[0].len() / self.width
    }

    /// Each row, with the components of a pixel side by side.
    fn rows(&self) -> Vec<Vec<i32>> {
        let pixel = |index: usize| self.components.iter().map(move |component| component[index]);
        (0..self.height()).map(|y| (y * self.width..(y + 1) * self.width).flat_map(pixel).collect()).collect()
    }

    fn map(&self, depth: u32, change: impl Fn(i32) -> i32) -> Self {
        let components = self.components.iter().map(|samples| samples.iter().copied().map(&change).collect());
        Self { depth, components: components.collect(), ..*self }
    }

    /// Noise with half of the range below zero.
    fn signed_noise(size: (usize, usize), depth: u32) -> Self {
        Self {
            signed: true,
            ..Self::noise(size, 1, depth, 1).map(depth, |sample| sample - (1 << (depth - 1)))
        }
    }

    /// What a file stores whose lines run in the direction `along`, and follow each other in the
    /// direction `then`: `R`ight, `L`eft, `D`own or `U`p.
    fn stored(&self, along: char, then: char) -> Self {
        let (width, height) = (self.width, self.height());
        let offsets = |direction| -> Vec<usize> {
            match direction {
                'R' => (0..width).collect(),
                'L' => (0..width).rev().collect(),
                'D' => (0..height).map(|y| y * width).collect(),
                _ => (0..height).rev().map(|y| y * width).collect(),
            }
        };
        let order: Vec<_> = offsets(then)
            .into_iter()
            .flat_map(|line| offsets(along).into_iter().map(move |at| line + at))
            .collect();
        let components = self.components.iter().map(|samples| order.iter().map(|&at| samples[at]).collect());
        Self { width: offsets(along).len(), components: components.collect(), ..*self }
    }
}

impl Folder {
    /// Encodes to numbered files, and gives what OpenJPEG decodes from each.
    fn encoded(&self, arguments: &str) -> Vec<Image> {
        _ = fs::remove_dir_all(self.path("out"));
        self.encode(&format!("{arguments} -o out/%03d.j2c"));
        self.decoded()
    }

    fn decoded(&self) -> Vec<Image> {
        let frames = self.names("out").into_iter().filter(|name| name.ends_with(".j2c"));
        frames.map(|name| self.decode_frame(&name)).collect()
    }

    /// OpenJPEG writes a PGX file for each component: a line such as `PG ML + 12 64 48`, then the samples.
    fn decode_frame(&self, name: &str) -> Image {
        self.run("opj_decompress", &format!("-quiet -i out/{name} -o out/{name}.pgx"));
        let mut image = Image { width: 0, depth: 0, signed: false, components: Vec::new() };
        while let Ok(file) = fs::read(self.path(&format!("out/{name}_{}.pgx", image.components.len()))) {
            let (line, data) = file.split_at(file.iter().position(|&byte| byte == b'\n').unwrap() + 1);
            let fields: Vec<_> = str::from_utf8(line).unwrap().split_whitespace().collect();
            (image.signed, image.depth) = (fields[2] == "-", fields[3].parse().unwrap());
            image.width = image.width.max(fields[4].parse().unwrap());
            let samples =
                data.chunks(image.depth.div_ceil(8) as usize).map(|bytes| match (bytes, image.signed) {
                    (&[byte], false) => byte.into(),
                    (&[byte], true) => (byte as i8).into(),
                    (_, false) => u16::from_be_bytes([bytes[0], bytes[1]]).into(),
                    (_, true) => i16::from_be_bytes([bytes[0], bytes[1]]).into(),
                });
            image.components.push(samples.collect());
        }
        image
    }

    /// Writes `file` as `name`, which must encode to `expected`.
    #[track_caller]
    fn assert_gives(&self, name: &str, file: &[u8], options: &str, expected: &[Image]) {
        self.write(name, file);
        assert_eq!(self.encoded(&format!("{name} {options}")), expected, "{name} {options}");
    }

    /// Writes `file`, which is valid and must be refused for `reason`.
    #[track_caller]
    fn assert_unsupported(&self, name: &str, file: &[u8], reason: &str) {
        self.write(name, file);
        let message = self.refuse(&format!("{name} -o no.mj2 --tolerate-errors"), &["not supported", reason]);
        assert!(!message.contains("damaged"), "{message}");
    }

    /// The same as [`Folder::encoded`], with the file coming through a pipe.
    fn encoded_from_pipe(&self, name: &str) -> Vec<Image> {
        _ = fs::remove_dir_all(self.path("out"));
        let script = format!("cat {name} | \"$0\" encode - -o out/%03d.j2c");
        crate::folder::succeed(self.command("sh", "-c").args([&script, crate::folder::MJ2]));
        self.decoded()
    }

    /// What `mj2 info` says of a movie that is encoded from `arguments`.
    fn described(&self, arguments: &str) -> String {
        self.encode(&format!("{arguments} -o out.mj2"));
        String::from_utf8(self.run(crate::folder::MJ2, "info out.mj2")).unwrap()
    }
}

/// The low `len` bytes of a number.
fn bytes(value: u64, len: usize, big_endian: bool) -> Vec<u8> {
    if big_endian { value.to_be_bytes()[8 - len..].into() } else { value.to_le_bytes()[..len].into() }
}
