//! How many samples the index of a MOV or MP4 file states for a track (ISO/IEC 14496-12, 8.6 and 8.7).
//!
//! The index says so three times: by the samples' times, by their sizes, and by the chunks that hold them.
//! FFmpeg goes by the lowest of these, and then leaves out what it takes the edit list to hide.

use std::iter;

use bytes::Buf;

/// An edit list that ends with the track may still hide this many samples, since writers round its length
/// and may leave out frames that are shown after one that was cut off.
const ROUNDED_OFF: u64 = 2;

#[derive(Clone, Copy)]
pub(crate) struct SampleTable {
    pub track_id: u32,
    /// The count that most of the tables agree on.
    pub samples: u64,
    /// Whether one of the tables holds fewer.
    pub is_short: bool,
    /// How many samples must be shown; 0 if the edit list may hide any number of them, and for
    /// uncompressed sound, whose samples come many to a packet.
    pub least_shown: u64,
}

/// The type and body of each box in a parent, up to the first that does not fit.
fn children(mut bytes: &[u8]) -> impl Iterator<Item = ([u8; 4], &[u8])> {
    iter::from_fn(move || {
        let (len, kind) = (bytes.try_get_u32().ok()?, bytes.try_get_u32().ok()?);
        Some((kind.to_be_bytes(), bytes.split_off(..len.checked_sub(8)? as usize)?))
    })
}

/// The body of the first box of a type.
pub(super) fn child<'a>(parent: &'a [u8], kind: &[u8; 4]) -> Option<&'a [u8]> {
    children(parent).find(|(found, _)| found == kind).map(|(_, body)| body)
}

/// The rows of `N` words in a box that has a version, flags and a count.
fn rows<const N: usize>(body: &[u8]) -> impl Iterator<Item = [u32; N]> + Clone {
    let count = word(body, 4).unwrap_or(0) as usize;
    let rows = body.get(8..).unwrap_or_default().chunks_exact(4 * N).take(count);
    rows.map(|mut row| std::array::from_fn(|_| row.get_u32()))
}

fn word(body: &[u8], at: usize) -> Option<u32> {
    body.get(at..)?.try_get_u32().ok()
}

/// The ticks in a second and the duration, from an `mvhd` or `mdhd` box.
fn clock(header: &[u8]) -> Option<(f64, f64)> {
    let (at, len) = if *header.first()? == 1 { (20, 8) } else { (12, 4) };
    Some((word(header, at)?.into(), header.get(at + 4..)?.try_get_uint(len).ok()? as f64))
}

impl SampleTable {
    /// One for each track that has tables, from the body of a `moov` box.
    pub fn of_movie(movie: &[u8]) -> Vec<Self> {
        let tracks = children(movie).filter(|(kind, _)| kind == b"trak");
        tracks.filter_map(|(_, track)| Self::of_track(movie, track)).collect()
    }

    fn of_track(movie: &[u8], track: &[u8]) -> Option<Self> {
        let media = child(track, b"mdia")?;
        let tables = child(child(media, b"minf")?, b"stbl")?;
        let table = |kind| child(tables, kind).unwrap_or_default();
        let times = rows::<2>(table(b"stts"));
        let chunks = (rows::<1>(table(b"stco")).count() + rows::<2>(table(b"co64")).count()) as u32;
        let runs = rows::<3>(table(b"stsc"));
        let run_ends = runs.clone().skip(1).map(|[first, ..]| first - first.min(1)).chain([chunks]);
        let in_chunks = runs.zip(run_ends).map(|([first, samples, _], end)| {
            (u64::from(end.min(chunks)) + 1).saturating_sub(first.into()).saturating_mul(samples.into())
        });
        let mut counts = [
            times.clone().map(|[count, _]| u64::from(count)).sum(),
            word(child(tables, b"stsz").unwrap_or(table(b"stz2")), 8).unwrap_or(0).into(),
            in_chunks.fold(0, u64::saturating_add),
        ];
        counts.sort_unstable();
        let samples = counts[1];
        let is_sound = child(media, b"hdlr")?.get(8..12)? == b"soun";
        let is_uncompressed_sound = is_sound && times.clone().all(|[_, duration]| duration <= 1);
        let start = shown_from(movie, track, media).filter(|_| !is_uncompressed_sound);
        let least_shown = start.map_or(0, |start| {
            samples.saturating_sub(samples_before(start, times, rows(table(b"ctts"))) + ROUNDED_OFF)
        });
        let header = child(track, b"tkhd")?;
        let track_id = word(header, if *header.first()? == 1 { 20 } else { 12 })?;
        Some(Self { track_id, samples, is_short: counts[0] < samples, least_shown })
    }
}

/// The time in the track from which all of it is shown; `None` if the edit list does anything else.
fn shown_from(movie: &[u8], track: &[u8], media: &[u8]) -> Option<i64> {
    let Some(list) = child(track, b"edts").and_then(|edits| child(edits, b"elst")) else { return Some(0) };
    let wide = |high: u32, low: u32| (u64::from(high) << 32 | u64::from(low)) as i64;
    let mut edits: Vec<(i64, i64)> = match list.first()? {
        1 => rows(list).map(|[a, b, c, d, _]| (wide(a, b), wide(c, d))).collect(),
        _ => rows(list).map(|[len, start, _]| (len.into(), (start as i32).into())).collect(),
    };
    // An edit that starts at -1 is a pause.
    edits.retain(|&(_, start)| start != -1);
    let [(len, start)] = edits[..] else { return None };
    let ((movie_rate, _), (rate, duration)) =
        (clock(child(movie, b"mvhd")?)?, clock(child(media, b"mdhd")?)?);
    let end = start as f64 + (len as f64 + 1.0) * rate / movie_rate;
    (duration > 0.0 && end >= duration && len > 0).then_some(start)
}

/// How many samples are shown before `time`, given the runs of their durations and of their offsets.
fn samples_before(
    time: i64,
    durations: impl Iterator<Item = [u32; 2]>,
    offsets: impl Iterator<Item = [u32; 2]>,
) -> u64 {
    /// An edit that hides more is not counted, so that a count of billions takes no time.
    const MOST: usize = 1 << 22;
    let each = |[count, value]: [u32; 2]| iter::repeat_n(i64::from(value as i32), count as usize);
    let starts =
        durations.flat_map(each).scan(0, |next, duration| Some(std::mem::replace(next, *next + duration)));
    let samples = starts.zip(offsets.flat_map(each).chain(iter::repeat(0))).take(MOST);
    match samples.filter(|(start, offset)| start + offset < time).count() {
        MOST => u32::MAX.into(),
        count => count as u64,
    }
}
