//! The library's errors in the program's words. The library says what happened; only the program
//! knows which flag would help.

mod check;
mod container;
mod demux;
mod device;
mod export;
mod package;
mod pipeline;
mod settings;
mod source;
mod stills;

use std::error::Error;

/// Gives the whole message for the errors that it knows, and `None` where the library's own will do.
type Wording = fn(&(dyn Error + 'static)) -> Option<String>;

const WORDINGS: [Wording; 10] = [
    check::word,
    container::word,
    demux::word,
    device::word,
    export::word,
    package::word,
    pipeline::word,
    settings::word,
    source::word,
    stills::word,
];

/// The message for one error. A wording calls this for an error that another one wraps.
pub fn word(error: &(dyn Error + 'static)) -> String {
    WORDINGS.iter().find_map(|wording| wording(error)).unwrap_or_else(|| error.to_string())
}

/// The message for an error with its context and causes.
pub fn word_chain(error: &anyhow::Error) -> String {
    error.chain().map(word).collect::<Vec<_>>().join(": ")
}
