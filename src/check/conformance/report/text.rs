//! The summary for a terminal.

use std::fmt::{self, Display, Formatter};

use super::{CaseResult, JudgeResult, Outcome, Report, word};

impl JudgeResult {
    /// Passed, failed, known faults, not supported, and damaged streams caught.
    pub(super) fn counts(&self) -> [String; 5] {
        let controls = match self.controls {
            0 => "-".into(),
            given => format!("{} of {given}", self.controls_caught),
        };
        let [faults, unsupported] =
            [&self.known_faults, &self.unsupported].map(|of| of.values().sum::<usize>());
        [
            self.passed.to_string(),
            self.failed.to_string(),
            faults.to_string(),
            unsupported.to_string(),
            controls,
        ]
    }
}

impl Report {
    pub(super) const COUNTS: [&str; 5] = ["Passed", "Failed", "Known fault", "Unsupported", "Damage caught"];

    /// Who objects to a case, why, and any difference picture.
    pub(super) fn objections<'a>(
        &'a self,
        case: &'a CaseResult,
    ) -> Vec<(&'a str, &'a str, Option<&'a [u8]>)> {
        let judged = self.judges.iter().zip(&case.outcomes).filter_map(|(judge, outcome)| match outcome {
            Outcome::Fail { reason, difference } => Some((judge.name, &reason[..], difference.as_deref())),
            _ => None,
        });
        case.error.iter().map(|error| ("mj2", &error[..], None)).chain(judged).collect()
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        const MAX_LISTED: usize = 10;
        writeln!(f, "Back end: {} ({})\n", word(self.backend), self.device)?;
        let row = |f: &mut Formatter, name: &str, version: &str, cells: [&str; 5]| {
            write!(f, "{name:<17} {version:<8}")?;
            Self::COUNTS
                .iter()
                .zip(cells)
                .try_for_each(|(head, cell)| write!(f, "  {cell:>0$}", head.len()))?;
            writeln!(f)
        };
        row(f, "Judge", "Version", Self::COUNTS)?;
        for judge in &self.judges {
            match (&judge.version, &judge.skipped) {
                (Some(version), _) => {
                    row(f, judge.name, version, judge.counts().each_ref().map(|cell| &cell[..]))?
                }
                (_, reason) => {
                    writeln!(f, "{:<17} skipped: {}", judge.name, reason.as_deref().unwrap_or_default())?
                }
            }
        }
        writeln!(f, "\nOur decoder: {}.", self.decoder_summary())?;
        if self.judges.iter().any(|judge| !judge.known_faults.is_empty()) {
            writeln!(f, "\nKnown faults of the judges, none of which counts as a pass:")?;
        }
        for judge in &self.judges {
            judge
                .known_faults
                .iter()
                .try_for_each(|(fault, count)| writeln!(f, "{count:>6}  {}, {fault}", judge.name))?;
        }
        for case in self.cases.iter().filter(|case| case.failed()).take(MAX_LISTED) {
            writeln!(f, "\n{}", case.reproduce.as_deref().unwrap_or(&case.name))?;
            self.objections(case)
                .iter()
                .try_for_each(|(judge, reason, _)| writeln!(f, "  {judge}: {reason}"))?;
        }
        if self.failed_cases > MAX_LISTED {
            writeln!(
                f,
                "\n{} more failed; the written report has them all.",
                self.failed_cases - MAX_LISTED
            )?;
        }
        writeln!(f, "\n{} ({:.1} s).", self.verdict(), self.seconds)
    }
}
