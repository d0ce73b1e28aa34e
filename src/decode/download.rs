//! Brings pictures from the GPU to the host as they are received.
//!
//! Hundreds may be under way. They wait on the GPU, so the host holds only those that its caller does.

use bytes::Bytes;

use super::picture::Picture;
use crate::{
    error::Result,
    gpu::{Stream, View},
    picture::PlaneData,
};

pub(super) fn download(stream: &mut Stream, picture: Picture) -> Result<Picture> {
    let gpu = stream.gpu().clone();
    let mut planes = Vec::new();
    for plane in &picture.frame.planes {
        let PlaneData::Gpu(bytes) = &plane.data else { return Ok(picture) };
        planes.push(View::of_plane(bytes, &gpu)?);
    }
    let mut host = gpu.host_buffers.take(planes.iter().map(|plane| plane.len()).sum())?;
    let mut rest = &mut host[..];
    let copies = planes.into_iter().filter_map(|plane| Some((plane, rest.split_off_mut(..plane.len())?)));
    stream.download(&mut copies.collect::<Vec<_>>())?;
    Ok(Picture::new(picture.format, &PlaneData::Host(Bytes::from_owner(host)), picture.decoded_by))
}
