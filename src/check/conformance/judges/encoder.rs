//! The encoder's own promises: byte caps, true lengths, a profile's rules, and the same bytes from both back ends.

use super::{Found, Objection, expect};
use crate::{
    Backend, Device, DeviceOptions, Rate,
    check::{
        conformance::{
            cases::FRAME_RATE,
            coded::{Coded, encode},
        },
        header::{Codestream, Progression},
        profile::Checker,
    },
};

pub(super) fn limits() -> Result<Found, String> {
    Ok(Found::each(env!("CARGO_PKG_VERSION").into(), |coded| {
        for (index, frame) in coded.frames.iter().enumerate() {
            check_limits(coded, &frame.codestream).map_err(|objection| objection.in_frame(index))?;
        }
        Ok(None)
    }))
}

fn check_limits(coded: &Coded, bytes: &[u8]) -> Result<(), Objection> {
    let (codestream, len) = (Codestream::parse(bytes)?, bytes.len() as u64);
    codestream.check_lengths()?;
    expect("the length up to EOC", codestream.len, bytes.len())?;
    let config = &coded.case.config;
    if let Some(cap) =
        cap_of(config.settings.rate).into_iter().chain(config.byte_cap()).find(|&cap| len > cap)
    {
        return Err(format!("it has {len} bytes, over the cap of {cap}").into());
    }
    if (len + 8).to_be_bytes().windows(2).any(|pair| pair == [0xFF, 0x4F]) {
        return Err("the length of its `jp2c` box holds FF 4F, which FFmpeg takes for SOC".into());
    }
    if let Some(profile) = config.settings.profile {
        let first = Codestream::parse(&coded.frames[0].codestream)?;
        let findings = Checker::new(profile, FRAME_RATE, Some(&first)).check(&codestream);
        if let Some(fault) = findings.breaches.into_iter().chain(findings.warnings).next() {
            return Err(fault.into());
        }
    }
    expect("the number of layers", codestream.coding.layers.into(), config.settings.layers.len() + 1)?;
    for (layers, cap) in (1..).zip(config.settings.layers.iter().filter_map(|&rate| cap_of(rate))) {
        if let Some(len) = bytes_in_layers(&codestream, layers).filter(|&len| len > cap) {
            return Err(format!("its first {layers} layers take {len} bytes, over their cap of {cap}").into());
        }
    }
    Ok(())
}

fn cap_of(rate: Rate) -> Option<u64> {
    match rate {
        Rate::Bytes(cap) => Some(cap),
        Rate::Bitrate(bits) => Some(bits * u64::from(FRAME_RATE.den) / (8 * u64::from(FRAME_RATE.num))),
        _ => None,
    }
}

/// The codestream's length without the packets of later layers, where PLT and the order tell.
fn bytes_in_layers(codestream: &Codestream, kept: usize) -> Option<u64> {
    let (layers, mut len) = (usize::from(codestream.coding.layers), codestream.len as u64);
    for part in &codestream.tile_parts {
        let packets = &part.header.packet_lengths;
        let per_layer = Some(packets.len() / layers).filter(|&count| count > 0 && part.count == 1)?;
        for (index, packet) in packets.iter().enumerate() {
            let layer = match codestream.coding.progression {
                Progression::Lrcp => index / per_layer,
                Progression::Rlcp => return None,
                _ => index % layers,
            };
            // The packet goes, and so does its entry in PLT, which has a byte for every seven bits.
            len -= if layer < kept { 0 } else { packet + u64::from(packet.max(&1).ilog2() / 7 + 1) };
        }
    }
    Some(len)
}

pub(super) fn cpu_back_end(device: &Device) -> Result<Found, String> {
    if device.backend() == Backend::Cpu {
        return Err("it is the back end under test; with a GPU, both must write the same bytes".into());
    }
    let options =
        DeviceOptions { backend: Backend::Cpu, threads: Some(device.threads()), ..Default::default() };
    let cpu = Device::open(&options).map_err(|error| error.to_string())?;
    Ok(Found::each(env!("CARGO_PKG_VERSION").into(), move |coded| {
        let (_, packets) = encode(coded.case, &cpu)?;
        expect("the number of frames", packets.len(), coded.frames.len())?;
        for (index, (frame, packet)) in coded.frames.iter().zip(packets).enumerate() {
            let (gpu, cpu) = (&frame.codestream, &packet.data);
            if gpu != cpu {
                let at = gpu.iter().zip(cpu).take_while(|(a, b)| a == b).count();
                let (gpu, cpu) = (gpu.len(), cpu.len());
                let reason = format!("they part at byte {at}, of {gpu} from the GPU and {cpu} from the CPU");
                return Err(Objection::from(reason).in_frame(index));
            }
        }
        Ok(None)
    }))
}
