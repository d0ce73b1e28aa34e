//! Looking into packages without this crate's readers.

use std::fs;

use crate::test_dir::{TestDir, expect_status};

impl TestDir {
    /// The files of a package whose names begin with `prefix`, in the order in which its playlist names them.
    pub fn package_files(&self, folder: &str, prefix: &str) -> Vec<String> {
        let names = fs::read_dir(self.path(folder))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.filter(|name| name.starts_with(prefix)).collect();
        if prefix != "cpl" {
            let playlist = self.playlist(folder);
            names.sort_by_key(|name| playlist.find(&name[4..name.len() - 4]));
        }
        names.into_iter().map(|name| format!("{folder}/{name}")).collect()
    }

    pub fn playlist(&self, folder: &str) -> String {
        fs::read_to_string(self.path(&self.package_files(folder, "cpl")[0])).unwrap()
    }

    /// Replaces the first `old` in a text file.
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(old), "{old} in {text}");
        fs::write(self.path(name), text.replacen(old, new, 1)).unwrap();
    }

    pub fn copy_package(&self, from: &str, to: &str) {
        expect_status(self.command("cp", &format!("-r {from} {to}")).output().unwrap(), true);
    }

    /// What FFmpeg writes on its standard output.
    pub fn decoded(&self, arguments: &str) -> Vec<u8> {
        let output = self.command("ffmpeg", &format!("-v error -nostdin {arguments} -")).output().unwrap();
        assert!(
            output.status.success() && !output.stdout.is_empty(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    /// Each channel of these files, one file after another, with full scale at 1.
    pub fn channels(&self, files: &[String], count: usize) -> Vec<Vec<f32>> {
        let bytes: Vec<_> =
            files.iter().flat_map(|file| self.decoded(&format!("-i {file} -vn -f f32le"))).collect();
        let samples = bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        (0..count).map(|channel| samples.clone().skip(channel).step_by(count).collect()).collect()
    }

    /// Whether a judge succeeded, and all that it printed.
    pub fn judge(&self, program: &str, arguments: &str) -> (bool, String) {
        let output = self.command(program, arguments).output().unwrap();
        (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
    }
}

/// The text of each element with this name.
pub fn texts<'a>(xml: &'a str, name: &str) -> Vec<&'a str> {
    let ends = xml.match_indices(&format!("</{name}>")).map(|(at, _)| &xml[..at]).collect::<Vec<_>>();
    ends.into_iter().map(|before| before.rsplit('>').next().unwrap()).collect()
}
