//! Assembles codestreams on the card, and brings them to the host (cuda/gather.cu).

use bytemuck::NoUninit;

use super::{
    Shared,
    card::{Address, Buffer, Queue},
    coding::Coding,
};
use crate::{
    backend::{Clock, HostBuffer},
    codestream::{Outline, Piece},
    error::Result,
};

const WARPS: usize = 4;
/// Small codestreams share a copy of up to this many bytes.
const SHARED_COPY: usize = 4 << 20;

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Destination {
    coded: Address,
    pieces: Address,
    codestream: Address,
    piece_count: u64,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct GatherArgs {
    frames: Address,
    pool: Address,
}

#[derive(Default)]
pub(super) struct Gather {
    /// The destinations, then every frame's pieces.
    table: Buffer,
    codestreams: Buffer,
}

impl Gather {
    pub fn run(
        &mut self,
        shared: &Shared,
        queue: &mut Queue,
        coding: &Coding,
        outlines: &[(usize, &Outline)],
        clock: &mut Clock,
    ) -> Result<Vec<HostBuffer>> {
        let counts = || outlines.iter().map(|(_, outline)| outline.pieces.len());
        let head = outlines.len() * size_of::<Destination>();
        let mut table = Vec::with_capacity(head + counts().sum::<usize>() * size_of::<Piece>());
        let total: usize = outlines.iter().map(|(_, outline)| outline.len).sum();
        queue.reserve_table(&mut self.table, table.capacity())?;
        queue.reserve_amply(
            &mut self.codestreams,
            total,
            total / outlines.len() * shared.room_for(outlines.len()) / 4 * 5,
        )?;

        let (mut pieces, mut codestream) = (self.table.address + head as u64, self.codestreams.address);
        let mut copies: Vec<(Address, usize)> = Vec::new();
        for &(job, outline) in outlines {
            let piece_count = outline.pieces.len() as u64;
            table.extend(bytemuck::bytes_of(&Destination {
                coded: coding.coded_address(job),
                pieces,
                codestream,
                piece_count,
            }));
            match copies.last_mut() {
                Some((_, len)) if *len + outline.len <= SHARED_COPY => *len += outline.len,
                _ => copies.push((codestream, outline.len)),
            }
            pieces += size_of_val(&outline.pieces[..]) as u64;
            codestream += outline.len as u64;
        }
        for (_, outline) in outlines {
            table.extend(bytemuck::cast_slice::<_, u8>(&outline.pieces));
        }
        queue.write::<u8>(self.table.address, &table)?;
        let grid = [counts().max().unwrap_or(0).div_ceil(WARPS).max(1), outlines.len(), 1];
        queue.launch(
            "gather",
            grid,
            32 * WARPS,
            &GatherArgs { frames: self.table.address, pool: coding.pool.address },
        )?;
        queue.lap(clock, "compaction")?;

        let mut buffers =
            copies.iter().map(|copy| shared.buffers.take(copy.1)).collect::<Result<Vec<_>>>()?;
        let mut copies: Vec<_> =
            copies.iter().zip(&mut buffers).map(|(copy, buffer)| (copy.0, &mut buffer[..])).collect();
        queue.stream.download(&mut copies)?;
        clock.lap("download");
        Ok(buffers)
    }
}
