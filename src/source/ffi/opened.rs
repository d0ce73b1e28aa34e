//! An open file or pipe, whose reading can be cancelled.

use std::{
    ffi::c_int,
    fs::File,
    io::{self, Read, Seek},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, AsRawFd},
        unix::fs::{FileExt, OpenOptionsExt},
    },
    path::Path,
    sync::Arc,
};

use crate::cancel::Cancellation;

/// A file or pipe, of which nothing has been lost by looking at its start.
pub struct Opened {
    pub file: Arc<File>,
    /// The length of a file that can seek.
    pub len: Option<u64>,
    /// The first bytes: enough for any format's signature, unless there are no more.
    pub head: Vec<u8>,
    /// How much of `head` has been taken from a pipe and not yet given out.
    held: usize,
    cancel: Cancellation,
}

/// Opens a file, or standard input for `-`.
pub fn open_file(path: &Path) -> io::Result<File> {
    if path == Path::new("-") {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    } else {
        // Otherwise a FIFO would wait here for its writer, beyond the reach of cancellation.
        File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
    }
}

impl Opened {
    /// Reading fails with `ECANCELED` once `cancel` is set.
    pub fn new(mut file: File, cancel: &Cancellation) -> io::Result<Self> {
        const HEAD: u64 = 24;
        let at_start = file.stream_position().is_ok_and(|position| position == 0);
        let len = Some(file.metadata()?).filter(|about| about.is_file() && at_start).map(|about| about.len());
        let mut opened = Self { file: file.into(), len, head: Vec::new(), held: 0, cancel: cancel.clone() };
        let mut head = vec![0; len.unwrap_or(0).min(HEAD) as usize];
        if len.is_some() {
            opened.file.read_exact_at(&mut head, 0)?;
        } else {
            opened.held = opened.by_ref().take(HEAD).read_to_end(&mut head)?;
        }
        Ok(Self { head, ..opened })
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// As [`Read::read`], for memory that need not be initialised. Gives the part that now is.
    pub(super) fn read_into<'a>(&mut self, to: &'a mut [MaybeUninit<u8>]) -> io::Result<&'a [u8]> {
        let held = &self.head[self.head.len() - self.held..];
        let mut count = to.iter_mut().zip(held).map(|(to, &byte)| to.write(byte)).count();
        self.held -= count;
        if count == 0 {
            count = self.wait_and_read(to)?;
        }
        // SAFETY: that many bytes have just been written.
        Ok(unsafe { std::slice::from_raw_parts(to.as_ptr().cast(), count) })
    }

    fn wait_and_read(&self, to: &mut [MaybeUninit<u8>]) -> io::Result<usize> {
        /// How long a cancelled job may go on waiting for a silent pipe, in milliseconds.
        const PATIENCE: c_int = 50;
        let fd = self.file.as_raw_fd();
        while !self.is_cancelled() {
            let mut wanted = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
            // SAFETY: the descriptor is open, there is one `pollfd`, and `to` has room for its length.
            let count = unsafe {
                if self.len.is_none() && libc::poll(&mut wanted, 1, PATIENCE) <= 0 {
                    continue;
                }
                libc::read(fd, to.as_mut_ptr().cast(), to.len())
            };
            match usize::try_from(count).map_err(|_| io::Error::last_os_error()) {
                Err(error)
                    if matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => {}
                outcome => return outcome,
            }
        }
        Err(io::Error::from_raw_os_error(libc::ECANCELED))
    }
}

impl Read for Opened {
    fn read(&mut self, to: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the types have one layout, and `read_into` writes only initialised bytes.
        let to = unsafe { std::slice::from_raw_parts_mut(to.as_mut_ptr().cast(), to.len()) };
        self.read_into(to).map(<[u8]>::len)
    }
}
