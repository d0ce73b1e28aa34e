//! A description as text for people.

use std::fmt::{self, Display, Formatter};

use super::{CodestreamInfo, Content, Info, TrackInfo, Video, names};
use crate::{codestream::ComponentSize, container::read::Pcm, picture::Subsampling};

fn row(f: &mut Formatter, name: &str, value: impl Display) -> fmt::Result {
    writeln!(f, "  {name:<13} {value}")
}

/// A row of the parts that are there, or no row.
fn list(f: &mut Formatter, name: &str, parts: impl IntoIterator<Item = Option<String>>) -> fmt::Result {
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() { Ok(()) } else { row(f, name, parts.join(", ")) }
}

fn count(number: impl TryInto<u8> + Display + Copy, noun: &str) -> String {
    format!("{number} {noun}{}", if matches!(number.try_into(), Ok(1)) { "" } else { "s" })
}

fn bit_rate(bits: f64) -> String {
    if bits < 1e6 { format!("{:.1} kbit/s", bits / 1e3) } else { format!("{:.2} Mbit/s", bits / 1e6) }
}

impl Display for Info {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        row(f, "Size", format_args!("{} bytes", self.bytes))?;
        let others = self.brands.iter().skip(1).filter(|&brand| *brand != self.brands[0]);
        list(
            f,
            "Brands",
            self.brands.first().into_iter().chain(others).map(|brand| Some(brand.trim_end().into())),
        )?;
        self.flaws.iter().try_for_each(|flaw| row(f, "Flaw", flaw))?;
        self.tracks.iter().try_for_each(|track| track.fmt(f))
    }
}

impl Display for TrackInfo {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let kind = match &self.content {
            Content::Video(_) => "video",
            Content::Sound { .. } => "sound",
            Content::Timecode { .. } => "timecode",
            Content::Other { handler } => handler,
        };
        writeln!(f, "Track {}: {kind} ({})", self.id, self.codec.trim_end())?;
        let start = (self.start != 0.0).then(|| format!("from {:.3} s", self.start));
        list(f, "Duration", [self.seconds.map(|seconds| format!("{seconds:.3} s")), start])?;
        match &self.content {
            Content::Video(video) => video.write(f, self),
            Content::Sound { channels, rate, pcm, speakers, language, enabled, alternate_group, .. } => {
                let channels = count(*channels, "channel");
                list(f, "Sound", [pcm.map(describe_pcm), Some(format!("{rate} Hz")), Some(channels)])?;
                list(f, "Speakers", [(!speakers.is_empty()).then(|| speakers.join(" "))])?;
                list(f, "Language", [language.clone()])?;
                let group =
                    (*alternate_group != 0).then(|| format!("as an alternative in group {alternate_group}"));
                let when =
                    if *enabled { group.as_ref().map(|_| "by default") } else { Some("only when chosen") };
                list(f, "Plays", [when.map(String::from), group])?;
                list(f, "Bit rate", [self.mean_bit_rate.map(bit_rate)])
            }
            Content::Timecode { timecode, rate } => {
                list(f, "Starts at", [timecode.clone()])?;
                row(f, "Rate", format_args!("{rate} a second"))
            }
            Content::Other { .. } => Ok(()),
        }
    }
}

fn describe_pcm(pcm: Pcm) -> String {
    format!("{}-bit {}PCM", pcm.bits, if pcm.float { "floating-point " } else { "" })
}

