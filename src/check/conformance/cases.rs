//! The cases of `conformance/cases.toml` and `conformance/profiles.toml`.

use std::collections::BTreeSet;

use serde::Deserialize;
use toml::{Table, Value};

use super::{
    Options,
    pictures::{parse_format, parse_layout},
};
use crate::{
    Colour, Config, Rational, Size,
    check::{Error, Pattern, Result},
};

const TEXT: &str = concat!(
    include_str!("../../../conformance/cases.toml"),
    include_str!("../../../conformance/profiles.toml")
);
pub(super) const FRAME_RATE: Rational = Rational::new(24000, 1001);

/// One short clip, and how to encode it.
#[derive(Clone, Debug)]
pub(super) struct Case {
    pub name: String,
    pub config: Config,
    pub pattern: Pattern,
    pub frames: u64,
    /// The least PSNR of each lossy frame, in dB.
    pub min_psnr: f64,
    /// Whether each judge also gets a damaged copy, to which it must object.
    pub control: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    lists: Table,
    group: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    name: String,
    /// How many cases the default run takes; all unless set.
    sample: Option<usize>,
    frames: Option<u64>,
    #[serde(default)]
    min_psnr: f64,
    #[serde(default)]
    control: bool,
    /// The axes: a case takes one value from each.
    #[serde(flatten)]
    axes: Table,
}

/// The cases that `options` asks for, in the file's order.
pub(super) fn select(options: &Options) -> Result<Vec<Case>> {
    let malformed = |reason| Error::Table { file: "{cases,profiles}.toml", reason };
    let file: File = toml::from_str(TEXT).map_err(|error| malformed(error.to_string()))?;
    let mut cases = Vec::new();
    for group in &file.group {
        let sample = group.sample.filter(|_| !options.full);
        let context = |reason| malformed(format!("group `{}`: {reason}", group.name));
        let axes = group.axes(&file.lists).map_err(context)?;
        let lengths: Vec<_> = axes.iter().map(|(_, values)| values.len()).collect();
        let sampled = sample.map(|count| sample_of(&lengths, count));
        for number in 0..lengths.iter().product() {
            let in_run = sampled.as_ref().is_none_or(|sampled| sampled.contains(&number));
            if in_run || !options.only.is_empty() {
                let mut case = group.case(&axes, number).map_err(context)?;
                case.config.batch = options.batch.or(Some(2));
                // A group's name keeps to the sample; a longer one reaches every case.
                let wanted = |name: &String| is_under(&case.name, name) && (in_run || name.contains('/'));
                if options.only.is_empty() || options.only.iter().any(wanted) {
                    cases.push(case);
                }
            }
        }
    }
    match options.only.iter().find(|name| !cases.iter().any(|case| is_under(&case.name, name))) {
        Some(name) => Err(Error::UnknownCase { name: name.clone() }),
        None => Ok(cases),
    }
}

fn is_under(case: &str, name: &str) -> bool {
    case.strip_prefix(name.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// About `count` points of a grid, in which the values of each axis take turns.
fn sample_of(lengths: &[usize], count: usize) -> BTreeSet<usize> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut unused_values = vec![Vec::new(); lengths.len()];
    let mut point = || {
        lengths.iter().zip(&mut unused_values).fold(0, |number, (&len, unused)| {
            if unused.is_empty() {
                unused.extend(0..len);
                random.shuffle(unused);
            }
            number * len + unused.pop().unwrap_or(0)
        })
    };
    (0..count).map(|_| point()).collect()
}

type Axes<'a> = Vec<(&'a str, &'a [Value])>;

impl Group {
    /// Format, size and pattern, then the others by name. `"$name"` stands for one of `lists`.
    fn axes<'a>(&'a self, lists: &'a Table) -> Result<Axes<'a>, String> {
        let resolve = |(key, value): (&'a String, &'a Value)| {
            let value = match value.as_str().and_then(|text| text.strip_prefix('$')) {
                Some(name) => lists.get(name).ok_or(format!("there is no list `{name}`"))?,
                None => value,
            };
            let values = value.as_array().filter(|values| !values.is_empty());
            Ok((key.as_str(), &values.ok_or(format!("`{key}` must be a list of values"))?[..]))
        };
        let mut axes = self.axes.iter().map(resolve).collect::<Result<Axes, String>>()?;
        axes.sort_by_key(|(key, _)| ["format", "size", "pattern"].iter().position(|k| k == key).unwrap_or(3));
        Ok(axes)
    }

    fn case(&self, axes: &Axes, mut number: usize) -> Result<Case, String> {
        let (mut chosen, mut labels) = (Table::new(), Vec::new());
        for &(key, values) in axes.iter().rev() {
            let value = &values[number % values.len()];
            number /= values.len();
            labels.insert(0, label(key, value));
            chosen.insert(key.into(), value.clone());
        }
        let size: Size = required(&mut chosen, "size")?;
        let format = parse_format(&required::<String>(&mut chosen, "format")?, size)?;
        let pattern = required(&mut chosen, "pattern")?;
        let mut config = Config::new(format);
        config.frame_rate = FRAME_RATE;
        if let Some(layout) = optional::<String>(&mut chosen, "layout")? {
            config.layout = parse_layout(&layout, &format)?;
        }
        if let Some((matrix, range)) = optional::<(u8, String)>(&mut chosen, "to_rgb")? {
            config.colour = Colour { matrix, full_range: range == "full", ..Colour::default() };
            config.convert_to_rgb = true;
        }
        if let Some((primaries, transfer, matrix, range)) =
            optional::<(_, _, _, String)>(&mut chosen, "colour")?
        {
            config.colour = Colour { primaries, transfer, matrix, full_range: range == "full" };
        }
        if let Some(bits) = optional::<f64>(&mut chosen, "bits_per_sample")? {
            const HEADER_BYTES: i64 = 400;
            let bytes = HEADER_BYTES + (bits * format.samples() as f64 / 8.0) as i64;
            chosen.insert("rate".into(), Table::from_iter([("bytes".into(), bytes.into())]).into());
        }
        config.settings = chosen.try_into().map_err(|error| error.to_string())?;
        Ok(Case {
            name: format!("{}/{}", self.name, labels.join("/")),
            config,
            pattern,
            frames: self.frames.unwrap_or(1),
            min_psnr: self.min_psnr,
            control: self.control,
        })
    }
}

fn optional<T: serde::de::DeserializeOwned>(table: &mut Table, key: &str) -> Result<Option<T>, String> {
    table.remove(key).map(Value::try_into).transpose().map_err(|error| format!("`{key}`: {error}"))
}

fn required<T: serde::de::DeserializeOwned>(table: &mut Table, key: &str) -> Result<T, String> {
    optional(table, key)?.ok_or(format!("`{key}` is missing"))
}

/// One part of a case's name, which needs no quotes in a shell.
fn label(key: &str, value: &Value) -> String {
    fn plain(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Array(values) if values.is_empty() => "none".into(),
            Value::Array(values) => values.iter().map(plain).collect::<Vec<_>>().join(","),
            Value::Table(table) => {
                table.iter().map(|(key, value)| label(key, value)).collect::<Vec<_>>().join(",")
            }
            other => other.to_string(),
        }
    }
    match key {
        "format" | "size" | "pattern" | "rate" | "layout" => plain(value),
        _ => format!("{key}={}", plain(value)),
    }
}
