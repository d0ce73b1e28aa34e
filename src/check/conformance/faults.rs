//! The limits and known faults of the judges, from `conformance/faults.toml`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    ColourModel, Format,
    check::{Error, Result, header::Codestream},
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
}

impl Facts {
    pub fn new(format: &Format, codestream: &Codestream) -> Self {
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
    /// The judge is asked. If it objects, that is its own fault; if not, it is a pass.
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
        let known = Facts::default().by_name();
        match faults.rule.iter().flat_map(|rule| rule.when.keys()).find(|name| known.get(name).is_none()) {
            Some(name) => Err(invalid(format!("`{name}` is not a fact of a stream"))),
            None => Ok(faults),
        }
    }

    /// The first rule that holds for this version of a judge and this stream.
    pub fn find(&self, judge: &str, version: &str, facts: &Facts) -> Option<&Rule> {
        let facts = facts.by_name();
        self.rule.iter().find(|rule| {
            rule.judges.iter().any(|name| name == judge)
                && rule.before.as_deref().is_none_or(|fixed| numbers(version) < numbers(fixed))
                && rule.when.iter().all(|(name, wanted)| holds(wanted, &facts[name]))
        })
    }
}

impl Rule {
    /// What is wrong, and in which versions.
    pub fn text(&self) -> String {
        match &self.before {
            Some(version) => format!("before {version}: {}", self.says),
            None => self.says.clone(),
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
        let kind = |judge, version, facts| faults.find(judge, version, facts).map(|rule| rule.kind);
        assert_eq!(kind("FFmpeg", "5.1.9", &ht), Some(Kind::Untrusted));
        assert_eq!(kind("FFmpeg", "7.0.2", &ht), Some(Kind::Untrusted));
        assert_eq!(kind("FFmpeg", "7.1", &ht), None);
        assert_eq!(kind("FFmpeg", "10.0", &ht), None);
        assert_eq!(kind("FFmpeg", "5.1.9", &part_1), None);
        assert_eq!(kind("OpenJPH", "0.31", &part_1), Some(Kind::Limit));
        assert_eq!(kind("OpenJPH", "0.31", &ht), None);
    }
}