impl Video {
    fn write(&self, f: &mut Formatter, track: &TrackInfo) -> fmt::Result {
        let rate = match (self.frame_rate, track.seconds) {
            (Some(rate), _) => format!(" at {rate} a second"),
            (None, Some(seconds)) if seconds > 0.0 => {
                format!(" at a varying rate, {:.3} a second on average", self.frames as f64 / seconds)
            }
            (None, _) => String::new(),
        };
        row(f, "Frames", format_args!("{}{rate}", self.frames))?;
        let picture = [
            Some(format!("{}x{}", self.width, self.height)),
            track.seconds.map(|_| self.scan.into()),
            self.pixel_aspect.map(|aspect| format!("pixel aspect {}:{}", aspect.num, aspect.den)),
            self.mirrored.then(|| "flipped".into()),
            (self.rotation != 0.0).then(|| format!("turned {:.0}° clockwise", self.rotation)),
        ];
        list(f, "Picture", picture)?;
        let aperture = self.clean_aperture.map(|aperture| {
            let [left, top] = aperture.corner([self.width, self.height]);
            let [width, height, left, top] = [aperture.width.as_f64(), aperture.height.as_f64(), left, top]
                .map(|pixels| (pixels * 100.0).round() / 100.0);
            format!("{width}x{height}, from column {left} and row {top}")
        });
        list(f, "Aperture", [aperture])?;
        list(f, "3D", [self.stereo.map(|stereo| stereo.to_string())])?;
        let samples = [
            self.codestream.as_ref().map(|codestream| describe_components(&codestream.size.components)),
            self.colour_space.clone(),
            self.alpha.then(|| "with alpha".into()),
            self.chroma_siting.map(|siting| format!("chroma sited {siting}")),
        ];
        list(f, "Samples", samples)?;
        let icc = self.icc_bytes.map(|bytes| format!("ICC profile of {bytes} bytes"));
        list(
            f,
            "Colour",
            [self.dpx_colour.map(|codes| codes.to_string()), self.colour.as_ref().map(names::colour), icc],
        )?;
        let hdr = [
            self.mastering
                .map(|on| format!("mastered at {} to {} cd/m²", on.min_luminance, on.max_luminance)),
            self.max_cll.map(|level| format!("MaxCLL {level}")),
            self.max_fall.map(|level| format!("MaxFALL {level}")),
        ];
        list(f, "HDR", hdr)?;
        let mean = track.mean_bit_rate.map(|mean| format!("mean {}", bit_rate(mean)));
        let peak =
            self.peak_bit_rate.map(|peak| format!("peak {} at frame {}", bit_rate(peak), self.peak_frame));
        list(f, "Bit rate", [mean, peak])?;
        let (mean, largest) = (track.bytes / self.frames.max(1), self.largest_frame_bytes);
        row(f, "Frame size", format_args!("mean {mean} bytes, largest {largest}"))?;
        list(
            f,
            "Codestream",
            [self.codestream_error.as_ref().map(|reason| format!("cannot read frame 0: {reason}"))],
        )?;
        self.codestream.iter().try_for_each(|codestream| codestream.fmt(f))
    }
}

fn describe_components(components: &[ComponentSize]) -> String {
    let first = components[0];
    let depth = |of: &ComponentSize| format!("{}{}", of.depth, if of.signed { " signed" } else { "" });
    let depths = match components.iter().all(|other| depth(other) == depth(&first)) {
        true => depth(&first),
        false => components.iter().map(depth).collect::<Vec<_>>().join(", "),
    };
    let chroma = components.get(1).map(|chroma| chroma.subsampling).filter(|&step| step != Subsampling::NONE);
    let chroma = chroma.map(|step| format!(", {step}")).unwrap_or_default();
    format!("{} x {depths} bits{chroma}", components.len())
}

impl Display for CodestreamInfo {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        const STYLES: [&str; 6] = [
            "bypass",
            "reset",
            "terminate all",
            "vertically causal",
            "predictable termination",
            "segment marks",
        ];
        let (coding, blocks) = (&self.coding, &self.coding.components);
        row(f, "Profile", &self.profile)?;
        let (wavelet, mct) =
            if blocks.reversible { ("reversible 5/3", "RCT") } else { ("irreversible 9/7", "ICT") };
        let transform = [
            Some(wavelet.into()),
            Some(count(blocks.levels, "level")),
            coding.colour_transform.then(|| mct.into()),
            Some(count(self.guard_bits, "guard bit")),
        ];
        list(f, "Transform", transform)?;
        let styles =
            (0..).zip(STYLES).map(|(bit, name)| (blocks.block_style >> bit & 1 != 0).then(|| name.into()));
        let coder = if blocks.is_ht() { "HT (Part 15)" } else { "EBCOT (Part 1)" };
        list(
            f,
            "Code-blocks",
            [Some(blocks.block.to_string()), Some(coder.into())].into_iter().chain(styles),
        )?;
        let packets = [
            Some(coding.progression.to_string()),
            Some(count(coding.layers, "layer")),
            coding.sop.then(|| "SOP".into()),
            coding.eph.then(|| "EPH".into()),
        ];
        list(f, "Packets", packets)?;
        list(f, "Precincts", blocks.precincts.iter().map(|size| Some(size.to_string())))?;
        let ([width, height], tiles, parts) = (self.size.tile_size, self.tiles, self.tile_parts);

        row(f, "Tiles", format_args!("{tiles} of {width}x{height}, in {}", count(parts, "tile-part")))?;
        list(f, "Markers", self.markers.iter().cloned().map(Some))?;
        // Escaped, so that a file cannot send control codes to the terminal.
        self.comments.iter().try_for_each(|comment| row(f, "Comment", comment.trim_end().escape_debug()))
    }
}
