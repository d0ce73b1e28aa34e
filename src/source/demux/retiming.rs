//! Timestamps moved onto one unbroken clock that starts with the file.

use std::collections::HashMap;

use ffmpeg_next::{Packet, Rescale, media, rescale::TIME_BASE};

use crate::source::ffi::InputFile;

/// In microseconds. A broadcast stream that jumps further, as FFmpeg's own program judges it, was joined
/// from two recordings. A shorter jump forwards is a pause, and is kept.
const LONGEST_GAP: i64 = 10_000_000;
const LONGEST_STEP_BACK: i64 = 100_000;

pub(super) struct Retiming {
    /// Microseconds to add to each timestamp.
    shift: i64,
    /// For each stream, the time that its next packet should have, in microseconds.
    expected: HashMap<usize, i64>,
}

impl Retiming {
    pub fn new(file: &InputFile) -> Self {
        Self { shift: -file.start_time(), expected: HashMap::new() }
    }

    pub fn retime(&mut self, file: &InputFile, packet: &mut Packet) {
        let Some(stream) = file.context.stream(packet.stream()) else { return };
        let (time_base, medium) = (stream.time_base(), stream.parameters().medium());
        let continuous = matches!(medium, media::Type::Video | media::Type::Audio);
        if let Some(dts) = packet.dts().filter(|_| continuous && file.has_discontinuities()) {
            let time = dts.rescale(time_base, TIME_BASE);
            let jump = self
                .expected
                .get(&packet.stream())
                .map_or(0, |&due| time.saturating_add(self.shift).saturating_sub(due));
            if !(-LONGEST_STEP_BACK..=LONGEST_GAP).contains(&jump) {
                self.shift = self.shift.saturating_sub(jump);
            }
            let duration = packet.duration().rescale(time_base, TIME_BASE);
            self.expected.insert(packet.stream(), time.saturating_add(self.shift).saturating_add(duration));
        }
        let shift = self.shift.rescale(TIME_BASE, time_base);
        packet.set_pts(packet.pts().map(|pts| pts.saturating_add(shift)));
        packet.set_dts(packet.dts().map(|dts| dts.saturating_add(shift)));
    }
}
