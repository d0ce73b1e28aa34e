//! Compiles the kernels to PTX with clang, which needs no CUDA toolkit, and for tests also to host code.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

macro_rules! shared_constants {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $value:expr;)*) => {
        fn definitions() -> String {
            [$(format!("#define {} ({}({:?}))\n", stringify!($name), stringify!($type), <$type>::clone(&$value))),*].concat()
        }
    };
}
include!("src/encode/constants.rs");

/// Both back ends must round alike, so only the multiply-adds that the source spells out are fused.
const LANGUAGE: [&str; 3] = ["-std=c++17", "-ffp-contract=off", "-fno-strict-aliasing"];

fn main() {
    println!("cargo::rerun-if-changed=cuda");
    println!("cargo::rerun-if-changed=src/encode/constants.rs");
    println!("cargo::rerun-if-env-changed=CLANG_PATH");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let constants = out.join("constants.cuh");
    fs::write(&constants, definitions()).expect("OUT_DIR is writable");
    compile_ptx(&constants, &out.join("kernels.ptx"));
    #[cfg(feature = "emulator")]
    compile_emulator(&constants);
}

fn compile_ptx(constants: &Path, ptx: &Path) {
    let clang = env::var_os("CLANG_PATH").unwrap_or("clang".into());
    let status = Command::new(&clang)
        .args(["-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "--cuda-gpu-arch=sm_75"])
        .args(["-Xclang", "-target-feature", "-Xclang", "+ptx70", "-Wno-unknown-cuda-version"])
        .args(["-O3", "-S", "-Wall", "-Wextra"])
        .args(LANGUAGE)
        .arg("-include")
        .arg(constants)
        .args(["cuda/kernels.cu", "-o"])
        .arg(ptx)
        .status()
        .unwrap_or_else(|error| panic!("cannot run {clang:?} ({error}); install clang or set CLANG_PATH"));
    assert!(status.success(), "clang could not compile cuda/kernels.cu");
}

#[cfg(feature = "emulator")]
fn compile_emulator(constants: &Path) {
    let mut build = cc::Build::new();
    build.cpp(true).opt_level(2).file("cuda/emulator.cpp").flag("-Wno-unknown-pragmas");
    build.flags(LANGUAGE).flag("-include").flag(constants).compile("mj2_emulator");
}
