//! The generated pictures, OpenJPEG's wrapper and the comparison.

use std::{fs, process::Command};

use libtest_mimic::Trial;
use mj2enc::{
    ColourModel, Format, Subsampling,
    check::{Mismatch, Pattern, compare, openjpeg},
};

pub fn trials() -> Vec<Trial> {
    trials![
        patterns_are_seeded_and_in_range,
        comparison_finds_one_wrong_sample,
        openjpeg_decodes_layers_and_refuses_every_truncation["opj_compress"],
    ]
}

/// Encodes planar samples with OpenJPEG's own program.
pub fn opj_compress(format: &Format, samples: &[Vec<u16>], options: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let (raw, coded) = (folder.path().join("in.rawl"), folder.path().join("out.j2k"));
    let width = format.depth.div_ceil(8) as usize;
    let bytes = samples.iter().flatten().flat_map(|sample| sample.to_le_bytes().into_iter().take(width));
    fs::write(&raw, bytes.collect::<Vec<_>>()).unwrap();
    let shape = format!("{},{},{},{},u", format.width, format.height, format.components(), format.depth);
    let mut command = Command::new("opj_compress");
    let output = command.args(["-F", &shape, "-i"]).arg(raw).arg("-o").arg(&coded).args(options).output();
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    fs::read(coded).unwrap()
}

fn patterns_are_seeded_and_in_range() {
    let plain = Format::new(37, 21, ColourModel::YCbCr, 10);
    let format = Format { subsampling: Subsampling::YUV420, alpha: true, ..plain };
    for name in ["natural", "noise", "white", "specks", "cuts", "checker-3", "97-hl-2", "53-ll-9-magenta"] {
        let pattern: Pattern = name.parse().unwrap();
        assert_eq!(pattern.to_string(), name);
        let samples = pattern.samples(&format, 7, 1);
        assert!(samples.iter().flatten().all(|&sample| sample < 1024), "{name}");
        assert!(compare(&format, &samples, &pattern.samples(&format, 7, 1)).unwrap().is_exact());
    }
    for pattern in [Pattern::Natural, Pattern::Noise] {
        assert_ne!(pattern.samples(&format, 7, 1), pattern.samples(&format, 8, 1));
        assert_ne!(pattern.samples(&format, 7, 1), pattern.samples(&format, 7, 2));
    }
}

fn comparison_finds_one_wrong_sample() {
    let format = Format::new(10, 10, ColourModel::Rgb, 8);
    let source = Pattern::White.samples(&format, 0, 0);
    let mut damaged = source.clone();
    damaged[2][43] = 0;
    let result = compare(&format, &source, &damaged).unwrap();
    assert_eq!(result.first_mismatch, Some(Mismatch { component: 2, x: 3, y: 4, expected: 255, actual: 0 }));
    assert_eq!((result.largest(), result.component_psnr(2)), (255, 20.0));
    assert!(compare(&format, &source, &damaged[..2]).is_err());
}

fn openjpeg_decodes_layers_and_refuses_every_truncation() {
    let format = Format::new(33, 32, ColourModel::Rgb, 12);
    let source = Pattern::Natural.samples(&format, 1, 0);
    let codestream = opj_compress(&format, &source, &["-r", "12,1"]);
    assert!(openjpeg::decode(&codestream).unwrap().compare(&format, &source).unwrap().is_exact());
    let first = openjpeg::decode_layers(&codestream, Some(1)).unwrap();
    assert!((25.0..60.0).contains(&first.compare(&format, &source).unwrap().psnr()));
    assert!(first.compare(&Format { depth: 11, ..format }, &source).is_err());
    for len in 0..codestream.len() {
        assert!(openjpeg::decode(&codestream[..len]).is_err(), "{len} of {} bytes", codestream.len());
    }
}
