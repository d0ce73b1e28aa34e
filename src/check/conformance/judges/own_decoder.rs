//! This project's decoder, which must give exactly OpenJPEG's samples.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use super::{Finding, Found, FrameCounts, Objection, expect};
use crate::{
    Device,
    check::{compare, conformance::coded::Coded},
    decode::{self, DecodedBy, Decoder, DecoderOptions, Picture},
};

pub(super) fn find(device: &Device) -> Result<Found, String> {
    let (device, counts) = (device.clone(), Arc::<FrameCounts>::default());
    let own_counts = counts.clone();
    // One decoder takes all the cases, so its batches mix every kind of codestream.
    let examine = move |cases: &[&Coded]| {
        let codestreams = cases.iter().flat_map(|coded| &coded.frames).map(|frame| frame.codestream.clone());
        let decoder = Decoder::new(&DecoderOptions::default(), &device);
        let mut pictures = match decoder.and_then(|decoder| decoder.decode_all(codestreams)) {
            Ok(pictures) => pictures.into_iter(),
            Err(error) => return vec![Err(error.into()); cases.len()],
        };
        let judge =
            |coded: &&Coded| judge(coded, pictures.by_ref().take(coded.frames.len()).collect(), &own_counts);
        cases.iter().map(judge).collect()
    };
    Ok(Found { version: env!("CARGO_PKG_VERSION").into(), counts: Some(counts), examine: Box::new(examine) })
}

fn judge(coded: &Coded, pictures: Vec<decode::Result<Picture>>, counts: &FrameCounts) -> Finding {
    expect("the number of pictures", pictures.len(), coded.frames.len())?;
    let mut by_kernels = 0;
    for (index, (frame, picture)) in coded.frames.iter().zip(pictures).enumerate() {
        // OpenJPEG's own column holds its lossless pictures to the source.
        let wanted = frame.reference.as_ref().map_or(&frame.source, |reference| &reference.samples);
        let decoded_by =
            check_picture(coded, wanted, picture).map_err(|objection| objection.in_frame(index))?;
        by_kernels += u64::from(decoded_by == DecodedBy::Kernels);
    }
    counts.passed.fetch_add(coded.frames.len() as u64, Relaxed);
    counts.by_kernels.fetch_add(by_kernels, Relaxed);
    Ok(None)
}

fn check_picture(
    coded: &Coded,
    wanted: &[Vec<u16>],
    picture: decode::Result<Picture>,
) -> Result<DecodedBy, Objection> {
    let Picture { format, layout, frame, decoded_by, .. } = picture?;
    expect("the depth and sign", (format.depth, format.signed), (coded.format.depth, coded.format.signed))?;
    match compare(&coded.format, wanted, &frame.to_samples(&format, &layout)?)?.first_mismatch {
        Some(first) => Err(first.into()),
        None => Ok(decoded_by),
    }
}
