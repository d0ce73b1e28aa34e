//! Tag trees (T.800 B.10.2).

use super::bits::{BitReader, BitWriter};
use crate::codestream::geometry::BlockGrid;

#[derive(Clone, Copy)]
struct Node {
    /// The least of the leaves below.
    value: u8,
    /// What the decoder knows that the value is at least; one more than the value once it knows all.
    told: u8,
}

/// A quadtree over a grid of small numbers, which tells them to a decoder bit by bit.
#[derive(Default)]
pub(super) struct TagTreeWriter {
    nodes: Vec<Node>,
    /// The columns and rows of leaves.
    shape: (usize, usize),
    /// Of every node but the root.
    parents: Vec<u32>,
    /// From the leaves up, where each level starts and its width.
    levels: Vec<(usize, usize)>,
}

impl TagTreeWriter {
    /// Starts again with these leaves, in raster order.
    #[inline]
    pub fn reset(&mut self, columns: usize, rows: usize, leaves: impl Iterator<Item = u8>) {
        if self.shape != (columns, rows) {
            self.reshape(columns, rows);
        }
        self.nodes.fill(Node { value: u8::MAX, told: 0 });
        self.nodes.iter_mut().zip(leaves).for_each(|(node, value)| node.value = value);
        for (child, &parent) in self.parents.iter().enumerate() {
            self.nodes[parent as usize].value =
                self.nodes[parent as usize].value.min(self.nodes[child].value);
        }
    }

    fn reshape(&mut self, mut columns: usize, mut rows: usize) {
        self.shape = (columns, rows);
        self.levels.clear();
        self.levels.push((0, columns));
        self.parents.clear();
        while columns * rows > 1 {
            let (above, width) = (self.parents.len() + columns * rows, columns.div_ceil(2));
            for y in 0..rows {
                self.parents.extend((0..columns).map(|x| (above + y / 2 * width + x / 2) as u32));
            }
            (columns, rows) = (width, rows.div_ceil(2));
            self.levels.push((above, columns));
        }
        self.nodes.resize(self.parents.len() + 1, Node { value: 0, told: 0 });
    }

    /// Tells the leaf's value, or that it is at least `limit`. Values are below 32, and a leaf
    /// whose value was told is not asked again.
    ///
    /// Returns the columns from `x` on in this row that are now known to be at least `limit`.
    #[inline]
    pub fn tell(&mut self, x: usize, y: usize, limit: u8, bits: &mut BitWriter) -> usize {
        // The decoder usually knows a near ancestor, and then knows all those above it.
        let (mut floor, mut unknown) = (0, self.levels.len());
        for (level, &(start, width)) in self.levels.iter().enumerate().skip(1) {
            let node = self.nodes[start + (y >> level) * width + (x >> level)];
            if node.told > node.value {
                (floor, unknown) = (node.value, level);
                break;
            }
        }
        for (level, &(start, width)) in self.levels[..unknown].iter().enumerate().rev() {
            let node = &mut self.nodes[start + (y >> level) * width + (x >> level)];
            let from = node.told.max(floor);
            if node.value >= limit {
                bits.put(0, limit.saturating_sub(from).into());
                node.told = from.max(limit);
                return (((x >> level) + 1) << level) - x;
            }
            bits.put(1, (node.value - from + 1).into());
            (node.told, floor) = (node.value + 1, node.value);
        }
        0
    }
}

/// The trees over all the grids of a tile, as far as a decoder has been told them.
#[derive(Clone, Debug, Default)]
pub(super) struct TagTreeReader {
    /// What each value is at least, and whether it is just that. A grid's nodes run from its leaves up.
    nodes: Vec<(u16, bool)>,
}

impl TagTreeReader {
    /// No tree has more nodes for each leaf, so a grid's first block gives the place of its tree.
    const NODES_PER_LEAF: usize = 3;

    /// Forgets all, for a tile with so many blocks.
    pub fn reset(&mut self, blocks: usize) {
        self.nodes.clear();
        self.nodes.resize(Self::NODES_PER_LEAF * blocks, (0, false));
    }

    /// The leaf's value if it is below `limit`. Otherwise, the columns from `x` on in this row that are
    /// now known to be at least `limit`.
    #[inline]
    pub fn read(
        &mut self,
        grid: &BlockGrid,
        x: usize,
        y: usize,
        limit: u16,
        bits: &mut BitReader,
    ) -> Result<u16, usize> {
        let place = |start: usize, level: usize| {
            let [width, height] = [grid.columns, grid.rows].map(|leaves| ((leaves - 1) >> level) + 1);
            (start + (y >> level) * width + (x >> level), width * height)
        };
        // A near ancestor is usually known, and then so are all those above it.
        let (mut start, mut floor, mut unknown) = (Self::NODES_PER_LEAF * grid.first, 0, 0);
        loop {
            let (node, count) = place(start, unknown);
            if let (value, true) = self.nodes[node] {
                floor = value;
                break;
            }
            (start, unknown) = (start + count, unknown + 1);
            if count == 1 {
                break;
            }
        }
        for level in (0..unknown).rev() {
            start -= place(0, level).1;
            let (least, is_known) = &mut self.nodes[place(start, level).0];
            *least = floor.max(*least);
            while !*is_known && *least < limit {
                *is_known = bits.bit();
                *least += u16::from(!*is_known);
            }
            if !*is_known {
                return Err((((x >> level) + 1) << level) - x);
            }
            floor = *least;
        }
        Ok(floor)
    }
}
