//! The time that a frame spends in each stage, on the CPU and on a GPU if there is one.
//! `cargo bench -- gpu/lossy` runs some of them.

use std::time::Duration;

use criterion::{Criterion, Throughput};
use mj2enc::{
    Backend, Coder, ColourModel, Config, Device, DeviceOptions, Encoder, Format, Rate, check::Pattern,
};

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let format = Format::new(1920, 1080, ColourModel::Rgb, 10);
    let frames: Vec<_> = (0..4).map(|frame| Pattern::Natural.frame(&format, 0, frame).unwrap()).collect();
    let jobs = [
        ("lossless", Coder::Ebcot, Rate::Lossless),
        ("lossy", Coder::Ebcot, Rate::Bitrate(50_000_000)),
        ("psnr", Coder::Ebcot, Rate::Psnr(42.0)),
        ("ht-lossless", Coder::Ht, Rate::Lossless),
        ("ht-lossy", Coder::Ht, Rate::Bitrate(50_000_000)),
    ];
    for (hardware, backend) in [("cpu", Backend::Cpu), ("gpu", Backend::Gpu)] {
        let device = match Device::open(&DeviceOptions { backend, ..DeviceOptions::default() }) {
            Ok(device) => device,
            Err(error) => {
                eprintln!("{hardware}: skipped: {error}");
                continue;
            }
        };
        for (name, coder, rate) in jobs {
            let mut config = Config::new(format);
            (config.settings.coder, config.settings.rate) = (coder, rate);
            let profile = || Encoder::profile(&config, &device, &frames).unwrap();
            let mut group = criterion.benchmark_group(format!("{hardware}/{name}"));
            group.throughput(Throughput::Elements(format.samples() as u64));
            for stage in profile().into_iter().map(|time| time.stage) {
                // A stage runs only as part of a whole batch. Criterion would repeat a short one millions
                // of times, so each of its samples is one run, scaled to the count that it asks for.
                let time = || {
                    profile()
                        .iter()
                        .filter(|time| time.stage == stage)
                        .map(|time| time.time)
                        .sum::<Duration>()
                };
                group.warm_up_time(Duration::from_nanos(1)).bench_function(stage, |bencher| {
                    bencher.iter_custom(|count| time().mul_f64(count as f64));
                });
            }
        }
    }
    criterion.final_summary();
}
