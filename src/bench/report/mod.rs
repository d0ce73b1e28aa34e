//! A run's results, as text, JSON and a page.

mod chart;
mod html;
mod table;

use std::{fs, io, path::Path};

use serde::Serialize;
use table::{Table, figure};

use super::{Attempt, Curve, Measurement, MeasurementSet, Options, Peer};
use crate::{Backend, BusSpeed, Device, Result, Settings};

/// Everything that a run measured.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The hardware, the peers' versions and our settings, as names and values.
    pub facts: Vec<(&'static str, String)>,
    /// In bytes per second.
    pub bus: Option<BusSpeed>,
    /// In the order of the run.
    #[serde(rename = "contests")]
    pub sets: Vec<MeasurementSet>,
    /// The studies.
    pub curves: Vec<Curve>,
    /// The peers that the user asked for by name.
    #[serde(skip)]
    required: Vec<Peer>,
    #[serde(skip)]
    lacks_required: bool,
}

impl Report {
    pub(super) fn new(
        ours: &[Device],
        gpu: Option<&Device>,
        peers: &[(Peer, Attempt<String>)],
        options: &Options,
    ) -> Result<Self> {
        let bus = gpu.map(Device::measure_bus).transpose()?.flatten();
        let mut facts = Vec::new();
        facts.extend(gpu.map(|gpu| ("GPU", gpu.name().to_owned())));
        facts.extend(ours[0].fallback_reason().map(|reason| ("GPU", format!("not used: {reason}"))));
        facts.extend(bus.map(|bus| {
            let [up, down, both] = [bus.upload, bus.download, bus.both_ways].map(|speed| figure(speed / 1e9));
            ("Bus", format!("{up} GB/s up, {down} down, {both} each way at once"))
        }));
        let cpu = ours.iter().find(|device| device.backend() == Backend::Cpu);
        let threads = cpu.map_or(format!("{} threads", ours[0].threads()), |cpu| cpu.name().to_owned());
        facts.push(("CPU", cpu_model().map_or(threads.clone(), |model| format!("{model}, {threads}"))));
        for (peer, version) in peers {
            let state = version.as_ref().map_or_else(|reason| format!("not run: {reason}"), String::clone);
            let name = if *peer == Peer::OpenJpegOneThread { Peer::OpenJpeg } else { *peer }.title();
            facts.push((name, state));
        }
        facts.dedup();
        facts.extend(unusual(&options.settings).map(|settings| ("Our settings", settings)));
        facts.push(("Each measurement", format!("at least {} s", options.duration.as_secs_f64())));
        if cfg!(debug_assertions) {
            facts.push(("Build", "debug: our figures are far below a release build's".into()));
        }
        let required = options.against.clone().unwrap_or_default();
        let lacks_required = peers.iter().any(|(peer, version)| version.is_err() && required.contains(peer));
        Ok(Self { facts, bus, sets: Vec::new(), curves: Vec::new(), required, lacks_required })
    }

    /// Whether our encoder, or a peer that was asked for by name, failed anywhere.
    pub fn has_failed(&self) -> bool {
        let measurements = self.sets.iter().flat_map(|set| &set.measurements);
        let series = self.curves.iter().flat_map(|curve| &curve.series);
        let mut all =
            measurements.map(|it| (it.peer, &it.error)).chain(series.map(|it| (it.peer, &it.error)));
        let counts = |peer: Option<Peer>| peer.is_none_or(|peer| self.required.contains(&peer));
        self.lacks_required || all.any(|(peer, error)| error.is_some() && counts(peer))
    }

    /// The lines that come before the measurements.
    pub fn opening_text(&self) -> String {
        self.facts.iter().map(|(name, value)| format!("{name}: {value}\n")).collect()
    }

    /// The lines that come after them: speed-ups and curves.
    pub fn closing_text(&self) -> String {
        let speed_ups = self.speed_ups().map(|table| ("Speed-up, in times the peer's speed".into(), table));
        let curves = self.curves.iter().map(|curve| (curve.title.clone(), curve.table()));
        let section = |(title, table): (String, Table)| format!("\n{title}\n{}", table.text());
        speed_ups.into_iter().chain(curves).map(section).collect()
    }

    /// Writes `bench.html`, `bench.json` and the headline chart, `bench.svg`, into a folder that exists.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        fs::write(folder.join("bench.json"), serde_json::to_string_pretty(self)? + "\n")?;
        fs::write(folder.join("bench.svg"), self.headline().standalone())?;
        fs::write(folder.join("bench.html"), self.html())
    }

    /// The sets of each kind that the run has, lossless first.
    fn kinds(&self) -> impl Iterator<Item = Vec<&MeasurementSet>> {
        let of_kind = |kind| self.sets.iter().filter(|set| set.kind() == kind).collect();
        ["Lossless", "Lossy"].map(of_kind).into_iter().filter(|sets: &Vec<_>| !sets.is_empty())
    }

    /// A row for each pair of encoders, and a column for each clip.
    fn speed_ups(&self) -> Option<Table> {
        let labels = self.kinds().next()?.into_iter().map(|set| set.label.as_str());
        let mut table = Table::new(&["Rate", "Ours", "Peer"], labels.chain(["Geometric mean", "Least"]), &[]);
        for sets in self.kinds() {
            // Every set of a run has the same encoders in the same order.
            let encoders = &sets[0].measurements;
            for (ours, peer) in pairs(encoders) {
                let ratio = |it: &&MeasurementSet| {
                    Some(it.measurements.get(ours)?.fps()? / it.measurements.get(peer)?.fps()?)
                };
                let ratios: Vec<_> = sets.iter().map(ratio).collect();
                // A summary of only some clips would pass for one of all.
                let all: Option<Vec<f64>> = ratios.iter().copied().collect();
                let mean = all
                    .as_ref()
                    .map(|all| (all.iter().map(|it| it.ln()).sum::<f64>() / all.len() as f64).exp());
                let least = all.and_then(|all| all.into_iter().reduce(f64::min));
                let cells =
                    ratios.into_iter().chain([mean, least]).map(|ratio| ratio.map_or("-".into(), figure));
                let names = [sets[0].kind().into(), encoders[ours].title(), encoders[peer].title()];
                table.rows.push(names.into_iter().chain(cells).collect());
            }
        }
        Some(table).filter(|table| !table.rows.is_empty())
    }
}

/// The indices of one of ours and of a peer. Resident frames meet a peer that starts from host
/// memory only if we were not timed from there too.
fn pairs(all: &[Measurement]) -> Vec<(usize, usize)> {
    let only_resident = all.iter().all(|it| it.peer.is_some() || it.resident);
    let indices = |ours: bool| (0..all.len()).filter(move |&index| all[index].peer.is_none() == ours);
    let pairs = indices(true).flat_map(|ours| indices(false).map(move |peer| (ours, peer)));
    pairs.filter(|&(ours, peer)| only_resident || all[ours].resident == all[peer].resident).collect()
}

/// The settings that are not the default, but for the rate, which each set states.
fn unusual(settings: &Settings) -> Option<String> {
    let [chosen, usual] =
        [settings, &Settings::default()].map(|it| serde_json::to_value(it).unwrap_or_default());
    let changed = chosen.as_object()?.iter().filter(|&(name, value)| name != "rate" && *value != usual[name]);
    changed
        .map(|(name, value)| format!("{name} {value}").replace('"', ""))
        .reduce(|all, next| all + ", " + &next)
}

fn cpu_model() -> Option<String> {
    let info = fs::read_to_string("/proc/cpuinfo").ok()?;
    let line = info.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}
