//! Turns pictures by their display matrix, as the program `ffmpeg` does unasked.

use ffmpeg_next::{Error, filter, frame};

use crate::source::{
    error::{PictureError, Result},
    ffi::{self, Descriptor},
};

/// The filters for a matrix, unless it leaves the picture as it is.
pub(super) fn filters(matrix: [i32; 9]) -> Option<String> {
    let [a, b, _, c, d, ..] = matrix.map(f64::from);
    let degrees = (b / b.hypot(d)).atan2(a / a.hypot(c)).to_degrees().round().rem_euclid(360.0);
    let chain = match degrees {
        _ if degrees.is_nan() => return None,
        0.0 if d < 0.0 => "vflip",
        0.0 => return None,
        90.0 if c > 0.0 => "transpose=cclock_flip",
        90.0 => "transpose=clock",
        180.0 if d < 0.0 => "hflip,vflip",
        180.0 => "hflip",
        270.0 if c < 0.0 => "transpose=clock_flip",
        270.0 => "transpose=cclock",
        _ => return Some(format!("rotate={degrees}*PI/180")),
    };
    Some(chain.into())
}

/// The picture after these filters.
pub(super) fn turn(picture: &frame::Video, chain: &str) -> Result<frame::Video> {
    let run = || {
        let format = Descriptor::of(picture).map_or(-1, |descriptor| descriptor.code);
        let shape =
            format!("video_size={}x{}:pix_fmt={format}:time_base=1", picture.width(), picture.height());
        let mut graph = filter::Graph::new();
        let mut input = graph.add(&filter::find("buffer").ok_or(Error::FilterNotFound)?, "in", &shape)?;
        let mut output = graph.add(&filter::find("buffersink").ok_or(Error::FilterNotFound)?, "out", "")?;
        graph.output("in", 0)?.input("out", 0)?.parse(chain)?;
        graph.validate()?;
        input.source().add(picture)?;
        let mut turned = frame::Video::empty();
        output.sink().frame(&mut turned).map(|()| turned)
    };
    Ok(ffi::explain(run).map_err(|cause| PictureError::FilterFailed { chain: chain.into(), cause })?)
}
