//! OpenJPEG, and the decoders that are programs.

use std::{ffi::OsStr, fs, path::PathBuf};

use super::{
    Found, Objection, pictures,
    program::{Program, dotted_number},
};
use crate::{
    ColourModel, Format, Subsampling,
    check::conformance::{
        bounds::{Agreement, assess},
        coded::{Coded, CodedFrame},
    },
    decode::openjpeg,
};

pub(super) fn openjpeg() -> Result<Found, String> {
    Ok(Found::each(openjpeg::version(), |coded| {
        assess(coded, Agreement::Close, |frame| {
            let decoded = openjpeg::decode(&frame.codestream)?;
            decoded.compare(&coded.format, &frame.source)?;
            decoded.warnings.first().map_or(Ok(()), |warning| Err(format!("it warns: {warning}")))?;
            check_layers(coded, frame)?;
            Ok(decoded.samples)
        })
    }))
}

/// Each layer must decode without those after it, and be no worse than the one before.
fn check_layers(coded: &Coded, frame: &CodedFrame) -> Result<(), Objection> {
    /// In dB. Clipping and rounding can outweigh what a thin layer adds.
    const SLACK: f64 = 0.5;
    (1..=coded.case.config.settings.layers.len() as u16)
        .try_fold(0.0, |before, layers| {
            let psnr = openjpeg::decode_layers(&frame.codestream, Some(layers))?
                .compare(&coded.format, &frame.source)?
                .psnr();
            match psnr + SLACK < before {
                true => {
                    Err(format!("layer {layers} lowers the PSNR from {before:.2} dB to {psnr:.2}").into())
                }
                false => Ok(psnr),
            }
        })
        .map(drop)
}

type Reader = fn(&[u8], &Format) -> Option<Vec<Vec<u16>>>;

/// Reads a picture from the files that a decoder wrote, and removes them.
pub(super) fn collect(files: &[PathBuf], read: Reader, format: &Format) -> Result<Vec<Vec<u16>>, Objection> {
    let mut bytes = Vec::new();
    for file in files {
        bytes.extend(fs::read(file).map_err(|error| format!("it wrote no picture: {error}"))?);
        fs::remove_file(file)?;
    }
    read(&bytes, format).ok_or_else(|| format!("what it wrote is not {format}").into())
}

pub(super) fn grok() -> Result<Found, String> {
    let grok = Program::find("grk_decompress")?;
    Ok(Found::each(grok.version(&["-version"]).or_else(|_| grok.version(&["--version"]))?, move |coded| {
        let (format, folder) = (&coded.format, &coded.folder);
        let files: Vec<_> =
            (0..format.components()).map(|index| folder.join(format!("grok_{index}.pgx"))).collect();
        assess(coded, Agreement::Close, |frame| {
            let mut input = frame.path.clone();
            if format.subsampling != Subsampling::NONE {
                input = folder.join("grok.jp2");
                fs::write(&input, as_grey_jp2(format, &frame.codestream))?;
            }
            grok.run(
                folder,
                ["-H", "1", "-o", "grok.pgx", "-i"].map(OsStr::new).into_iter().chain([input.as_ref()]),
            )?;
            collect(&files, pictures::pgx, format)
        })
    }))
}

/// Grok turns a subsampled picture into RGB, unless a JP2 header calls it grey.
fn as_grey_jp2(format: &Format, codestream: &[u8]) -> Vec<u8> {
    let boxed = |kind: &[u8], body: &[u8]| [&(body.len() as u32 + 8).to_be_bytes(), kind, body].concat();
    let samples = [0, format.components() as u8, format.depth as u8 - 1, 7, 0, 0];
    let ihdr = [&format.height.to_be_bytes()[..], &format.width.to_be_bytes(), &samples].concat();
    let jp2h = [boxed(b"ihdr", &ihdr), boxed(b"colr", &[1, 0, 0, 0, 0, 0, 17])].concat();
    [
        boxed(b"jP  ", b"\r\n\x87\n"),
        boxed(b"ftyp", b"jp2 \0\0\0\0jp2 "),
        boxed(b"jp2h", &jp2h),
        boxed(b"jp2c", codestream),
    ]
    .concat()
}

pub(super) fn jasper() -> Result<Found, String> {
    let jasper = Program::find("jasper")?;
    Ok(Found::each(jasper.version(&["--version"])?, move |coded| {
        // MIF is its one output format that keeps every component as it is.
        let options = ["--enable-format", "mif", "-t", "jpc", "-T", "mif", "-F", "jasper.mif", "-f"];
        assess(coded, Agreement::Loose, |frame| {
            jasper.run(&coded.folder, options.map(OsStr::new).into_iter().chain([frame.path.as_ref()]))?;
            collect(&[coded.folder.join("jasper.mif")], pictures::mif, &coded.format)
        })
    }))
}

pub(super) fn openjph() -> Result<Found, String> {
    let openjph = Program::find("ojph_expand")?;
    // It prints no version, but names its library with one.
    let image = fs::read(openjph.path()).map_err(|error| error.to_string())?;
    let image = String::from_utf8_lossy(&image);
    let version =
        image.split_once("libopenjph.so.").and_then(|(_, rest)| dotted_number(rest.split('\0').next()?));
    Ok(Found::each(version.unwrap_or_else(|| "unknown".into()), move |coded| {
        let format = &coded.format;
        let (output, read): (_, Reader) = match format.model {
            ColourModel::YCbCr | ColourModel::Grey if !format.alpha => ("openjph.yuv", pictures::yuv),
            _ if format.subsampling == Subsampling::NONE => ("openjph.tif", pictures::tiff),
            _ => return Err(Objection::Unsupported("it cannot write subsampled pictures with alpha".into())),
        };
        assess(coded, Agreement::Close, |frame| {
            openjph.run(
                &coded.folder,
                ["-o", output, "-i"].map(OsStr::new).into_iter().chain([frame.path.as_ref()]),
            )?;
            collect(&[coded.folder.join(output)], read, format)
        })
    }))
}
