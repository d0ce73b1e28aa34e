//! A test harness that shows a test as ignored when the GPU or a program that it needs is missing.

use libtest_mimic::{Arguments, Trial};
use mj2enc::{Backend, Device, DeviceOptions};

/// Lists test functions, each with the programs that it needs, "gpu", or Python's "mxfuse" or "clairmeta":
/// `trials![plain_test, test_with_needs["ffmpeg", "gpu"]]`.
macro_rules! trials {
    ($($test:ident $([$($need:expr),*])?),* $(,)?) => {
        vec![$($crate::support::trial(module_path!(), stringify!($test), &[$($($need),*)?], $test)),*]
    };
}

pub fn trial(module: &str, name: &str, needs: &[&str], test: impl FnOnce() + Send + 'static) -> Trial {
    let module = module.split_once("::").map_or(module, |(_, inner)| inner);
    let run = move || {
        test();
        Ok(())
    };
    Trial::test(format!("{module}::{name}"), run)
        .with_ignored_flag(!needs.iter().all(|need| is_present(need)))
}

pub fn run(trials: impl IntoIterator<Item = Vec<Trial>>) -> ! {
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect()).exit()
}

fn is_present(need: &str) -> bool {
    match need {
        "gpu" => Device::open(&DeviceOptions { backend: Backend::Gpu, ..DeviceOptions::default() }).is_ok(),
        "mxfuse" | "clairmeta" => {
            let python =
                std::process::Command::new("python3").args(["-c", &format!("import {need}")]).output();
            python.is_ok_and(|output| output.status.success())
        }
        program => which::which(program).is_ok(),
    }
}
