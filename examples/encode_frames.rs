//! Encodes frames made in memory, and prints the size and PSNR of each. It needs no FFmpeg:
//! `cargo run --release --no-default-features --example encode_frames`.

use mj2enc::{
    Bytes, ColourModel, Config, Device, DeviceOptions, Encoder, Format, Frame, Layout, Packet, Rate,
};

fn main() -> mj2enc::Result<()> {
    let format = Format::new(1280, 720, ColourModel::Rgb, 8);
    let mut config = Config::new(format);
    config.layout = Layout::interleaved(&format);
    config.settings.rate = Rate::Bitrate(20_000_000);

    let device = Device::open(&DeviceOptions::default())?;
    println!("encoding on {}", device.name());
    let mut encoder = Encoder::new(&config, &device)?;
    let report = |packet: Packet| {
        println!(
            "frame {}: {} bytes, about {:.1} dB",
            packet.index,
            packet.data.len(),
            format.psnr(packet.squared_error)
        );
    };

    for time in 0..24 {
        // Any buffer will do, but one from the device goes to a GPU without a copy.
        let mut pixels = device.allocate(format.samples())?;
        for (index, pixel) in pixels.chunks_exact_mut(3).enumerate() {
            let (x, y) = (index % 1280 + 4 * time, index / 1280);
            pixel.copy_from_slice(&[x as u8, y as u8, (x * y / 64) as u8]);
        }
        encoder.send_frame(Frame::from_bytes(Bytes::from_owner(pixels), &format, &config.layout)?)?;
        while let Some(packet) = encoder.receive_packet()? {
            report(packet);
        }
    }
    encoder.flush();
    while let Some(packet) = encoder.receive_packet()? {
        report(packet);
    }
    Ok(())
}
