//! The order of a tile's packets (T.800 B.12).

use crate::codestream::{
    coding::{Progression, ProgressionChange},
    geometry::Precinct,
};

/// Which packet: one layer of one precinct.
#[derive(Clone, Copy, Debug)]
pub(in crate::codestream) struct PacketId {
    pub precinct: u32,
    pub layer: u16,
}

/// `changes`, if there are any, replace `progression`. Each gives those of its packets that are still to come.
pub(in crate::codestream) fn order(
    precincts: &[Precinct],
    layers: u16,
    progression: Progression,
    changes: &[ProgressionChange],
) -> Vec<PacketId> {
    let whole = [ProgressionChange {
        resolutions: 0..u8::MAX,
        components: 0..u16::MAX,
        layer_end: layers,
        progression,
    }];
    let (mut packets, mut next_layers) = (Vec::new(), vec![0; precincts.len()]);
    for change in if changes.is_empty() { &whole } else { changes } {
        let (first, end) = (packets.len(), change.layer_end.min(layers));
        for ((index, precinct), next) in (0..).zip(precincts).zip(&mut next_layers) {
            if change.resolutions.contains(&precinct.resolution)
                && change.components.contains(&(precinct.component as u16))
            {
                packets.extend((*next..end).map(|layer| PacketId { precinct: index, layer }));
                *next = end.max(*next);
            }
        }
        packets[first..].sort_by_cached_key(|packet| {
            let &Precinct { component, resolution, corner: [y, x], .. } =
                &precincts[packet.precinct as usize];
            let (layer, resolution, component) = (packet.layer.into(), resolution.into(), component as u32);
            match change.progression {
                Progression::Lrcp => [layer, resolution, component, y, x],
                Progression::Rlcp => [resolution, layer, component, y, x],
                Progression::Rpcl => [resolution, y, x, component, layer],
                Progression::Pcrl => [y, x, component, resolution, layer],
                Progression::Cprl => [component, y, x, resolution, layer],
            }
        });
    }
    packets
}
