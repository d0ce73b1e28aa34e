//! A way to see all that a job reads and codes, for verifying an input that cannot be read again.

use crossbeam_channel::Sender;

use crate::{
    encode::{Packet, plan::Config},
    source::{Item, Source},
};

/// It is given every frame in host memory, as a software decoder made it.
pub(crate) trait Observer: Send {
    /// Gives the channel for a copy of each packet, which is dropped when no more will come.
    fn begin(&mut self, config: &Config) -> Sender<Packet>;

    /// Is called on the reader's thread, before a frame goes to the encoder. It may wait for the packets
    /// of earlier frames.
    fn item(&mut self, item: &Item);

    /// Is called when the source has given its last item.
    fn end(&mut self, source: &Source);
}
