//! nvJPEG2000's decoder, in a helper process: a crash or a CUDA fault in it must not end the run, or
//! spoil the context in which the encoder works.

mod helper;

use std::{
    ffi::OsString,
    fs,
    path::Path,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

pub use helper::serve;
use rayon::prelude::*;

use super::{Found, Objection, decoders::collect, pictures, program};
use crate::check::conformance::{
    bounds::{Agreement, assess},
    coded::Coded,
};

/// The extensions of the helper's answers, each of which lies beside its codestream.
const PICTURE: &str = "nv-pgx";
const UNSUPPORTED: &str = "nv-unsupported";
const REFUSED: &str = "nv-refused";

/// Each costs the time of a new CUDA context. After so many, the streams left count as failed.
const MAX_CRASHES: usize = 24;

pub(super) fn find(helper: &[OsString]) -> Result<Found, String> {
    let helper = Helper { command: helper.to_vec(), crashes: AtomicUsize::new(0) };

    let probe = helper.run(&[], 1)?;
    let version = probe.lines().last().unwrap_or_default().to_owned();
    let examine = move |cases: &[&Coded]| {
        helper.answer_all(cases.iter().flat_map(|coded| &coded.frames).map(|frame| &*frame.path).collect());
        cases
            .par_iter()
            .map(|coded| assess(coded, Agreement::Loose, |frame| read_answer(&frame.path, coded)))
            .collect()
    };
    Ok(Found { version, counts: None, examine: Box::new(examine) })
}

fn read_answer(codestream: &Path, coded: &Coded) -> Result<Vec<Vec<u16>>, Objection> {
    let text = |kind| fs::read_to_string(codestream.with_extension(kind));
    match (text(UNSUPPORTED), text(REFUSED)) {
        (Ok(reason), _) => Err(Objection::Unsupported(reason)),
        (_, Ok(reason)) => Err(reason.into()),
        _ => collect(&[codestream.with_extension(PICTURE)], pictures::pgx, &coded.format),
    }
}

struct Helper {
    command: Vec<OsString>,
    crashes: AtomicUsize,
}

impl Helper {
    /// Leaves an answer beside each codestream.
    fn answer_all(&self, mut waiting: Vec<&Path>) {
        const THREADS: usize = 8;
        let answered = |path: &Path| {
            [PICTURE, UNSUPPORTED, REFUSED].iter().any(|kind| path.with_extension(kind).exists())
        };
        // An answer that cannot be written shows as a missing picture.
        let refuse = |path: &Path, reason: &str| drop(fs::write(path.with_extension(REFUSED), reason));
        let mut threads = THREADS;
        while !waiting.is_empty() && self.crashes.load(Ordering::Relaxed) < MAX_CRASHES {
            let ending = self.run(&waiting, threads).err().unwrap_or_else(|| "it gave no answer".into());
            waiting.retain(|path| !answered(path));
            // On one thread, the first stream with no answer is the one that stopped it.
            if threads == 1 && !waiting.is_empty() {
                refuse(waiting.remove(0), &ending);
                self.crashes.fetch_add(1, Ordering::Relaxed);
            }
            threads = 1;
        }
        let reason = format!("not tried, as the decoder had already stopped on {MAX_CRASHES} streams");
        waiting.into_iter().for_each(|path| refuse(path, &reason));
    }

    /// What the helper printed, or how it ended.
    fn run(&self, codestreams: &[&Path], threads: usize) -> Result<String, String> {
        // The helper itself gives up far sooner on any one stream.
        const TIME_LIMIT: Duration = Duration::from_secs(600);
        let (program, arguments) = self.command.split_first().ok_or("no helper program was given")?;
        let mut command = Command::new(program);
        command.args(arguments).arg(threads.to_string()).args(codestreams);
        let output = program::run(&mut command, TIME_LIMIT).map_err(|error| error.to_string())?;
        if output.succeeded() { Ok(output.stdout) } else { Err(output.complaint()) }
    }
}
