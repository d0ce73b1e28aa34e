//! `mj2 slurm`.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
};

use anyhow::{Context, ensure};
use clap::{Args as _, FromArgMatches};
use mj2enc::{container::OutputKind, pipeline::Job};

use crate::encode;

/// Submit each input to Slurm, as an array of parts and a join that waits for them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A video file, a folder or pattern of numbered images, or a folder of videos
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A .mj2 or .mov file, or a folder for an .mj2 file from each input
    #[arg(short, long)]
    output: PathBuf,
    /// The parts of each input, fewer than the cluster's MaxArraySize
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    parts: u64,
    /// An option of sbatch for every job, such as --sbatch=--partition=batch
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<OsString>,
    /// An option of sbatch for the parts alone, such as --part-sbatch=--gres=gpu:1. Each part asks for
    /// the cores of --threads, or else for 8 or as many as the smallest node has
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    part_sbatch: Vec<OsString>,
    /// Options of `mj2 encode`
    #[arg(last = true, value_name = "OPTIONS")]
    options: Vec<OsString>,
}

const EXAMPLES: &str = "\
Examples:
  mj2 slurm film.mov -o film.mj2 --parts 16 --part-sbatch=--gres=gpu:1 -- --bitrate 250M
  mj2 slurm tapes/ -o archive/ --parts 4 --sbatch=--time=2:00:00";

/// Names reach the scripts as arguments, never as their text.
const PART_SCRIPT: &str = r#"#!/bin/sh
part=$1/$SLURM_ARRAY_TASK_ID.mj2 count=$2
shift 2
[ -e "$part" ] || exec "$@" --part "$SLURM_ARRAY_TASK_ID/$count" --resume -o "$part"
"#;
const JOIN_SCRIPT: &str = r#"#!/bin/sh
folder=$1
shift
"$@" "$folder"/*.mj2 || exit
rm -rf "$folder" || true
"#;

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let inputs = args.inputs.iter().map(|input| expand(input)).collect::<anyhow::Result<Vec<_>>>()?.concat();
    let line = inputs
        .into_iter()
        .map(OsString::from)
        .chain(["-o".into(), std::path::absolute(&args.output)?.into()]);
    let command = encode::Args::augment_args(clap::Command::new("mj2 encode").no_binary_name(true));
    let encode_args =
        encode::Args::from_arg_matches(&command.get_matches_from(line.chain(args.options.clone())))?;
    ensure!(encode_args.reports.is_empty(), "leave out --report and --framemd5, which no part can write");
    let jobs = encode::jobs(&encode_args)?;
    // Whatever would fail on every node is refused before anything is submitted.
    let (mut counts, most) = (Vec::new(), most_array_tasks());
    for job in &jobs {
        ensure!(job.part.is_none() && !job.resume, "leave out --part and --resume; each part gets its own");
        ensure!(OutputKind::of(&job.output)?.is_resumable(), "parts are joined into a .mj2 or .mov file");
        job.open().with_context(|| job.input.display().to_string())?;
        let count = args.parts.min(job.count_frames()?).max(1);
        ensure!(
            count <= most,
            "--parts {} is more than an array can have on this cluster; the limit is {most}",
            args.parts
        );
        counts.push(count);
    }
    let cores = jobs[0].source.threads.unwrap_or_else(usual_cores);
    jobs.iter().zip(counts).try_for_each(|(job, count)| submit(job, count, cores, &args))?;
    Ok(ExitCode::SUCCESS)
}

/// What one of Slurm's commands prints; nothing if it cannot be run.
fn ask(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into()).unwrap_or_default()
}

/// The most parts in an array. Their numbers begin at 1, and must stay below `MaxArraySize`.
fn most_array_tasks() -> u64 {
    const DEFAULT_MAX_ARRAY_SIZE: u64 = 1001;
    let config = ask("scontrol", &["show", "config"]);
    let number = |key: &str| {
        let value = config.split_once(key)?.1.trim_start_matches([' ', '=']);
        value.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok()
    };
    let by_number = number("MaxArraySize").unwrap_or(DEFAULT_MAX_ARRAY_SIZE).saturating_sub(1);
    by_number.min(number("max_array_tasks").unwrap_or(u64::MAX))
}

/// Slurm gives one core unless asked, and a part decodes, codes and writes at once. Eight cores feed a
/// GPU and are seldom long in coming, but a part that asks for more than a node has is refused.
fn usual_cores() -> usize {
    let nodes = ask("sinfo", &["--noheader", "--exact", "--format=%c"]);
    nodes.lines().filter_map(|cores| cores.trim().parse().ok()).fold(8, usize::min)
}

/// The files in a folder that holds no image sequence; otherwise the input itself.
fn expand(input: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let input = std::path::absolute(input)?;
    if !input.is_dir() || mj2enc::source::holds_images(&input) {
        return Ok(vec![input]);
    }
    let entries = fs::read_dir(&input).with_context(|| format!("cannot list {}", input.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<anyhow::Result<Vec<_>>>()?;
    files.retain(|path| {
        path.is_file() && !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
    });
    ensure!(!files.is_empty(), "{} holds no files", input.display());
    files.sort();
    Ok(files)
}

fn submit(job: &Job, count: u64, cores: usize, args: &Args) -> anyhow::Result<()> {
    let program = std::env::current_exe()?;
    // The same job finds its parts again, and another job does not.
    let [source, settings] = job.digests()?;
    let mut folder = job.output.clone().into_os_string();
    folder.push(format!(".{count}-parts-{source:.8}{settings:.8}"));
    let folder = PathBuf::from(folder);
    fs::create_dir_all(&folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let sbatch = |name: &str, log: &str| {
        let mut command = Command::new("sbatch");
        command.args(["--parsable", "--requeue", "--open-mode=append", &format!("--job-name=mj2-{name}")]);
        command.arg(format!("--output={}/{log}.log", folder.to_string_lossy().replace('%', "%%")));
        command.args(&args.sbatch);
        command
    };
    let script = |name: &str, text: &str| {
        fs::write(folder.join(name), text).map(|()| [folder.join(name), folder.clone()])
    };
    let mut parts = sbatch("part", "%a");
    let sets_cores = |option: &OsString| {
        ["--cpus-per-", "-c"].iter().any(|name| option.to_string_lossy().starts_with(name))
    };
    if !args.sbatch.iter().chain(&args.part_sbatch).any(sets_cores) {
        parts.arg(format!("--cpus-per-task={cores}"));
    }
    parts.args(&args.part_sbatch).arg(format!("--array=1-{count}")).args(script("part.sh", PART_SCRIPT)?);
    let array =
        job_id(parts.arg(count.to_string()).arg(&program).arg("encode").arg(&job.input).args(&args.options))?;
    let mut join = sbatch("join", "join");
    join.args([&format!("--dependency=afterok:{array}"), "--kill-on-invalid-dep=yes"]);
    join.args(script("join.sh", JOIN_SCRIPT)?).arg(&program).args(["join", "-o"]).arg(&job.output);
    let join = job_id(join.args(job.overwrite.then_some("-y")))?;
    println!("{}: {count} parts in job {array}, joined by job {join}", job.output.display());
    Ok(())
}

fn job_id(sbatch: &mut Command) -> anyhow::Result<String> {
    let output =
        sbatch.stderr(Stdio::inherit()).output().context("cannot run sbatch, which comes with Slurm")?;
    ensure!(output.status.success(), "sbatch refused the job");
    // The cluster's name may follow a semicolon.
    Ok(String::from_utf8_lossy(&output.stdout).trim().split(';').next().unwrap_or_default().into())
}
