//! The limits and known faults of the judges, from `conformance/faults.toml`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    check::{Error, Result, planes::uncoded_planes},
    codestream::{Codestream, Extent, PacketReader},
    picture::{ColourModel, Format},
};

/// What a rule may ask about a stream.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Facts {
    model: Option<ColourModel>,
    /// Such as `4:2:0`.
    subsampling: String,
    depth: u32,
    alpha: bool,
    width: u32,
    height: u32,
    /// Whether the width or the height is not a whole number of chroma samples.
    partial_chroma: bool,
    pub ht: bool,
    rsiz: u16,
    reversible: bool,
    levels: u8,
    block_width: u32,
    block_height: u32,
    layers: u16,
    tiles: u64,
    precincts: bool,
    progression: String,
    sop: bool,
    eph: bool,
    /// The most magnitude bit-planes of any sub-band, in any frame.
    bit_planes: u32,
    /// Whether a code-block of any frame ends above its last bit-plane.
    drops_planes: bool,
}

impl Facts {
    /// `frames` holds at least one codestream.
    pub fn new<'a>(format: &Format, frames: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let (mut facts, mut packets) = (None, PacketReader::default());
        for bytes in frames {
            let codestream = Codestream::parse(bytes)?;
            let facts = facts.get_or_insert_with(|| Self::of_headers(format, &codestream));
            for tile in packets.read(&codestream, bytes, Extent::ALL)? {
                let planes = tile.geometry.bands.iter().map(|band| tile.parameters.planes(band));
                facts.bit_planes = planes.fold(facts.bit_planes, u32::max);
                facts.drops_planes |=
                    (0..tile.blocks.len()).any(|block| uncoded_planes(tile, block) > Some(0));
            }
        }
        facts.ok_or(Error::NoFrames)
    }

    fn of_headers(format: &Format, codestream: &Codestream) -> Self {
        let Format { width, height, depth, alpha, subsampling, .. } = *format;
        let (coding, blocks) = (&codestream.coding, &codestream.coding.components);
        Self {
            model: Some(format.model),
            subsampling: subsampling.to_string(),
            depth,
            alpha,
            width,
            height,
            partial_chroma: width % subsampling.x != 0 || height % subsampling.y != 0,
            ht: blocks.is_ht(),
            rsiz: codestream.size.rsiz,
            reversible: blocks.reversible,
            levels: blocks.levels,
            block_width: blocks.block.width,
            block_height: blocks.block.height,
            layers: coding.layers,
            tiles: codestream.size.tiles(),
            precincts: !blocks.precincts.is_empty(),
            progression: format!("{:?}", coding.progression),
            sop: coding.sop,
            eph: coding.eph,
            ..Self::default()
        }
    }

    fn by_name(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    /// The judge does not offer this, and is not asked.
    Limit,
    /// The judge is asked. If it raises the rule's objection, that is its own fault.
    Fault,
    /// The judge's word counts for nothing either way, and it is not asked.
    Untrusted,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    judges: Vec<String>,
    pub kind: Kind,
    /// The first version without it; every version has it unless set.
    before: Option<String>,
    /// The last version that is known to have it. `4.2` takes in 4.2.9.
    through: Option<String>,
    /// For a fault, words of the one objection that it excuses.
    objection: Option<String>,
    /// For each fact: a value, a list of values, or a table of `min` and `max`.
    when: Map<String, Value>,
    says: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Faults {
    rule: Vec<Rule>,
}

impl Faults {
    pub fn load() -> Result<Self> {
        let invalid = |reason| Error::Table { file: "faults.toml", reason };
        let faults: Self = toml::from_str(include_str!("../../../conformance/faults.toml"))
            .map_err(|error| invalid(error.to_string()))?;
        let is_open =
            |rule: &&Rule| rule.objection.is_none() || rule.before.is_none() && rule.through.is_none();
        if let Some(rule) = faults.rule.iter().filter(|rule| rule.kind == Kind::Fault).find(is_open) {
            return Err(invalid(format!("`{}` needs an objection and a last version", rule.says)));
        }
        let known = Facts::default().by_name();
        match faults.rule.iter().flat_map(|rule| rule.when.keys()).find(|name| known.get(name).is_none()) {
            Some(name) => Err(invalid(format!("`{name}` is not a fact of a stream"))),
            None => Ok(faults),
        }
    }

    /// The first rule by which this version of a judge is not asked about this stream.
    pub fn exemption(&self, judge: &str, version: &str, facts: &Facts) -> Option<&Rule> {
        self.find(judge, version, facts, |rule| rule.kind != Kind::Fault)
    }

    /// The first known fault that accounts for this objection.
    pub fn excuse(&self, judge: &str, version: &str, facts: &Facts, objection: &str) -> Option<&Rule> {
        self.find(judge, version, facts, |rule| {
            rule.objection.as_ref().is_some_and(|words| objection.contains(words))
        })
    }

    fn find(
        &self,
        judge: &str,
        version: &str,
        facts: &Facts,
        wanted: impl Fn(&Rule) -> bool,
    ) -> Option<&Rule> {
        let (facts, version) = (facts.by_name(), numbers(version));
        self.rule.iter().find(|rule| {
            wanted(rule)
                && rule.judges.iter().any(|name| name == judge)
                && rule.before.as_deref().is_none_or(|fixed| version < numbers(fixed))
                && rule
                    .through
                    .as_deref()
                    .map(numbers)
                    .is_none_or(|last| version.iter().take(last.len()).le(&last))
                && rule.when.iter().all(|(name, wanted)| holds(wanted, &facts[name]))
        })
    }
}

impl Rule {
    /// What is wrong, and in which versions.
    pub fn text(&self) -> String {
        match (&self.before, &self.through) {
            (Some(version), _) => format!("before {version}: {}", self.says),
            (_, Some(version)) => format!("up to {version}: {}", self.says),
            _ => self.says.clone(),
        }
    }
}

fn holds(wanted: &Value, fact: &Value) -> bool {
    match wanted {
        Value::Array(values) => values.contains(fact),
        Value::Object(range) => {
            let bound = |name| range.get(name).and_then(Value::as_u64);
            let range = bound("min").unwrap_or(0)..=bound("max").unwrap_or(u64::MAX);
            fact.as_u64().is_some_and(|fact| range.contains(&fact))
        }
        value => value == fact,
    }
}

/// `n7.1.1-2` gives 7, 1, 1, 2.
fn numbers(version: &str) -> Vec<u64> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_ffmpeg_is_no_judge_of_ht_and_openjph_none_of_part_1() {
        let faults = Faults::load().unwrap();
        let part_1 = Facts { depth: 8, levels: 5, width: 64, height: 64, ..Facts::default() };
        let ht = Facts { ht: true, ..part_1.clone() };
        let kind = |judge, version, facts| faults.exemption(judge, version, facts).map(|rule| rule.kind);
        assert_eq!(kind("FFmpeg", "5.1.9", &ht), Some(Kind::Untrusted));
        assert_eq!(kind("FFmpeg", "7.0.2", &ht), Some(Kind::Untrusted));
        assert_eq!(kind("FFmpeg", "7.1", &ht), None);
        assert_eq!(kind("FFmpeg", "10.0", &ht), None);
        assert_eq!(kind("FFmpeg", "5.1.9", &part_1), None);
        assert_eq!(kind("OpenJPH", "0.31", &part_1), Some(Kind::Limit));
        assert_eq!(kind("OpenJPH", "0.31", &ht), None);
    }

    #[test]
    fn a_fault_excuses_only_its_own_objection_versions_and_streams() {
        let faults = Faults::load().unwrap();
        let whole = Facts { ht: true, depth: 8, block_width: 64, ..Facts::default() };
        let dropping = Facts { drops_planes: true, ..whole.clone() };
        let excused =
            |version, facts, objection| faults.excuse("nvJPEG2000", version, facts, objection).is_some();
        let misread = "frame 0: the PSNR is 21.00 dB, under the bound of 40.00";
        assert!(excused("0.11.0", &dropping, misread));
        assert!(!excused("0.11.0", &whole, misread));
        assert!(!excused("0.12.0", &dropping, misread));
        assert!(!excused(
            "0.11.0",
            &dropping,
            "frame 0: nvjpeg2kStreamParse failed with status 3 (bad codestream)"
        ));
    }
}
