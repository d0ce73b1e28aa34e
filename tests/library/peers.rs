//! Other people's programs: FFmpeg as a decoder, and OpenJPEG as an encoder.

use std::{fs, process::Command};

use mj2enc::{ColourModel, Format, Frame, Layout};

fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// The samples that FFmpeg decodes from a bare codestream, in its own choice of pixel format.
pub fn ffmpeg_decode(codestream: &[u8], format: &Format) -> Vec<Vec<u16>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, codestream).unwrap();
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(["-v", "error", "-f", "j2k_pipe", "-i"]).arg(file.path());
    let bytes = run(ffmpeg.args(["-f", "rawvideo", "-"]));
    // Components of one size come interleaved, and at the top of their words.
    let mut layout = Layout::planar(format);
    if format.model != ColourModel::YCbCr {
        layout = Layout::interleaved(format);
        for packing in &mut layout.components {
            packing.shift = 8 * packing.word.bytes() as u32 - format.depth;
        }
    }
    Frame::from_bytes(bytes, format, &layout).unwrap().to_samples(format, &layout).unwrap()
}

/// OpenJPEG's codestream of a picture: lossless, or of about `bytes`.
pub fn openjpeg_encode(picture: &[Vec<u16>], format: &Format, bytes: Option<u64>) -> Vec<u8> {
    // Its ratio counts every component at full size.
    let raw_bits = f64::from(format.width * format.height * format.depth) * format.components() as f64;
    let options = bytes.map(|bytes| format!("-I -r {}", raw_bits / 8.0 / bytes as f64));
    opj_compress(picture, format, &options.unwrap_or_default())
}

/// OpenJPEG's codestream of a picture, with these options of its program.
pub fn opj_compress(picture: &[Vec<u16>], format: &Format, options: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let (raw, codestream) = (folder.path().join("in.rawl"), folder.path().join("out.j2k"));
    let frame = Frame::from_samples(picture, format).unwrap();
    fs::write(
        &raw,
        frame.planes.iter().map(|plane| plane.host_bytes().unwrap()).collect::<Vec<_>>().concat(),
    )
    .unwrap();
    let Format { width, height, depth, .. } = *format;
    let factors = (0..format.components()).map(|component| format.component_subsampling(component));
    let factors: Vec<_> = factors.map(|factor| format!("{}x{}", factor.x, factor.y)).collect();
    let mut encoder = Command::new("opj_compress");
    encoder.arg("-i").arg(&raw).arg("-o").arg(&codestream);
    encoder.args(["-F", &format!("{width},{height},{},{depth},u@{}", factors.len(), factors.join(":"))]);
    encoder.args(["-mct", if format.model == ColourModel::Rgb { "1" } else { "0" }]);
    encoder.args(options.split_whitespace());
    run(&mut encoder);
    fs::read(codestream).unwrap()
}
