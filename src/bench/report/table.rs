//! Tables, made once and shown as text or as HTML.

use std::ops::Range;

use maud::{Markup, html};

use crate::bench::{Curve, Measurement, MeasurementSet};

pub(super) struct Table {
    header: Vec<String>,
    /// The columns that are set flush right.
    numbers: Range<usize>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// Columns of words, then of numbers, then of words.
    pub fn new<'a>(
        before: &[&'a str],
        numbers: impl IntoIterator<Item = &'a str>,
        after: &[&'a str],
    ) -> Self {
        let columns = before.iter().copied().chain(numbers).chain(after.iter().copied());
        let header: Vec<_> = columns.map(String::from).collect();
        Self { numbers: before.len()..header.len() - after.len(), header, rows: Vec::new() }
    }

    pub fn text(&self) -> String {
        let lines = || [&self.header].into_iter().chain(&self.rows);
        let width = |column| lines().filter_map(|row| Some(row.get::<usize>(column)?.chars().count())).max();
        let widths: Vec<_> = (0..self.header.len()).filter_map(width).collect();
        lines().map(|row| self.line(row, &widths)).collect()
    }

    fn line(&self, row: &[String], widths: &[usize]) -> String {
        let cell = |(column, (cell, &width)): (usize, (&String, &usize))| match self.numbers.contains(&column)
        {
            true => format!("  {cell:>width$}"),
            false => format!("  {cell:<width$}"),
        };
        row.iter().zip(widths).enumerate().map(cell).collect::<String>().trim_end().to_owned() + "\n"
    }

    pub fn html(&self) -> Markup {
        let number = |column| self.numbers.contains(&column);
        html! {
            .scroll { table {
                thead { tr { @for (column, name) in self.header.iter().enumerate() {
                    th.number[number(column)] { (name) }
                } } }
                tbody { @for row in &self.rows { tr { @for (column, cell) in row.iter().enumerate() {
                    td.number[number(column)].bad[cell.starts_with(FAILED)] { (cell) }
                } } } }
            } }
        }
    }
}

const FAILED: &str = "FAILED";

/// Three significant digits, or all those before the point.
pub(super) fn figure(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 4.0) as usize } else { 0 };
    format!("{value:.decimals$}")
}

impl MeasurementSet {
    /// The newest measurement as text, after the set's heading if it is the first.
    pub fn newest_text(&self) -> String {
        // Fixed, because later rows are not known yet.
        const WIDTHS: [usize; 5] = [22, 8, 11, 7, 0];
        let table = self.table();
        let (Some(row), Some(newest)) = (table.rows.last(), self.measurements.last()) else {
            return String::new();
        };
        let mut text = match table.rows.len() {
            1 => format!("\n{}\n{}", self.title(), table.line(&table.header, &WIDTHS)),
            _ => String::new(),
        };
        text += &table.line(row, &WIDTHS);
        if let Some(details) = newest.details.as_ref().filter(|details| !details.stages.is_empty()) {
            let stages: Vec<_> =
                details.stages.iter().map(|it| format!("{} {}", it.stage, figure(it.ms))).collect();
            text += &format!("    ms per frame: {}\n", stages.join(", "));
        }
        text
    }

    pub(super) fn table(&self) -> Table {
        let mut table = Table::new(
            &[if self.decode { "Decoder" } else { "Encoder" }],
            ["Frames/s", "Bytes/frame", "PSNR"],
            &["Notes"],
        );
        for measurement in &self.measurements {
            let figures = measurement.figures.as_ref().map(|figures| {
                let otherwise = if figures.exact { "exact" } else { "-" };
                let psnr = figures.psnr.map_or(otherwise.into(), |psnr| format!("{psnr:.2}"));
                [figure(figures.fps), figures.bytes_per_frame.to_string(), psnr]
            });
            let [fps, bytes, psnr] = figures.unwrap_or_else(|| ["-"; 3].map(String::from));
            table.rows.push(vec![measurement.title(), fps, bytes, psnr, self.notes(measurement)]);
        }
        table
    }

    fn notes(&self, measurement: &Measurement) -> String {
        if let Some(error) = &measurement.error {
            return format!("{FAILED}: {error}");
        }
        let mut notes: Vec<_> = measurement.tried.iter().take(1).map(|best| best.setting.clone()).collect();
        let reached = measurement.figures.as_ref().map(|figures| figures.frames_decoded);
        notes.extend(
            reached
                .filter(|&count| count < self.frames && !self.decode)
                .map(|count| format!("reached {count} of the frames")),
        );
        if let Some(details) = &measurement.details {
            let memory = |bytes: usize, place| format!("{} MiB {place}", bytes.div_ceil(1 << 20));
            notes.push(match details.frames_by_kernels.zip(measurement.figures.as_ref()) {
                Some((count, figures)) => format!("the kernels took {count} of {}", figures.frames_timed),
                None => format!("batch {}", details.batch),
            });
            notes.extend(details.bus_share.map(|share| format!("{:.0}% of the bus limit", 100.0 * share)));
            notes.extend(
                (details.gpu_memory_bytes > 0).then(|| memory(details.gpu_memory_bytes, "on the GPU")),
            );
            notes.extend(details.host_memory_bytes.map(|bytes| memory(bytes, "in the process")));
            notes.extend(details.latency_ms.map(|ms| format!("one frame in {} ms", figure(ms))));
        }
        notes.join(", ")
    }
}

impl Curve {
    pub(super) fn table(&self) -> Table {
        let mut table = Table::new(&["Encoder"], [self.x, self.y], &[""]);
        for series in &self.series {
            let short = |x: f64| if x.fract() == 0.0 { x.to_string() } else { figure(x) };
            let points = series.points.iter().map(|&(x, y)| [short(x), format!("{y:.2}"), String::new()]);
            let fault =
                series.error.iter().map(|error| ["-".into(), "-".into(), format!("{FAILED}: {error}")]);
            table
                .rows
                .extend(points.chain(fault).map(|[x, y, note]| vec![series.encoder.into(), x, y, note]));
        }
        table
    }
}
