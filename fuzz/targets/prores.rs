//! Any bytes as a ProRes movie: the kernels, run on the host, give what FFmpeg gives.
#![no_main]

use std::{path::Path, sync::LazyLock};

use mj2enc::{
    Backend, Device, DeviceOptions,
    source::{Decoding, Delivery, FrameRange, Options, ProbedInput, Source},
};

static DEVICE: LazyLock<Device> = LazyLock::new(|| {
    Device::open(&DeviceOptions { backend: Backend::Emulator, threads: Some(1), ..DeviceOptions::default() })
        .expect("the emulator opens")
});

/// Each frame's samples, or the error that ends them.
fn decode(path: &Path, decoding: Decoding) -> Option<Vec<Result<Vec<Vec<u16>>, String>>> {
    let frames = FrameRange { start: 0, end: Some(4) };
    let input = ProbedInput::open(path, &Options { frames, threads: Some(1), ..Options::default() }).ok()?;
    let delivery = Delivery { device: Some(&DEVICE), on_gpu: Some(decoding), ..Delivery::default() };
    let source = Source::new(input, &delivery).ok()?;
    let config = source.config();
    let samples = |frame| DEVICE.download(&frame)?.to_samples(&config.format, &config.layout);
    let outcomes = source.frames().map(|frame| match frame {
        Ok(frame) => Ok(samples(frame).expect("a frame fits its format")),
        Err(error) => Err(error.to_string()),
    });
    Some(outcomes.collect())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut bytes = bytes.to_vec();
    // Pictures stay under 256 samples a side, so that each run is short.
    for at in 0..bytes.len().saturating_sub(16) {
        if bytes[at..].starts_with(b"icpf") {
            (bytes[at + 12], bytes[at + 14]) = (0, 0);
        }
    }
    let file = tempfile::Builder::new().suffix(".mov").tempfile().expect("there is a temporary folder");
    std::fs::write(&file, bytes).expect("the temporary folder has room");
    if let Some(by_kernels) = decode(file.path(), Decoding::Gpu) {
        assert!(Some(by_kernels) == decode(file.path(), Decoding::Software));
    }
});
