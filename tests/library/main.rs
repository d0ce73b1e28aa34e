//! The library: round trips, rate control and the agreement of the back ends.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

mod back_ends;
mod calls;
mod cases;
mod codestream;
mod decoder;
mod decoder_by_hand;
mod decoder_peers;
mod fit;
mod ht;
mod lossless;
mod lossy;
mod peers;

fn main() {
    support::run([
        codestream::trials(),
        lossless::trials(),
        lossy::trials(),
        back_ends::trials(),
        fit::trials(),
        ht::trials(),
        calls::trials(),
        decoder::trials(),
        decoder_by_hand::trials(),
        decoder_peers::trials(),
    ]);
}
