//! The page, and its headline chart.

use maud::{Markup, html};

use super::{
    Report,
    chart::{Bar, Chart, Group, Panel, colour},
};
use crate::{
    bench::{Measurement, MeasurementSet, Peer},
    check::page::{facts, page},
};

const STYLE: &str = "
svg { height: auto; }
.charts { display: flex; flex-wrap: wrap; gap: 0 1.5rem; align-items: flex-start; }
summary { cursor: pointer; color: var(--muted); margin-top: .4rem; }
";

const METHOD: [&str; 6] = [
    "Every encoder goes round the same few frames. They lie in planar host memory, pinned when there is a GPU, \
     or in GPU memory where a row says resident. A frame counts when its whole codestream is in host memory; \
     reading and writing files is not timed.",
    "mj2 is warmed up, and then timed from an idle start until its last packet, over whole rounds of the clip. A \
     peer runs several encoders on separate frames, with one tile and one layer, at each of a few settings; its \
     fastest is shown.",
    "OpenJPEG decodes one timed codestream of each frame. Lossless output must be exact, and our lossy output must \
     keep to its cap and to the error that the encoder reckoned; otherwise the row fails and has no figure. PSNR \
     is over all decoded samples of the clip.",
    "In lossy runs OpenJPEG gets our byte cap, or else the size of each of our frames. nvJPEG2000 has no byte \
     target: either its Q-factor is searched to match our size, or its size with 64x64 blocks sets our cap.",
    "The bus limit is the speed at which the measured bus could carry only the frames up, or only the codestreams \
     down, whichever is slower. Memory is read as our run ends; the process's includes the clip and what \
     earlier measurements left in pools.",
    "Stage times are for one batch with nothing overlapped, so their sum is more than a frame takes in a stream. \
     Scaling is measured on the first clip at its first rate. Scaling with threads and rate against PSNR use a \
     clip's first frame.",
];

impl Report {
    /// Frames per second from host memory, unless only resident frames were timed.
    pub(super) fn headline(&self) -> Chart {
        let resident = self.sets.iter().any(|set| set.measurements[0].resident);
        let group = |set: &&MeasurementSet| {
            let shown =
                |it: &&Measurement| it.peer != Some(Peer::OpenJpegOneThread) && (resident || !it.resident);
            let mut measurements: Vec<_> = set.measurements.iter().filter(shown).collect();
            measurements.sort_by_key(|it| it.backend == crate::Backend::Cpu);
            let bar = |it: &Measurement| Bar {
                label: it.title(),
                value: it.fps(),
                colour: colour(it.peer, it.backend),
            };
            let bars = measurements.into_iter().map(bar).collect();
            Group { title: format!("{}: {}", set.label, set.format), bars }
        };
        let panel = |sets: Vec<&MeasurementSet>| Panel {
            title: format!("{}, frames per second", sets[0].kind()),
            groups: sets.iter().map(group).collect(),
        };
        let hardware =
            self.facts.iter().filter(|(name, _)| *name == "CPU" || (*name == "GPU" && self.bus.is_some()));
        let caption: String = hardware.map(|(name, value)| format!("\n{name}: {value}")).collect();
        let start = if resident { "Resident frames start on the GPU" } else { "Host memory to host memory" };
        Chart::bars(
            &format!("{start}. Each clip has its own scale.{caption}"),
            &self.kinds().map(panel).collect::<Vec<_>>(),
        )
    }

    pub(super) fn html(&self) -> String {
        let body = html! {
            (facts(self.facts.iter().cloned()))
            @if self.has_failed() { p.bad { "Some measurements failed. The tables below give the reasons." } }
            figure { (self.headline().inline()) }
            @if let Some(table) = self.speed_ups() {
                h2 { "Speed-up" }
                p.muted { "Our frames per second over the peer's." }
                (table.html())
            }
            h2 { "Measurements" }
            @for set in &self.sets {
                h3 { (set.title()) }
                (set.table().html())
                (stages(set))
            }
            @if !self.curves.is_empty() {
                h2 { "Scaling and quality" }
                .charts { @for curve in &self.curves {
                    @let chart = Chart::lines(curve);
                    @let has_fault = curve.series.iter().any(|series| series.error.is_some());
                    section {
                        h3 { (curve.title) }
                        @if let Some(chart) = &chart { (chart.inline()) } @else { p.muted { "No points." } }
                        details open[has_fault] { summary { "Figures" } (curve.table().html()) }
                    }
                } }
            }
            h2 { "Method" }
            ul { @for point in METHOD { li { (point) } } }
        };
        page("JPEG 2000 encoding speed", STYLE, body)
    }
}

/// A chart for each back end. Resident frames would repeat it, less the upload.
fn stages(set: &MeasurementSet) -> Markup {
    let mut ours: Vec<_> = set.measurements.iter().filter(|it| it.peer.is_none()).collect();
    ours.dedup_by_key(|it| it.backend);
    let panel = |it: &Measurement| {
        let stages = &it.details.as_ref().filter(|details| !details.stages.is_empty())?.stages;
        let colour = colour(None, it.backend);
        let bars =
            stages.iter().map(|it| Bar { label: it.stage.into(), value: Some(it.ms), colour }).collect();
        Some(Panel {
            title: String::new(),
            groups: vec![Group { title: format!("{}: ms per frame in each stage", it.title()), bars }],
        })
    };
    html! { .charts { @for panel in ours.into_iter().filter_map(panel) { (Chart::bars("", &[panel]).inline()) } } }
}
