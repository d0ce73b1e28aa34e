//! Sequences: files that are bad or hold several pictures, and sound that lies beside them.

use libtest_mimic::Trial;

use super::{
    Image,
    dpx::Dpx,
    pnm,
    tiff::{self, Page},
};
use crate::folder::{CLIP, Folder, MJ2};

pub fn trials() -> Vec<Trial> {
    trials![
        a_bad_first_file_is_damage_like_any_other["opj_decompress", "ffmpeg"],
        a_fifo_among_the_images_is_refused["mkfifo", "timeout"],
        pages_count_as_frames_in_ranges_and_parts["opj_decompress"],
        pictures_that_ffmpeg_would_skip_are_refused["ffmpeg"],
        plain_files_go_to_the_card_as_they_lie["opj_decompress"],
        a_wav_among_the_images_is_their_sound["ffmpeg"],
        an_output_folder_gives_its_tracks_and_rate_again["ffmpeg", "ffprobe"],
        sound_that_may_not_belong_is_refused["ffmpeg"],
    ]
}

fn noise(seed: u64) -> Image {
    Image::noise((8, 4), 3, 16, seed)
}

fn a_bad_first_file_is_damage_like_any_other() {
    let (folder, images) = (Folder::new(), [1, 2].map(noise));
    for (number, image) in (2..).zip(&images) {
        folder.write(&format!("dpx/{number}.dpx"), Dpx::of(image).set(1724, 4, 18f32.to_bits()).file);
        folder.write(&format!("tif/{number}.tif"), tiff::file(&[Page::of(image)]));
        folder.write(&format!("ppm/{number}.ppm"), pnm::file(6, image, 65535));
    }
    folder.write("png/0.png", "");
    folder.ffmpeg("-start_number 2 -i ppm/%d.ppm -start_number 2 png/%d.png");
    for kind in ["dpx", "tif", "ppm", "png"] {
        let start = folder.read(&format!("{kind}/2.{kind}"))[..30].to_vec();
        for bad in [[Vec::new(), vec![0; 3000]], [vec![0; 3000], start.clone()], [start, Vec::new()]] {
            (0..).zip(bad).for_each(|(number, bad)| folder.write(&format!("{kind}/{number}.{kind}"), bad));
            folder.refuse(
                &format!("{kind} -o no.mj2"),
                &["damaged", &format!("0.{kind}"), "--tolerate-errors"],
            );
            assert_eq!(folder.encoded(&format!("{kind} --tolerate-errors")), images, "{kind}");
        }
    }
    assert!(folder.described("dpx --tolerate-errors").contains("2 at 18 a second"));
}

fn a_fifo_among_the_images_is_refused() {
    for number in [0, 2] {
        let folder = Folder::new();
        folder.write("in/1.dpx", Dpx::of(&noise(0)).file);
        folder.run("mkfifo", &format!("in/{number}.dpx"));
        for options in ["", "--part 2/2"] {
            let mut command = folder.command("timeout", &format!("20 {MJ2} encode in -o no.mj2 {options}"));
            folder.expect_failure(&mut command, &["pipe"]);
        }
    }
}

fn pages_count_as_frames_in_ranges_and_parts() {
    let (folder, images) = (Folder::new(), [0, 1, 2, 3, 4, 5].map(noise));
    for (name, ends) in [("even", [0, 2, 4, 6]), ("late", [0, 1, 5, 6]), ("early", [0, 4, 5, 6])] {
        for (number, ends) in ends.windows(2).enumerate() {
            let pages: Vec<_> = images[ends[0]..ends[1]].iter().map(Page::of).collect();
            folder.write(&format!("{name}/{number}.tif"), tiff::file(&pages));
        }
        assert_eq!(folder.encoded(&format!("{name} --frames 3..")), images[3..], "{name}");
        folder.encode(&format!("{name} -o whole.mj2"));
        (1..=3).for_each(|part| _ = folder.encode(&format!("{name} --part {part}/3 -o part{part}.mj2")));
        folder.run(MJ2, "join part1.mj2 part2.mj2 part3.mj2 -y -o joined.mj2");
        assert!(folder.read("joined.mj2") == folder.read("whole.mj2"), "{name}");
        assert_eq!(folder.encoded("joined.mj2"), images, "{name}");
    }
}

fn pictures_that_ffmpeg_would_skip_are_refused() {
    let outputs =
        "-frames:v 1 1.png -frames:v 2 -f apng 2.png -frames:v 1 1.gif -frames:v 2 2.gif -frames:v 1 one.exr";
    let folder = Folder::with(&format!("{CLIP} {outputs}"));
    for kind in ["png", "gif"] {
        assert_eq!(folder.encode(&format!("%d.{kind} --frames ..1 -o one.mj2"))["frames"], 1);
        folder.refuse(&format!("%d.{kind} -o no.mj2"), &[&format!("2.{kind}"), "several pictures"]);
    }
    let mut with_depth = folder.read("one.exr");
    let list = with_depth.windows(7).position(|found| found == b"chlist\0").unwrap() + 11;
    with_depth[list] = b'Z';
    folder.assert_unsupported("depth.exr", &with_depth, "channels Z");
    let mut parts = folder.read("one.exr");
    parts[5] |= 0x10;
    folder.assert_unsupported("1.exr", &parts, "multi-part");
    folder.refuse("%d.exr --pix-fmt gbrp16le -o no.mj2", &["multi-part"]);
}

