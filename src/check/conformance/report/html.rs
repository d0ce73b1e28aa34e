//! The report as one page.

use base64::{Engine, prelude::BASE64_STANDARD};
use maud::{Markup, html};

use super::{CaseResult, Outcome, Report, word};
use crate::check::page;

pub(super) fn page(report: &Report) -> String {
    let cases = match (report.damage, report.full) {
        (Some(damage), _) => format!("damaged on purpose ({})", word(damage)),
        (None, true) => "every case of each group".into(),
        (None, false) => "a sample of each group".into(),
    };
    let body = html! {
        p.verdict.good[report.passed].bad[!report.passed] { (report.verdict()) }
        (page::facts([
            ("Back end", format!("{} ({})", word(report.backend), report.device)),
            ("Cases", cases),
            ("Our decoder", report.decoder_summary()),
            ("Time", format!("{:.1} s", report.seconds)),
        ]))
        h2 { "Judges" }
        (judges(report))
        @if report.failed_cases > 0 {
            h2 { "Failures" }
            p.muted {
                "A difference picture has the components side by side: black where samples agree, and red to "
                "yellow as they differ more."
            }
            @for case in report.cases.iter().filter(|case| case.failed()) { (failure(report, case)) }
        }
        h2 { "Cases" }
        p.muted {
            span.good { "✓" } " passed, or the PSNR in dB of the worst lossy frame; "
            span.bad { "✗" } " failed; " span.warn { "!" } " the judge's known fault; "
            "– not supported by the judge; blank, skipped. Point at a cell for the reason."
        }
        @for cases in report.cases.chunk_by(|a, b| group(a) == group(b)) { (matrix(report, cases)) }
    };
    page::page("JPEG 2000 conformance run", include_str!("style.css"), body)
}

fn group(case: &CaseResult) -> &str {
    case.name.split('/').next().unwrap_or_default()
}

fn judges(report: &Report) -> Markup {
    let notes = report.judges.iter().flat_map(|judge| {
        let kinds = [("known fault", &judge.known_faults), ("not supported", &judge.unsupported)];
        kinds
            .into_iter()
            .flat_map(move |(kind, notes)| notes.iter().map(move |note| (judge.name, kind, note)))
    });
    let notes: Vec<_> = notes.collect();
    html! {
        div.scroll { table {
            tr { th { "Judge" } th { "Role" } th { "Version" } @for head in Report::COUNTS { th.number { (head) } } }
            @for judge in &report.judges { tr {
                td.tight { (judge.name) }
                td { (word(judge.role)) }
                @if let Some(reason) = &judge.skipped {
                    td.muted colspan="6" { "Skipped: " (reason) }
                } @else {
                    td { (judge.version.as_deref().unwrap_or_default()) }
                    @for (index, count) in judge.counts().iter().enumerate() {
                        td.number.bad[index == 1 && judge.failed > 0] { (count) }
                    }
                }
            } }
        } }
        p.muted { "Each judge is also given streams that were damaged on purpose, and must object to them." }
        @if !notes.is_empty() {
            h2 { "Known faults and limits of the judges" }
            p.muted { "None of these counts as a pass." }
            div.scroll { table {
                tr { th { "Judge" } th { "Kind" } th.number { "Cases" } th { "What" } }
                @for (judge, kind, (text, count)) in notes {
                    tr { td.tight { (judge) } td.tight { (kind) } td.number { (count) } td { (text) } }
                }
            } }
        }
    }
}

fn failure(report: &Report, case: &CaseResult) -> Markup {
    let objections = report.objections(case);
    html! {
        h3 id=(case.name) { (case.name) }
        pre { (case.reproduce.as_deref().unwrap_or_default()) }
        @if let Some(streams) = &case.streams { p.muted { "Its streams are in " code { (streams) } "." } }
        // Judges that see the same thing share an entry.
        @for (index, &(_, reason, picture)) in objections.iter().enumerate() {
            @let alike = |other: &&(&str, &str, Option<&[u8]>)| (other.1, other.2) == (reason, picture);
            @if !objections[..index].iter().any(|other| alike(&other)) {
                p { b { (objections.iter().filter(alike).map(|other| other.0).collect::<Vec<_>>().join(", ")) } ": " (reason) }
                @if let Some(png) = picture {
                    img.difference alt="Where the samples differ" src={ "data:image/png;base64," (BASE64_STANDARD.encode(png)) };
                }
            }
        }
    }
}

fn matrix(report: &Report, cases: &[CaseResult]) -> Markup {
    let (name, failed) = (group(&cases[0]), cases.iter().filter(|case| case.failed()).count());
    html! {
        details open[!report.full || failed > 0] {
            summary { b { (name) } " " span.muted { "(" (cases.len()) ")" } @if failed > 0 { " " span.bad { (failed) " failed" } } }
            table.matrix {
                tr { th { "Case" } th.number { "Bytes" } @for judge in &report.judges { th { (judge.name) } } }
                @for case in cases { tr {
                    @let label = &case.name[name.len() + 1..];
                    td { @if case.failed() { a.bad href={ "#" (case.name) } { (label) } } @else { (label) } }
                    td.number { @if let Some(bytes) = case.bytes { (bytes) } }
                    @for outcome in &case.outcomes { (cell(outcome)) }
                } }
            }
        }
    }
}

fn cell(outcome: &Outcome) -> Markup {
    html! {
        @match outcome {
            Outcome::Pass { psnr: None } => td.good { "✓" },
            Outcome::Pass { psnr: Some(psnr) } => td.good { (format!("{psnr:.1}")) },
            Outcome::Fail { reason, .. } => td.bad title=(reason) { "✗" },
            Outcome::KnownFault { fault, .. } => td.warn title=(fault) { "!" },
            Outcome::Unsupported { reason } => td.muted title=(reason) { "–" },
            Outcome::Skipped => td {},
        }
    }
}
