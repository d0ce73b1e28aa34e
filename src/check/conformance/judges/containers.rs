//! GStreamer and MediaInfo, as readers of the movie.

use std::{ffi::OsString, fs, path::Path};

use serde_json::Value;

use super::{Finding, Found, expect, program::Program};
use crate::check::conformance::{cases::FRAME_RATE, coded::Coded};

/// The demuxer must give back each codestream, and the decoder a picture for each.
pub(super) fn gstreamer() -> Result<Found, String> {
    let (launch, inspect) = (Program::find("gst-launch-1.0")?, Program::find("gst-inspect-1.0")?);
    for (element, set) in [("qtdemux", "good"), ("jpeg2000parse", "bad"), ("openjpegdec", "bad")] {
        let missing = |_| format!("it lacks `{element}`, from gst-plugins-{set}");
        inspect.run(Path::new("."), ["--exists", element]).map_err(missing)?;
    }
    let version = inspect.version(&["--gst-version"])?;
    let pipeline = format!(
        "--quiet --no-fault --gst-disable-registry-update filesrc location={} ! qtdemux ! tee name=both \
         ! multifilesink async=false location=gst-sample-%d \
         both. ! jpeg2000parse ! openjpegdec ! multifilesink async=false location=gst-picture-%d",
        Coded::MOVIE
    );
    Ok(Found::each(version, move |coded| {
        launch.run(&coded.folder, pipeline.split(' '))?;
        let take = |kind: &str| -> Vec<Vec<u8>> {
            let paths = (0..).map(|index| coded.folder.join(format!("gst-{kind}-{index}")));
            paths.map_while(|path| fs::read(&path).ok().filter(|_| fs::remove_file(path).is_ok())).collect()
        };
        let (samples, pictures) = (take("sample"), take("picture"));
        expect("the number of samples", samples.len(), coded.frames.len())?;
        expect("the number of pictures", pictures.len(), coded.frames.len())?;
        // From after Rsiz, which the movie may change.
        let altered = coded
            .frames
            .iter()
            .zip(samples)
            .position(|(frame, sample)| !sample.ends_with(&frame.codestream[8..]));
        altered.map_or(Ok(None), |index| Err(format!("sample {index} is not its frame's codestream").into()))
    }))
}

pub(super) fn mediainfo() -> Result<Found, String> {
    let mediainfo = Program::find("mediainfo")?;
    Ok(Found::batched(mediainfo.version(&["--version"])?, move |cases| {
        let paths = cases.iter().map(|coded| coded.folder.join(Coded::MOVIE).into_os_string());
        let text =
            mediainfo.run(Path::new("."), [OsString::from("--Output=JSON")].into_iter().chain(paths))?;
        let files = match serde_json::from_str(&text)? {
            Value::Array(files) => files,
            file => vec![file],
        };
        Ok(cases.iter().map(|coded| check_video_track(&files, coded)).collect())
    }))
}

fn check_video_track(files: &[Value], coded: &Coded) -> Finding {
    let path = coded.folder.join(Coded::MOVIE);
    let mut media = files.iter().map(|file| &file["media"]);
    let media =
        media.find(|media| media["@ref"].as_str() == path.to_str()).ok_or("it leaves out the file")?;
    let mut tracks = media["track"].as_array().into_iter().flatten();
    let video = tracks.find(|track| track["@type"] == "Video").ok_or("it finds no video track")?;
    let wanted = [
        ("Format", "JPEG 2000".into()),
        ("Width", coded.format.width.to_string()),
        ("Height", coded.format.height.to_string()),
        ("BitDepth", coded.format.depth.to_string()),
        ("FrameCount", coded.frames.len().to_string()),
        ("FrameRate", format!("{:.3}", FRAME_RATE.as_f64())),
    ];
    for (field, value) in wanted {
        expect(field, video[field].as_str().unwrap_or("missing"), &value)?;
    }
    Ok(None)
}
