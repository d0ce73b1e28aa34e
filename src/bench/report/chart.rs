//! Bar and line charts in SVG. Text takes the colour of the page around it.

use maud::{Markup, html};

use super::table::figure;
use crate::{
    Backend,
    bench::{Curve, Peer},
};

pub(super) struct Chart {
    /// What a screen reader says.
    title: String,
    width: f64,
    height: f64,
    body: Markup,
}

/// A column of a bar chart.
pub(super) struct Panel {
    pub title: String,
    pub groups: Vec<Group>,
}

/// Bars to one scale, from zero to the longest.
pub(super) struct Group {
    pub title: String,
    pub bars: Vec<Bar>,
}

pub(super) struct Bar {
    pub label: String,
    /// `None` if the measurement failed.
    pub value: Option<f64>,
    pub colour: &'static str,
}

/// Each can be told from the others on white and on black.
pub(super) fn colour(peer: Option<Peer>, backend: Backend) -> &'static str {
    match (peer, backend) {
        (None, Backend::Cpu) => "#6fb1ee",
        (None, _) => "#1f6fd0",
        (Some(_), Backend::Cpu) => "#8c959f",
        (Some(_), _) => "#d9822b",
    }
}

const MARGIN: f64 = 12.0;
const ROW: f64 = 19.0;

impl Chart {
    /// Panels side by side, over a caption.
    pub fn bars(caption: &str, panels: &[Panel]) -> Self {
        const WIDTH: f64 = 470.0;
        const LABEL: f64 = 150.0;
        const LONGEST: f64 = WIDTH - LABEL - 70.0;
        let mut bottom: f64 = 0.0;
        let mut panel = |panel: &Panel| {
            let mut y = MARGIN + ROW;
            let mut advance = |rows: f64| {
                y += rows * ROW;
                bottom = bottom.max(y);
                y
            };
            html! {
                text y=(advance(0.0)) font-size="15" font-weight="600" { (panel.title) }
                @for group in &panel.groups {
                    @let most = group.bars.iter().filter_map(|bar| bar.value).fold(f64::MIN_POSITIVE, f64::max);
                    text y=(advance(1.5)) font-weight="600" { (shorten(&group.title, 62)) }
                    @for bar in &group.bars {
                        @let y = advance(1.0);
                        @let length = bar.value.map_or(0.0, |value| (value / most * LONGEST).max(1.0).round());
                        text x=(LABEL - 8.0) y=(y) text-anchor="end" { (shorten(&bar.label, 24)) }
                        rect x=(LABEL) y=(y - 11.0) width=(length) height="14" fill=(bar.colour) {}
                        text x=(LABEL + length + 5.0) y=(y) { (bar.value.map_or("failed".into(), figure)) }
                    }
                }
            }
        };
        let columns = html! {
            @for (column, each) in panels.iter().enumerate() {
                g transform=(format!("translate({})", MARGIN + column as f64 * WIDTH)) { (panel(each)) }
            }
        };
        let lines: Vec<_> =
            caption.lines().zip(1..).map(|(line, row)| (line, bottom + 8.0 + f64::from(row) * ROW)).collect();
        let body =
            html! { (columns) @for (line, y) in &lines { text x=(MARGIN) y=(y) opacity="0.75" { (line) } } };
        let height = lines.last().map_or(bottom, |&(_, y)| y) + MARGIN;
        Self { title: caption.into(), width: 2.0 * MARGIN + WIDTH * panels.len() as f64, height, body }
    }

