//! Assembles codestreams on the card, and brings them to the host (cuda/gather.cu).

use bytemuck::NoUninit;

use super::{Shared, coding::Coding};
use crate::{
    codestream::{CodestreamLayout, Piece},
    encode::backend::StageTimer,
    error::Result,
    gpu::{
        HostBuffer,
        card::{Address, Buffer, Queue},
    },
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
        outlines: &[(usize, &CodestreamLayout)],
        timer: &mut StageTimer,
    ) -> Result<Vec<HostBuffer>> {
        let counts = || outlines.iter().map(|(_, outline)| outline.pieces.len());
        let head = outlines.len() * size_of::<Destination>();
        let mut table = shared.buffers.take(head + counts().sum::<usize>() * size_of::<Piece>())?;
        let total: usize = outlines.iter().map(|(_, outline)| outline.len).sum();
        queue.reserve_table(&mut self.table, table.len())?;
        queue.reserve_amply(
            &mut self.codestreams,
            total,
            total / outlines.len() * shared.room_for(outlines.len()) / 4 * 5,
        )?;

        let (mut pieces, mut codestream) = (head, self.codestreams.address);
        let mut copies: Vec<(Address, usize)> = Vec::new();
        for (index, &(job, outline)) in outlines.iter().enumerate() {
            let list: &[u8] = bytemuck::cast_slice(&outline.pieces);
            let destination = Destination {
                coded: coding.coded_address(job),
                pieces: self.table.address + pieces as u64,
                codestream,
                piece_count: outline.pieces.len() as u64,
            };
            table[index * size_of::<Destination>()..][..size_of::<Destination>()]
                .copy_from_slice(bytemuck::bytes_of(&destination));
            table[pieces..][..list.len()].copy_from_slice(list);
            match copies.last_mut() {
                Some((_, len)) if *len + outline.len <= SHARED_COPY => *len += outline.len,
                _ => copies.push((codestream, outline.len)),
            }
            pieces += list.len();
            codestream += outline.len as u64;
        }
        queue.upload(&[(self.table.address, &table)])?;
        let grid = [counts().max().unwrap_or(0).div_ceil(WARPS).max(1), outlines.len(), 1];
        queue.launch(
            "gather",
            grid,
            32 * WARPS,
            &GatherArgs { frames: self.table.address, pool: coding.pool.address },
        )?;
        queue.lap(timer, "compaction")?;

        let mut buffers =
            copies.iter().map(|copy| shared.buffers.take(copy.1)).collect::<Result<Vec<_>>>()?;
        let mut copies: Vec<_> =
            copies.iter().zip(&mut buffers).map(|(copy, buffer)| (copy.0, &mut buffer[..])).collect();
        queue.download(&mut copies)?;
        timer.lap("download");
        Ok(buffers)
    }
}
