//! Holds codestreams to the rules of a delivery profile, whichever encoder wrote them.

mod structure;

use self::structure::{check_markers, check_picture, check_tile_parts, shape};
use crate::{
    codestream::{Capabilities, Codestream, Coding, Marker, Quantisation, Wavelet},
    picture::Rational,
    profile::{Profile, ProfileLevel, ProfileLevels, Rules},
};

/// What a codestream breaks of a profile, a rule in each line.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The rules that it breaks.
    pub breaches: Vec<String>,
    /// What the standard allows, and some validators or decoders do not.
    pub warnings: Vec<String>,
}

/// The check of the frames of one stream.
pub struct Checker {
    profile: Profile,
    frame_rate: Rational,
    /// What a track file records once for all frames.
    first: Option<(u16, Coding, Quantisation)>,
}

impl Checker {
    /// `frame_rate` counts codestreams, so fields if they are coded apart. Every codestream must
    /// agree with `first` in Rsiz, COD and QCD.
    pub fn new(profile: Profile, frame_rate: Rational, first: Option<&Codestream>) -> Self {
        let first = first.map(|first| (first.size.rsiz, first.coding.clone(), first.quantisation.clone()));
        Self { profile, frame_rate: profile.playing_rate(frame_rate), first }
    }

    /// The name of the variant of the profile that a codestream is held to, such as `DCI 4K`.
    pub fn variant(&self, codestream: &Codestream) -> &'static str {
        self.rules(codestream).name
    }

    fn rules(&self, codestream: &Codestream) -> &'static Rules {
        Rules::nearest(self.profile, &shape(codestream), codestream.size.rsiz)
    }

    /// Checks every rule on one codestream.
    pub fn check(&self, codestream: &Codestream) -> Findings {
        let (rules, mut findings) = (self.rules(codestream), Findings::default());
        let breaches = &mut findings.breaches;
        check_picture(rules, codestream, breaches);
        breaches.extend(rules.breaches(&shape(codestream)).into_iter().map(|(_, rule)| rule));
        breaches.extend(rules.rate_breach(self.frame_rate));
        check_markers(rules, codestream, breaches);
        check_tile_parts(rules, codestream, breaches);
        if let Some((rsiz, coding, quantisation)) = &self.first {
            let sames = [
                ("Rsiz", *rsiz == codestream.size.rsiz),
                ("COD", *coding == codestream.coding),
                ("QCD", *quantisation == codestream.quantisation),
            ];
            let changed = sames.into_iter().filter(|(_, same)| !same);
            breaches.extend(changed.map(|(what, _)| format!("its {what} differs from the first frame's")));
        }
        if let Some(level) = level(rules, codestream, &mut findings) {
            self.check_rates(rules, &level, codestream, &mut findings.breaches);
        }
        check_ht(rules, codestream, &mut findings);
        findings
    }

    fn check_rates(
        &self,
        rules: &Rules,
        level: &ProfileLevel,
        codestream: &Codestream,
        breaches: &mut Vec<String>,
    ) {
        let (rate, size, len) = (self.frame_rate, &codestream.size, codestream.len as u64);
        let samples = size.components.iter().fold(0u64, |sum, component| {
            let factors = component.subsampling;
            let area =
                u64::from(size.width().div_ceil(factors.x)) * u64::from(size.height().div_ceil(factors.y));
            sum.saturating_add(area)
        });
        if let Some(most) = level.samples.filter(|_| !level.holds_samples(samples, rate)) {
            let wanted = format!("at most {} Msamples/s at this level", most / 1_000_000);
            breaches.push(rules.needs(wanted, format!("{:.1}", samples as f64 * rate.as_f64() / 1e6)));
        }
        let longest_part =
            codestream.tile_parts.iter().map(|part| part.range.len() as u64).max().unwrap_or(0);
        for (cap, (what, len)) in
            level.caps(rate).into_iter().zip([("frame", len), ("component", longest_part)])
        {
            let wanted = |cap| format!("at most {cap} bytes in a {what} at {rate} frames a second");
            breaches.extend(cap.filter(|&cap| len > cap).map(|cap| rules.needs(wanted(cap), len)));
        }
        if len < rules.least_bytes {
            breaches.push(rules.needs(format!("at least {} bytes in a frame", rules.least_bytes), len));
        }
    }
}

/// The level whose rates hold for the codestream.
fn level(rules: &Rules, codestream: &Codestream, findings: &mut Findings) -> Option<ProfileLevel> {
    let (rsiz, levels) = (codestream.size.rsiz, rules.allowed_levels());
    if let Some(level) = levels.iter().find(|level| level.rsiz == rsiz) {
        return Some(*level);
    }
    let has_levels = matches!(rules.profile_levels, ProfileLevels::Imf { .. } | ProfileLevels::Broadcast);
    // Level 0 promises nothing. With sublevel 0 alone, the mainlevel still holds.
    let open = levels
        .iter()
        .find(|level| level.rsiz & !0xF0 == rsiz)
        .map(|level| ProfileLevel { bits: None, ..*level });
    if has_levels && (rsiz == rules.rsiz || open.is_some()) {
        findings
            .warnings
            .push(format!("its Rsiz, {rsiz:#06x}, leaves a level unspecified, which IMF validators refuse"));
        return open;
    }
    let wanted =
        format!("Rsiz {:#06x}{}", rules.rsiz, if has_levels { " with one of its levels" } else { "" });
    findings.breaches.push(rules.needs(wanted, format!("{rsiz:#06x} ({})", codestream.size.profile())));
    (!has_levels).then_some(levels[0])
}

fn check_ht(rules: &Rules, codestream: &Codestream, findings: &mut Findings) {
    /// Several sets of passes, regions, mixed coders, and parameters that change between tiles.
    const FEATURES: u16 = 0xF000;
    /// Decoders need not go beyond it.
    const MOST_PLANES: u32 = 31;
    let (coding, depth) = (&codestream.coding, codestream.size.components[0].depth);
    let Some(bound) = rules.magnitude_bound(depth, coding.colour_transform, coding.components.levels.into())
    else {
        findings.breaches.extend(codestream.main.has(Marker::CAP).then(|| rules.forbids("CAP")));
        return;
    };
    let capabilities = codestream.main.capabilities.as_ref().filter(|found| found.parts.len() == 1);
    let Some((field, planes)) = capabilities.and_then(|found| found.ht().zip(found.ht_magnitude_bound()))
    else {
        findings.breaches.push(format!("{} needs a CAP segment that names Part 15 alone", rules.name));
        return;
    };
    let (is_lossy, planes) = (rules.wavelet == Wavelet::Irreversible, u32::from(planes));
    if field & FEATURES != 0 || (field & Capabilities::HT_IRREVERSIBLE != 0) != is_lossy {
        let wanted =
            format!("Ccap15 with bits 12 to 15 clear and bit 5 {}", if is_lossy { "set" } else { "clear" });
        findings.breaches.push(rules.needs(wanted, format!("{field:#06x}")));
    }
    match is_lossy {
        false if planes != bound => {
            findings.breaches.push(rules.needs(format!("B = {bound} in CAP"), planes))
        }
        true if planes > MOST_PLANES => findings.breaches.push(rules.needs("B of 31 at most in CAP", planes)),
        true if planes > bound => {
            findings.warnings.push(format!("B in CAP is {planes}, over the expected {bound}"))
        }
        _ => {}
    }
}
