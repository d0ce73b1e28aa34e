//! Planes end to end: with no header, or as YUV4MPEG2.

use bytes::Bytes;

use super::plan::{Packed, Plan, Planning, copies};
use crate::{
    picture::{
        ChromaSiting, ColourModel, FieldOrder, Format, Frame, Layout, PlaneData, Rational, Subsampling,
    },
    pipeline::decode::{conversion::Conversion, error::Result},
};

pub fn plan_raw(planning: &mut Planning) -> Result<Plan> {
    let format = planning.video().format;
    // A signed sample fills its word, so that it reads as the number that it is.
    let depth = if format.signed { format.depth.next_multiple_of(8) } else { format.depth };
    let mut conversion = Conversion::new(planning.video(), Format { depth, ..format })?;
    Ok(planning.finish(None, copies(move |frame, _| Ok(Packed::Bytes(planes(&mut conversion, frame)?)))))
}

pub fn plan_y4m(planning: &mut Planning) -> Result<Plan> {
    let format = planning.video().format;
    let mut to = match (format.model, format.alpha) {
        (ColourModel::Grey, false) => planning.at_depth(&[8, 9, 10, 12, 16])?,
        (ColourModel::YCbCr, false) => planning.at_depth(&[8, 9, 10, 12, 14, 16])?,
        (ColourModel::YCbCr, true) => Format { subsampling: Subsampling::NONE, ..planning.at_depth(&[8])? },
        _ => return Err(planning.refusal()),
    };
    if to.subsampling != Subsampling::YUV411 || to.depth > 8 {
        let x = to.subsampling.x.min(2);
        to.subsampling = Subsampling { x, y: to.subsampling.y.min(x) };
    }
    let (mut conversion, video) = (planning.convert_to(to)?, planning.video());
    let chroma = match (to.subsampling.to_string().replace(':', ""), to.depth, video.chroma_siting) {
        (_, 8, _) if to.model == ColourModel::Grey => "mono".into(),
        (_, depth, _) if to.model == ColourModel::Grey => format!("mono{depth}"),
        _ if to.alpha => "444alpha".into(),
        (digits, 9.., _) => format!("{digits}p{}", to.depth),
        (digits, ..) if to.subsampling != Subsampling::YUV420 => digits,
        (.., Some(ChromaSiting { x: 1, y: 1 })) => "420jpeg".into(),
        (.., Some(ChromaSiting { x: 0, y: 0 })) => "420paldv".into(),
        _ => "420mpeg2".into(),
    };
    let fields = match video.field_order {
        FieldOrder::Progressive => 'p',
        FieldOrder::TopFirst => 't',
        FieldOrder::BottomFirst => 'b',
    };
    let [rate, aspect] =
        [video.frame_rate, video.pixel_aspect].map(|Rational { num, den }| format!("{num}:{den}"));
    let (Format { width, height, .. }, range) =
        (to, if video.colour.full_range { "FULL" } else { "LIMITED" });
    let header =
        format!("YUV4MPEG2 W{width} H{height} F{rate} I{fields} A{aspect} C{chroma} XCOLORRANGE={range}\n");
    planning.kept.extend(["pixel aspect", "field order"]);
    planning.keep_if("chroma siting", matches!(&*chroma, "420jpeg" | "420paldv"));
    planning.keep_if("colour tags", planning.has_only_range());
    let pack = move |frame: &Frame, _| {
        Ok(Packed::Bytes([vec![Bytes::from_static(b"FRAME\n")], planes(&mut conversion, frame)?].concat()))
    };
    Ok(Plan { header: header.into(), ..planning.finish(None, copies(pack)) })
}

/// The frame's own planes, unless they have to be converted.
fn planes(conversion: &mut Conversion, frame: &Frame) -> Result<Vec<Bytes>> {
    let own = frame.planes.iter().map(|plane| match &plane.data {
        PlaneData::Host(bytes) if conversion.from == conversion.to => Some(bytes.clone()),
        _ => None,
    });
    if let Some(own) = own.collect() {
        return Ok(own);
    }
    let layout = Layout::planar(&conversion.to);
    let sizes = layout.plane_sizes(&conversion.to)?;
    let mut buffers: Vec<_> = sizes.iter().map(|size| vec![0; size.row_bytes * size.rows]).collect();
    let planes = buffers.iter_mut().zip(&sizes).map(|(buffer, size)| (&mut buffer[..], size.row_bytes));
    conversion.pack(frame, &layout, &mut planes.collect::<Vec<_>>())?;
    Ok(buffers.into_iter().map(Bytes::from).collect())
}
