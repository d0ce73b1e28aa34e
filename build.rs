//! Compiles the kernels to PTX with clang, which needs no CUDA toolkit, and for tests also to host code.

use std::{env, path::PathBuf, process::Command};

macro_rules! shared_constants {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $value:expr;)*) => {
        fn definitions() -> Vec<String> {
            vec![$(format!("-D{}=({}({:?}))", stringify!($name), stringify!($type), <$type>::clone(&$value))),*]
        }
    };
}
include!("src/backend/constants.rs");

/// Both back ends must round alike, so only the multiply-adds that the source spells out are fused.
const LANGUAGE: [&str; 3] = ["-std=c++17", "-ffp-contract=off", "-fno-strict-aliasing"];

fn main() {
    println!("cargo::rerun-if-changed=cuda");
    println!("cargo::rerun-if-changed=src/backend/constants.rs");
    println!("cargo::rerun-if-env-changed=CLANG_PATH");
    compile_ptx();
    #[cfg(feature = "emulator")]
    compile_emulator();
}

fn compile_ptx() {
    let clang = env::var_os("CLANG_PATH").unwrap_or("clang".into());
    let ptx = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("kernels.ptx");
    let status = Command::new(&clang)
        .args(["-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "--cuda-gpu-arch=sm_75"])
        .args(["-Xclang", "-target-feature", "-Xclang", "+ptx70", "-Wno-unknown-cuda-version"])
        .args(["-O3", "-S", "-Wall", "-Wextra"])
        .args(LANGUAGE)
        .args(definitions())
        .args(["cuda/kernels.cu", "-o"])
        .arg(ptx)
        .status()
        .unwrap_or_else(|error| panic!("cannot run {clang:?} ({error}); install clang or set CLANG_PATH"));
    assert!(status.success(), "clang could not compile cuda/kernels.cu");
}

#[cfg(feature = "emulator")]
fn compile_emulator() {
    let mut build = cc::Build::new();
    build.cpp(true).opt_level(2).file("cuda/emulator.cpp").flag("-Wno-unknown-pragmas");
    for flag in LANGUAGE.map(String::from).into_iter().chain(definitions()) {
        build.flag(flag);
    }
    build.compile("mj2_emulator");
}