    /// Lines over an axis of powers of two; `None` if there are no points.
    pub fn lines(curve: &Curve) -> Option<Self> {
        let (width, height, left, top, bottom) = (380.0, 290.0, 52.0, 30.0, 245.0);
        let right = width - 2.0 * MARGIN;
        let points = || curve.series.iter().flat_map(|series| &series.points);
        let first = points().map(|point| point.0.log2()).reduce(f64::min)?;
        let last = points().map(|point| point.0.log2()).reduce(f64::max)?;
        // A size just under a power of two needs no octave of its own.
        let first = (first + 0.1).floor();
        let last = (last - 0.1).ceil().max(first + 1.0);
        let most = points().map(|point| point.1).reduce(f64::max)?;
        // Decibels have no natural zero.
        let least =
            points().map(|point| point.1).fold(if curve.y.ends_with("dB") { most } else { 0.0 }, f64::min);
        let ticks = ticks(least, most);
        let (low, high) = (*ticks.first()?, *ticks.last()?);
        let across = |x: f64| (left + (x.log2() - first) / (last - first) * (right - left)).round();
        let up = |y: f64| (bottom - (y - low) / (high - low) * (bottom - top)).round();
        let body = html! {
            text x="2" y="14" opacity="0.75" { (curve.y) }
            text x=(f64::midpoint(left, right)) y=(height - 6.0) text-anchor="middle" opacity="0.75" { (curve.x) }
            @for &tick in &ticks {
                path d=(format!("M{left} {}H{right}", up(tick))) stroke="currentColor" opacity="0.15" {}
                text x=(left - 8.0) y=(up(tick) + 4.0) text-anchor="end" { (tick as f32) }
            }
            @for tick in (first as i32..=last as i32).map(|power| f64::from(power).exp2()) {
                text x=(across(tick)) y=(bottom + ROW) text-anchor="middle" { (tick) }
            }
            @for (row, series) in curve.series.iter().enumerate() {
                @let colour = colour(series.peer, series.peer.map_or(Backend::Gpu, Peer::backend));
                @let path: Vec<_> = series.points.iter().map(|&(x, y)| format!("{},{}", across(x), up(y))).collect();
                // The lines nearly coincide, so ours is wide and the peers' are dashed over it.
                @let (stroke, dashes) = if series.peer.is_none() { (3.0, "none") } else { (1.5, "5 4") };
                // Curves rise, which leaves the lower right free for the key.
                @let (key_x, key_y) = (right - 110.0, bottom + 6.0 - (curve.series.len() - row) as f64 * ROW);
                g stroke=(colour) stroke-width=(stroke) stroke-dasharray=(dashes) fill="none" {
                    polyline points=(path.join(" ")) {}
                    path d=(format!("M{key_x} {key_y}h24")) {}
                }
                text x=(key_x + 30.0) y=(key_y + 4.0) { (series.encoder) }
                @for &(x, y) in &series.points { circle cx=(across(x)) cy=(up(y)) r=(stroke + 1.0) fill=(colour) {} }
            }
        };
        Some(Self { title: curve.title.clone(), width, height, body })
    }

    pub fn inline(&self) -> Markup {
        let Self { title, width, height, body } = self;
        html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height)
                viewBox=(format!("0 0 {width} {height}")) role="img" aria-label=(title)
                font-family="system-ui, sans-serif" font-size="12" fill="currentColor" { (body) }
        }
    }

    /// A file, dark on white wherever it is shown.
    pub fn standalone(self) -> String {
        let body = html! {
            rect width="100%" height="100%" fill="#fff" {}
            g color="#1c2128" fill="#1c2128" { (self.body) }
        };
        Self { body, ..self }.inline().into_string() + "\n"
    }
}

/// Two or more round numbers that span `least` to `most`.
fn ticks(least: f64, most: f64) -> Vec<f64> {
    let rough = ((most - least) / 5.0).max(0.01);
    let unit = 10f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|digit| digit * unit)
        .into_iter()
        .find(|&step| step >= rough)
        .unwrap_or(10.0 * unit);
    let first = (least / step).floor() as i64;
    (first..=((most / step).ceil() as i64).max(first + 1)).map(|index| index as f64 * step).collect()
}

/// Also drops control characters, which XML cannot hold.
fn shorten(text: &str, most: usize) -> String {
    let letters: Vec<_> = text.chars().filter(|letter| !letter.is_control()).collect();
    if letters.len() <= most {
        letters.iter().collect()
    } else {
        letters[..most - 1].iter().chain(&['…']).collect()
    }
}