fn plain_files_go_to_the_card_as_they_lie() {
    let folder = Folder::new();
    // Smaller frames are not worth a way of their own.
    for (extension, depth) in [("dpx", 12), ("dpx", 16), ("tif", 16)] {
        let image = Image::noise((211, 208), 3, depth, 0).map(depth, |sample| sample & 0x803);
        let file = if extension == "dpx" { Dpx::of(&image).file } else { tiff::file(&[Page::of(&image)]) };
        (0..3).for_each(|number| folder.write(&format!("{extension}/{number}.{extension}"), &file));
        let summary = folder.encode(&format!("{extension} -o out/%d.j2c --coder ht --backend emulator"));
        assert_eq!(summary["frames_from_gpu_memory"], 2, "{extension}, {depth} bits");
        assert!(folder.decode_frame("2.j2c") == image, "{extension}, {depth} bits");
    }
}

/// Twelve frames that state 24 a second, and `sound.wav`, whose samples are given too.
fn scan_with_sound() -> (Folder, Vec<u8>) {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(1));
    for number in 0..12 {
        folder.write(
            &format!("in/reel1_{number:02}.dpx"),
            Dpx::of(&noise(number)).set(1724, 4, 24f32.to_bits()).file,
        );
    }
    let samples: Vec<u8> = (0..24_000 * 4).map(|_| random.u8(..)).collect();
    folder.write("sound.raw", &samples);
    folder.ffmpeg("-f s16le -ar 48000 -ac 2 -i sound.raw in/sound.wav");
    (folder, samples)
}

fn a_wav_among_the_images_is_their_sound() {
    let (folder, samples) = scan_with_sound();
    folder.encode("in -o whole.mj2 --verify");
    assert!(folder.sound("whole.mj2", 0, "s16le") == samples);
    folder.encode("in/reel1_%02d.dpx --frames 5..9 -o some.mj2");
    assert!(folder.sound("some.mj2", 0, "s16le") == samples[5 * 8000..9 * 8000]);
    (1..=2).for_each(|part| _ = folder.encode(&format!("in --part {part}/2 -o part{part}.mj2")));
    folder.run(MJ2, "join part1.mj2 part2.mj2 -o joined.mj2");
    assert!(folder.sound("joined.mj2", 0, "s16le") == samples);
    folder.refuse("in --fps 25 -o no.mj2", &["leave the sound behind", "--no-audio"]);
    folder.write("in/sound.wav", &folder.read("in/sound.wav")[..80_000]);
    folder.refuse("in -o no.mj2", &["damaged", "sound.wav"]);
}

fn an_output_folder_gives_its_tracks_and_rate_again() {
    let sound =
        "-f lavfi -i sine=440:d=1 -f lavfi -i sine=880:r=48000:d=1 -map 0 -map 1 -map 2 -c:a pcm_s16le";
    let folder = Folder::with(&format!("{CLIP} {sound} -s 16x16 -c:v ffv1 in.mov"));
    folder.encode("in.mov -o out/%03d.j2c");
    for _place in ["inside the folder", "beside it"] {
        folder.encode("out -o again.mj2");
        assert_eq!(folder.stream("again.mj2", "v:0")["avg_frame_rate"], "25/1");
        for track in 0..2 {
            assert!(folder.sound("again.mj2", track, "s16le") == folder.sound("in.mov", track, "s16le"));
            _ = std::fs::rename(
                folder.path(&format!("out/audio{}.wav", track + 1)),
                folder.path(&format!("out.audio{}.wav", track + 1)),
            );
        }
    }
    assert!(folder.path("out.audio2.wav").exists());
}

fn sound_that_may_not_belong_is_refused() {
    let (folder, samples) = scan_with_sound();
    let (wav, rename) = (folder.read("in/sound.wav"), |from, to| {
        std::fs::rename(folder.path(from), folder.path(to)).unwrap()
    });
    folder.write("in/other.WAV", &wav);
    folder.refuse("in -o no.mj2", &["other.WAV", "sound.wav", "--no-audio"]);
    folder.encode("in --no-audio -o out.mj2");

    // With another sequence in the folder, only a name tells whose sound a file is.
    folder.write("in/reel10_0.dpx", folder.read("in/reel1_00.dpx"));
    rename("in/other.WAV", "in/reel10.wav");
    folder.refuse("in/reel1_%d.dpx -o no.mj2", &["sound.wav", "other sequences", "--no-audio"]);
    rename("in/sound.wav", "in/reel1.wav");
    folder.encode("in/reel1_%d.dpx -o out.mj2");
    assert!(folder.sound("out.mj2", 0, "s16le") == samples);

    folder.ffmpeg("-f lavfi -i sine=d=3 in/reel1.wav");
    folder.refuse("in/reel1_%d.dpx -o no.mj2", &["3.000 s", "0.500 s", "--fps", "--no-audio"]);
    folder.encode("in/reel1_%d.dpx --fps 24 -o out.mj2");
    assert!(folder.sound("out.mj2", 0, "s16le") == folder.sound("in/reel1.wav", 0, "s16le"));
    folder.write("in/reel1.wav", "not sound");
    folder.refuse("in/reel1_%d.dpx -o no.mj2", &["reel1.wav", "--no-audio"]);
}
