//! Compiles the kernels to PTX with clang, which needs no CUDA toolkit, and for tests also to host code.
//!
//! Each folder of cuda/ is one module, whose root is its `module.cu`.

#[path = "build/declarations.rs"]
mod declarations;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// Both back ends must round alike, so only the multiply-adds that the source spells out are fused.
const LANGUAGE: [&str; 4] = ["-std=c++17", "-ffp-contract=off", "-fno-strict-aliasing", "-Icuda"];

struct Module {
    root: PathBuf,
    /// The folder for what is made of it.
    out: PathBuf,
    /// All the text that its code can depend on.
    inputs: String,
}

fn main() {
    println!("cargo::rerun-if-changed=cuda");
    println!("cargo::rerun-if-env-changed=CLANG_PATH");
    let sources = files_under("cuda".as_ref());
    let text: String = sources.iter().map(|path| read(path)).collect();
    let records = declarations::Records::find(&files_under("src".as_ref()));
    let modules = sources.iter().filter(|path| path.ends_with("module.cu"));
    let modules: Vec<_> = modules.map(|root| Module::new(root, &records, &text)).collect();
    modules.iter().for_each(Module::compile_ptx);
    #[cfg(feature = "emulator")]
    compile_emulator(&modules);
}

impl Module {
    fn new(root: &Path, records: &declarations::Records, sources: &str) -> Self {
        let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
        let out = out.join(root.parent().expect("the root is in a folder"));
        let header = records.header_for(&read(root));
        fs::create_dir_all(&out).expect("OUT_DIR is writable");
        fs::write(out.join("from_rust.cuh"), &header).expect("OUT_DIR is writable");
        Self { root: root.into(), out, inputs: header + sources }
    }

    fn compile_ptx(&self) {
        let mut clang = Command::new(env::var_os("CLANG_PATH").unwrap_or("clang".into()));
        clang
            .args(["-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "--cuda-gpu-arch=sm_75"])
            .args(["-Xclang", "-target-feature", "-Xclang", "+ptx70", "-Wno-unknown-cuda-version"])
            .args(["-O3", "-S", "-Wall", "-Wextra", "-Wno-unused-const-variable"])
            .arg(&self.root);
        self.compile(clang, "module.ptx");
    }

    /// This script also runs whenever a Rust file with a record changes, so it skips unchanged work.
    fn compile(&self, mut compiler: Command, name: &str) -> PathBuf {
        let (output, stamp) = (self.out.join(name), self.out.join(format!("{name}.inputs")));
        compiler.args(LANGUAGE).arg("-I").arg(&self.out).arg("-o").arg(&output);
        let inputs = format!("{compiler:?}\n{}", self.inputs);
        if !output.exists() || !fs::read_to_string(&stamp).is_ok_and(|old| old == inputs) {
            let program = compiler.get_program().to_owned();
            let status = compiler.status().unwrap_or_else(|error| {
                panic!("cannot run {program:?} ({error}); install clang or set CLANG_PATH")
            });
            assert!(status.success(), "{program:?} could not compile {}", self.root.display());
            fs::write(stamp, inputs).expect("OUT_DIR is writable");
        }
        output
    }
}

#[cfg(feature = "emulator")]
fn compile_emulator(modules: &[Module]) {
    let mut build = cc::Build::new();
    build.cpp(true).opt_level(2).flag("-Wno-unknown-pragmas").flag("-Wno-unused-function");
    for module in modules {
        let mut compiler = build.get_compiler().to_command();
        compiler.arg("-I").arg(module.root.with_file_name("")).args(["-c", "cuda/simt/host_module.cpp"]);
        build.object(module.compile(compiler, "host.o"));
    }
    // Kernels register themselves, so no symbol tells the linker to keep them.
    build.link_lib_modifier("+whole-archive");
    build.flags(LANGUAGE).file("cuda/simt/emulator.cpp").compile("mj2_emulator");
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.into()] };
    let paths = entries.map(|entry| entry.expect("the sources are readable").path());
    let is_source = |path: &PathBuf| {
        path.extension().is_some_and(|kind| ["rs", "cu", "cuh", "cpp"].iter().any(|known| kind == *known))
    };
    let mut files: Vec<_> = paths.flat_map(|path| files_under(&path)).filter(is_source).collect();
    files.sort();
    files
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}
