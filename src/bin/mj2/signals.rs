//! Ending cleanly on a signal.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ},
    iterator::Signals,
    low_level,
};

/// From now on, a signal to stop removes unfinished output and then ends the program as it would have.
/// The message names the frame that the returned counter holds. `resumable` output is not removed.
pub fn clean_up_on_signal(resumable: bool) -> io::Result<Arc<AtomicU64>> {
    // Catching SIGXFSZ turns a limit on file size into an ordinary error from the write.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGQUIT, SIGXFSZ])?;
    if !is_under_nohup() {
        signals.add_signal(SIGHUP)?;
    }
    let frame = Arc::new(AtomicU64::new(0));
    let shared = frame.clone();
    thread::spawn(move || {
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            mj2enc::container::abandon_unfinished_files();
            let (name, frame) =
                (low_level::signal_name(signal).unwrap_or("a signal"), frame.load(Ordering::Relaxed));
            let output =
                if resumable { "the same command carries on" } else { "unfinished output is removed" };
            crate::say(format_args!("\nerror: stopped by {name} at frame {frame}; {output}"));
            _ = low_level::emulate_default_handler(signal);
        }
    });
    Ok(shared)
}

#[allow(unsafe_code)]
fn is_under_nohup() -> bool {
    // SAFETY: with no new action this only reads the present one, into a structure of plain integers.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
