//! Any bytes as a codestream for the kernels, run on the host: an error, or a whole picture. The emulator
//! stops the process if a kernel writes past a buffer.
#![no_main]

use std::sync::LazyLock;

use mj2enc::{
    Backend, Device, DeviceOptions,
    codestream::Codestream,
    decode::{Decoder, DecoderOptions, Error},
};

/// Larger pictures would only be slow.
const MOST_PIXELS: u64 = 1 << 14;

static DEVICE: LazyLock<Device> = LazyLock::new(|| {
    let options = DeviceOptions { backend: Backend::Emulator, threads: Some(1), ..DeviceOptions::default() };
    Device::open(&options).unwrap()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(Codestream { size, .. }) = Codestream::parse(bytes) else { return };
    if u64::from(size.width()) * u64::from(size.height()) > MOST_PIXELS {
        return;
    }
    let mut options = DecoderOptions::default();
    options.reduce = (bytes.len() % 2) as u8;
    match Decoder::new(&options, &DEVICE).unwrap().decode_all([bytes.to_vec()]).unwrap().remove(0) {
        Ok(picture) => drop(picture.frame.to_samples(&picture.format, &picture.layout).unwrap()),
        Err(error) => assert!(!matches!(error, Error::Device(_)), "{error}"),
    }
});
