//! The program on files: inputs, containers and failures. FFmpeg makes the inputs and judges the outputs.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

mod catalogue;
mod command_line;
mod damage;
mod display;
mod export;
mod export_input;
mod failures;
mod fit;
mod fixity;
mod fixity_reports;
mod folder;
mod images;
mod inventory;
mod mxf;
mod outputs;
mod parts;
mod pictures;
mod pixel_formats;
mod prores;
mod released;
mod replacing;
mod seeking;
mod sharing;
mod sound;
mod stills;
mod stored;
mod tags;
mod timing;
mod whole_jobs;

fn main() {
    support::run([
        released::trials(),
        seeking::trials(),
        pictures::trials(),
        replacing::trials(),
        stills::trials(),
        tags::trials(),
        inventory::trials(),
        catalogue::trials(),
        command_line::trials(),
        damage::trials(),
        display::trials(),
        export::trials(),
        export_input::trials(),
        failures::trials(),
        fit::trials(),
        fixity::trials(),
        fixity_reports::trials(),
        images::trials(),
        mxf::trials(),
        outputs::trials(),
        parts::trials(),
        pixel_formats::trials(),
        prores::trials(),
        sharing::trials(),
        sound::trials(),
        stored::trials(),
        timing::trials(),
        whole_jobs::trials(),
    ]);
}
