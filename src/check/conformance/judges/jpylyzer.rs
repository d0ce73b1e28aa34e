//! jpylyzer, the archives' validator of codestream syntax.

use std::{ffi::OsStr, path::Path};

use super::{Finding, Found, Objection, program::Program};
use crate::check::conformance::coded::Coded;

pub(super) fn find() -> Result<Found, String> {
    let jpylyzer = Program::find("jpylyzer")?;
    Ok(Found::batched(jpylyzer.version(&["--version"])?, move |cases| {
        let mut findings = Vec::new();
        for alike in cases.chunk_by(|a, b| a.facts.ht == b.facts.ht) {
            let kind = if alike[0].facts.ht { "jhc" } else { "j2c" };
            // Short names, since it takes each argument for a wildcard pattern.
            let scratch = alike[0].folder.parent().unwrap_or(Path::new("."));
            let paths = alike
                .iter()
                .flat_map(|coded| &coded.frames)
                .flat_map(|frame| frame.path.strip_prefix(scratch));
            let options = ["--nopretty", "--packetmarkers", "--format", kind].map(OsStr::new);
            let report = jpylyzer.run(scratch, options.into_iter().chain(paths.map(Path::as_os_str)))?;
            findings.extend(alike.iter().map(|coded| verdict(&report, coded, scratch)));
        }
        Ok(findings)
    }))
}

fn verdict(report: &str, coded: &Coded, scratch: &Path) -> Finding {
    for (index, frame) in coded.frames.iter().enumerate() {
        let path = format!("/{}</filePath>", frame.path.strip_prefix(scratch)?.display());
        let entry = between(report, &path, "</file>").ok_or("its report leaves out a file")?;
        if !between(entry, "<isValid", "</isValid>").is_some_and(|verdict| verdict.ends_with(">True")) {
            let tests = between(entry, "<tests>", "</tests>").unwrap_or_default().split('<');
            let failed: Vec<_> = tests.filter_map(|tag| tag.strip_suffix(">False")).collect();
            let why = if failed.is_empty() { "it names no failed test".into() } else { failed.join(", ") };
            return Err(Objection::from(format!("it is not valid: {why}")).in_frame(index));
        }
    }
    Ok(None)
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}
