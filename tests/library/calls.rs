//! The encoder's interface: order, errors, and that no sequence of calls panics or hangs.

use fastrand::Rng;
use libtest_mimic::Trial;
use mj2enc::{
    Backend, ColourModel, Config, Encoder, Error, Format, Frame, Plane, PlaneError, Rate, Settings, Size,
    check::Pattern,
};

use crate::cases::{CPU, config, encode, open};

pub fn trials() -> Vec<Trial> {
    trials![
        any_sequence_of_calls_keeps_packets_in_order,
        the_halves_stop_each_other,
        the_batch_size_never_changes_the_bytes,
        settings_past_a_limit_are_refused_by_name,
        samples_that_do_not_fit_the_format_are_refused,
    ]
}

fn tiny() -> (Config, Frame) {
    let format = Format::new(24, 9, ColourModel::Rgb, 8);
    (Config::new(format), Pattern::Noise.frame(&format, 0, 0).unwrap())
}

fn any_sequence_of_calls_keeps_packets_in_order() {
    let (config, frame) = tiny();
    let misfits = [Frame { planes: Vec::new() }, Frame { planes: vec![Plane::new(vec![0; 215], 24); 3] }];
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut encoder = Encoder::new(&config, &CPU).unwrap();
        let (mut sent, mut received, mut is_flushed) = (0, Vec::new(), false);
        for _ in 0..rng.u32(..60) {
            match rng.u32(..40) {
                0 => {
                    encoder.flush();
                    is_flushed = true;
                }
                1..4 => assert!(encoder.send_frame(misfits[rng.usize(..2)].clone()).is_err()),
                4..14 => received.extend(encoder.receive_packet().unwrap()),
                _ if is_flushed => assert_eq!(encoder.send_frame(frame.clone()), Err(Error::Closed)),
                _ => sent += encoder.send_frame(frame.clone()).map(|()| 1).unwrap(),
            }
        }
        match seed % 3 {
            0 => continue,
            1 => received.extend(encoder.encode_all([]).unwrap()),
            _ => {
                let (sender, receiver) = encoder.split();
                drop(sender);
                received.extend(receiver.map(Result::unwrap));
            }
        }
        assert!(received.iter().map(|packet| packet.index).eq(0..sent), "seed {seed}");
    }
}

fn the_halves_stop_each_other() {
    let (config, frame) = tiny();
    let (mut sender, mut receiver) = Encoder::new(&config, &CPU).unwrap().split();
    let sending = std::thread::spawn(move || (0..100_000).try_for_each(|_| sender.send(frame.clone())));
    assert_eq!(receiver.nth(20).unwrap().unwrap().index, 20);
    drop(receiver);
    assert_eq!(sending.join().unwrap(), Err(Error::Closed));
}

fn the_batch_size_never_changes_the_bytes() {
    let (format, device) = (Format::new(70, 40, ColourModel::Grey, 10), open(Backend::Emulator));
    let frames: Vec<_> = (0..9).map(|frame| Pattern::SceneCuts.frame(&format, 0, frame).unwrap()).collect();
    for rate in [Rate::Lossless, Rate::Bytes(900), Rate::Psnr(40.0)] {
        let mut config = config(format, Settings { rate, ..Settings::default() });
        let expected: Vec<_> = encode(&config, &CPU, &frames).into_iter().map(|packet| packet.data).collect();
        for batch in [1, 2, 5, 64] {
            config.batch = Some(batch);
            assert!(
                encode(&config, &device, &frames).iter().map(|packet| &packet.data).eq(&expected),
                "{rate:?}, {batch}"
            );
        }
    }
}

fn settings_past_a_limit_are_refused_by_name() {
    type Change = fn(&mut Config);
    let refusals: [(Change, &str); 10] = [
        (|config| config.format.width = 16385, "1 to 16384"),
        (|config| config.format.depth = 17, "8 to 16"),
        (|config| config.layout.components[1].shift = 1, "do not fit"),
        (
            |config| config.settings.block = Some(Size { width: 128, height: 64 }),
            "8192 samples; the limit is 4096",
        ),
        (|config| config.settings.levels = Some(11), "0 to 10"),
        (|config| config.settings.rate = Rate::Bytes(40), "the headers alone take"),
        (|config| config.settings.rate = Rate::Psnr(f64::NAN), "10 to 120"),
        (|config| config.settings.rate = Rate::Quality(0), "1 to 100"),
        (|config| config.settings.layers = vec![Rate::Bytes(500), Rate::Bytes(400)], "needs at least"),
        (|config| config.batch = Some(0), "1 to 1024"),
    ];
    for (change, expected) in refusals {
        let mut config = tiny().0;
        change(&mut config);
        let message = Encoder::new(&config, &CPU).err().unwrap().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

fn samples_that_do_not_fit_the_format_are_refused() {
    for (depth, signed) in [(8, false), (10, false), (12, true), (15, false)] {
        let (format, sample) = (Format { signed, ..Format::new(2, 1, ColourModel::Rgb, depth) }, 1 << depth);
        assert!(Frame::from_samples(&[[0, sample - 1]; 3], &format).is_ok());
        let refusal = Frame::from_samples(&[[0, 0], [0, 0], [0, sample]], &format).unwrap_err();
        assert_eq!(refusal, PlaneError::PastDepth { component: 2, sample, depth }.into());
        let refusal = Frame::from_samples(&[&[0][..], &[0; 3], &[0; 2]], &format).unwrap_err();
        assert_eq!(refusal, PlaneError::Samples { component: 0, have: 1, need: 2 }.into());
    }
}
