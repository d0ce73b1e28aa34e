//! Assembles codestreams on the GPU, and brings them to the host (cuda/encode/gather.cu).

use super::{
    arguments::{Destination, GATHER_THREADS, GatherArgs},
    coding::Coding,
    shared::{MODULE, Shared, lap},
};
use crate::{
    codestream::{CodestreamLayout, Piece},
    encode::backend::StageTimer,
    error::Result,
    gpu::{Buffer, HostBuffer, Stream, View, WARP},
};

/// Small codestreams share a copy of up to this many bytes, since each copy costs the driver time.
const SHARED_COPY: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Gather {
    /// The destinations, then every frame's pieces.
    table: Buffer<u8>,
    codestreams: Buffer<u8>,
}

impl Gather {
    pub fn run(
        &mut self,
        shared: &Shared,
        stream: &mut Stream,
        coding: &Coding,
        layouts: &[(usize, &CodestreamLayout)],
        timer: &mut StageTimer,
    ) -> Result<Vec<HostBuffer>> {
        let counts = || layouts.iter().map(|(_, layout)| layout.pieces.len());
        let head = layouts.len() * size_of::<Destination>();
        let mut table = shared.buffers.take(head + counts().sum::<usize>() * size_of::<Piece>())?;
        let total: usize = layouts.iter().map(|(_, layout)| layout.len).sum();
        stream.reserve_table(&mut self.table, table.len())?;
        // A quarter more than a full batch of such frames needs, so that the next ones fit too.
        let ample = total / layouts.len() * shared.room_for(layouts.len()) / 4 * 5;
        stream.reserve_amply(&mut self.codestreams, total, ample)?;

        let (mut pieces, mut codestream) = (head, self.codestreams.view());
        let mut copies: Vec<(View<u8>, usize)> = Vec::new();
        for (index, &(job, layout)) in layouts.iter().enumerate() {
            let list: &[u8] = bytemuck::cast_slice(&layout.pieces);
            let destination = Destination {
                coded: coding.records(job).pointer(),
                pieces: self.table.slice(pieces..).cast().pointer(),
                codestream: codestream.pointer(),
                piece_count: layout.pieces.len() as u64,
            };
            table[index * size_of::<Destination>()..][..size_of::<Destination>()]
                .copy_from_slice(bytemuck::bytes_of(&destination));
            table[pieces..][..list.len()].copy_from_slice(list);
            match copies.last_mut() {
                Some((_, len)) if *len + layout.len <= SHARED_COPY => *len += layout.len,
                _ => copies.push((codestream, layout.len)),
            }
            pieces += list.len();
            codestream = codestream.slice(layout.len..);
        }
        stream.upload(&[(self.table.view(), &table)])?;
        let grid = [counts().max().unwrap_or(0).div_ceil(GATHER_THREADS / WARP).max(1), layouts.len(), 1];
        let arguments =
            GatherArgs { frames: self.table.view().cast().pointer(), pool: coding.pool.pointer() };
        stream.launch(&MODULE, "gather", grid, GATHER_THREADS, &arguments)?;
        lap(stream, timer, "compaction")?;

        let mut buffers =
            copies.iter().map(|copy| shared.buffers.take(copy.1)).collect::<Result<Vec<_>>>()?;
        let mut copies: Vec<_> =
            copies.iter().zip(&mut buffers).map(|(copy, buffer)| (copy.0, &mut buffer[..])).collect();
        stream.download(&mut copies)?;
        timer.lap("download");
        Ok(buffers)
    }
}
