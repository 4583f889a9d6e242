//! Sums of floats. Each runs in row order and fuses no multiplication, so every CPU gives the same bits.

use fearless_simd::{f64x8, prelude::*};

/// The count, the least, the greatest, the mean, the sum of squares about it, and 1 if all are whole.
pub type Moments = [f64; 6];
pub const NO_MOMENTS: Moments = [0.0, f64::INFINITY, f64::NEG_INFINITY, 0.0, 0.0, 1.0];

/// A tile of so many columns and rows stays in the cache while all columns are paired with it.
const LANES: usize = 16;
const TILE_ROWS: usize = 256;

/// Aligned, so that no load crosses a cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Lanes([f64; LANES]);

impl Lanes {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> [f64x8<S>; 2] {
        [f64x8::from_slice(simd, &self.0[..8]), f64x8::from_slice(simd, &self.0[8..])]
    }
}

#[inline(always)]
pub fn moments(values: &[f64]) -> Moments {
    let Some(&origin) = values.first() else { return NO_MOMENTS };
    let (mut least, mut most, mut sum, mut whole) = (origin, origin, 0.0, true);
    for &value in values {
        least = if value < least { value } else { least };
        most = if value > most { value } else { most };
        sum += value - origin;
        whole &= value.trunc() == value;
    }
    let mean = origin + sum / values.len() as f64;
    let squares = values.iter().fold(0.0, |sum, value| sum + (value - mean) * (value - mean));
    [values.len() as f64, least + 0.0, most + 0.0, mean, squares, f64::from(whole)]
}

/// Of dates and times, only the least and the greatest are wanted. A float would round them, so each
/// is given as the float that lies so many steps from 2.
#[inline(always)]
pub fn range(micros: &[i64]) -> Moments {
    let (least, most) = micros.iter().fold((i64::MAX, i64::MIN), |(a, b), &at| (a.min(at), b.max(at)));
    let stepped = |at: i64| f64::from_bits(2f64.to_bits().wrapping_add_signed(at));
    if micros.is_empty() {
        NO_MOMENTS
    } else {
        [micros.len() as f64, stepped(least), stepped(most), 0.0, 0.0, 1.0]
    }
}

/// The mean of the first class with the most numbers, if any has one.
pub fn centre(classes: &[Moments]) -> Option<f64> {
    let largest = classes.iter().rev().max_by_key(|class| class[0] as u64)?;
    (largest[0] > 0.0).then_some(largest[3])
}

/// Four matrices. At `[j][i]`, over the rows where column `j` has a number, they hold the count of
/// column `i`, its sum, its sum of squares, and its sum of products with `j`, all about the centres.
#[inline(always)]
pub fn pairs<S: Simd>(simd: S, columns: &[(&[[u8; 8]], f64)], rows: usize) -> Vec<f64> {
    let width = columns.len();
    if width == 0 {
        return Vec::new();
    }
    let (blocks, words) = (width.div_ceil(LANES), rows.div_ceil(64));
    let mut present = vec![0u64; width * words];
    let mut totals = vec![[Lanes::default(); 3]; blocks * width];
    let mut tiles = vec![[Lanes::default(); TILE_ROWS]; blocks];
    // For each column, the rows of the tile that have a number, and those numbers.
    let mut given = vec![(0, [0u8; TILE_ROWS], [0.0; TILE_ROWS]); width];
    for start in (0..rows).step_by(TILE_ROWS) {
        for (j, (&(cells, centre), (count, at, values))) in columns.iter().zip(&mut given).enumerate() {
            let (cells, tile) = (&cells[start..rows.min(start + TILE_ROWS)], &mut tiles[j / LANES]);
            tile.iter_mut().for_each(|row| row.0[j % LANES] = 0.0);
            let mut found = 0;
            for (word, cells) in cells.chunks(64).enumerate() {
                let is_given = |cell| u64::from(!f64::from_ne_bytes(cell).is_nan());
                let mut bits = (0..).zip(cells).fold(0, |bits, (bit, &cell)| bits | is_given(cell) << bit);
                present[j * words + start / 64 + word] = bits;
                while bits != 0 {
                    let bit = bits.trailing_zeros() as usize;
                    let (row, value) = (word * 64 + bit, f64::from_ne_bytes(cells[bit]) - centre);
                    (tile[row].0[j % LANES], at[found], values[found]) = (value, row as u8, value);
                    (found, bits) = (found + 1, bits & (bits - 1));
                }
            }
            *count = found;
        }
        for (tile, totals) in tiles.iter().zip(totals.chunks_mut(width)) {
            for (total, (count, at, values)) in totals.iter_mut().zip(&given) {
                let mut totals = [total[0].load(simd), total[1].load(simd), total[2].load(simd)];
                for (&row, &value) in at[..*count].iter().zip(values) {
                    for (half, others) in tile[usize::from(row)].load(simd).into_iter().enumerate() {
                        totals[0][half] += others;
                        totals[1][half] += others * others;
                        totals[2][half] += others * value;
                    }
                }
                for (lanes, [low, high]) in total.iter_mut().zip(totals) {
                    low.store_slice(&mut lanes.0[..8]);
                    high.store_slice(&mut lanes.0[8..]);
                }
            }
        }
    }
    let mut matrices = vec![0.0; 4 * width * width];
    for (j, own) in present.chunks(words).enumerate() {
        for (i, other) in present.chunks(words).enumerate().take(j + 1) {
            let both = own.iter().zip(other).map(|(a, b)| u64::from((a & b).count_ones())).sum::<u64>();
            (matrices[j * width + i], matrices[i * width + j]) = (both as f64, both as f64);
        }
        for (matrix, sums) in matrices.chunks_mut(width * width).skip(1).enumerate() {
            for (block, sums) in sums[j * width..][..width].chunks_mut(LANES).enumerate() {
                sums.copy_from_slice(&totals[block * width + j][matrix].0[..sums.len()]);
            }
        }
    }
    matrices
}
