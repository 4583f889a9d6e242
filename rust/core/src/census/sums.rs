//! Sums of floats. Each runs in a fixed order and fuses no multiplication, so every CPU gives the same bits.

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

    #[inline(always)]
    fn store<S: Simd>(&mut self, [low, high]: [f64x8<S>; 2]) {
        low.store_slice(&mut self.0[..8]);
        high.store_slice(&mut self.0[8..]);
    }
}

/// Eight floats from their bits, filled up with `padding`.
#[inline(always)]
fn eight<S: Simd>(simd: S, bits: &[i64], padding: f64) -> f64x8<S> {
    let mut floats = [padding; 8];
    floats.iter_mut().zip(bits).for_each(|(float, &bits)| *float = f64::from_bits(bits as u64));
    f64x8::from_slice(simd, &floats)
}

/// `bits` are those of floats. Every eighth goes to the same sum, so that no addition waits for the last.
#[inline(always)]
pub fn moments<S: Simd>(simd: S, bits: &[i64]) -> Moments {
    let Some(origin) = bits.first().map(|&bits| f64::from_bits(bits as u64)) else { return NO_MOMENTS };
    let (eights, rest) = bits.as_chunks::<8>();
    let (zeros, first) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, origin));
    let (mut least, mut most, mut sums, mut fractions) = (first, first, zeros, zeros);
    let mut add = {
        #[inline(always)]
        |values: f64x8<S>| {
            (least, most, sums) = (least.min(values), most.max(values), sums + (values - origin));
            fractions = fractions.max((values - values.trunc()).abs());
        }
    };
    for bits in eights {
        add(eight(simd, bits, origin));
    }
    add(eight(simd, rest, origin));
    let mean = origin + sums.iter().sum::<f64>() / bits.len() as f64;
    let mut squares = zeros;
    for bits in eights {
        let gaps = eight(simd, bits, mean) - mean;
        squares += gaps * gaps;
    }
    for (sum, &bits) in squares.iter_mut().zip(rest) {
        let gap = f64::from_bits(bits as u64) - mean;
        *sum += gap * gap;
    }
    let least = least.iter().copied().fold(origin, f64::min) + 0.0;
    let most = most.iter().copied().fold(origin, f64::max) + 0.0;
    let whole = fractions.iter().all(|&fraction| fraction == 0.0);
    [bits.len() as f64, least, most, mean, squares.iter().sum(), f64::from(whole)]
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

/// A column to pair with others.
pub struct Centred<'a> {
    cells: &'a [[u8; 8]],
    /// How many of them are numbers.
    count: usize,
    /// The mean of the first class with the most numbers.
    centre: f64,
}

impl<'a> Centred<'a> {
    /// None if no cell is a number.
    pub fn new(cells: &'a [[u8; 8]], classes: &[Moments]) -> Option<Self> {
        let centre = classes.iter().rev().max_by_key(|class| class[0] as u64)?[3];
        let count = classes.iter().map(|class| class[0] as usize).sum();
        (count > 0).then_some(Self { cells, count, centre })
    }
}

/// The rows of a tile in which one column has a number, and those numbers.
#[derive(Clone)]
struct Given {
    count: usize,
    rows: [u8; TILE_ROWS],
    values: [f64; TILE_ROWS],
}

/// Adds a tile's sums, squares and products over the rows of a column with gaps.
#[inline(always)]
fn add_given<S: Simd>(simd: S, total: &mut [Lanes; 3], tile: &[Lanes; TILE_ROWS], given: &Given) {
    let mut totals = [total[0].load(simd), total[1].load(simd), total[2].load(simd)];
    for (&row, &value) in given.rows[..given.count].iter().zip(&given.values) {
        for (half, others) in tile[usize::from(row)].load(simd).into_iter().enumerate() {
            totals[0][half] += others;
            totals[1][half] += others * others;
            totals[2][half] += others * value;
        }
    }
    total.iter_mut().zip(totals).for_each(|(lanes, halves)| lanes.store(halves));
}

/// Adds only the products, for a column with a number in every row.
#[inline(always)]
fn add_products<S: Simd>(simd: S, total: &mut Lanes, tile: &[Lanes; TILE_ROWS], values: &[f64]) {
    let mut totals = total.load(simd);
    for (row, &value) in tile.iter().zip(values) {
        let [low, high] = row.load(simd);
        totals = [totals[0] + low * value, totals[1] + high * value];
    }
    total.store(totals);
}

/// Four matrices. At `[j][i]`, over the rows where column `j` has a number, they hold the count of
/// column `i`, its sum, its sum of squares, and its sum of products with `j`, all about the centres.
#[inline(always)]
pub fn pairs<S: Simd>(simd: S, columns: &[Centred], rows: usize) -> Vec<f64> {
    let width = columns.len();
    if width == 0 {
        return Vec::new();
    }
    let (blocks, words) = (width.div_ceil(LANES), rows.div_ceil(64));
    let mut present = vec![0u64; width * words];
    let mut totals = vec![[Lanes::default(); 3]; blocks * width];
    let mut tiles = vec![[Lanes::default(); TILE_ROWS]; blocks];
    let every_row = std::array::from_fn(|row| row as u8);
    let mut given = vec![Given { count: 0, rows: every_row, values: [0.0; TILE_ROWS] }; width];
    // All columns without gaps have the sums and squares of the first.
    let first_full = columns.iter().position(|column| column.count == rows);
    let summed_at = |j: usize| first_full.filter(|_| columns[j].count == rows).unwrap_or(j);
    for start in (0..rows).step_by(TILE_ROWS) {
        for (j, (column, given)) in columns.iter().zip(&mut given).enumerate() {
            let (cells, tile) = (&column.cells[start..rows.min(start + TILE_ROWS)], &mut tiles[j / LANES]);
            if column.count == rows {
                for ((row, value), &cell) in tile.iter_mut().zip(&mut given.values).zip(cells) {
                    *value = f64::from_ne_bytes(cell) - column.centre;
                    row.0[j % LANES] = *value;
                }
                given.count = cells.len();
                continue;
            }
            tile.iter_mut().for_each(|row| row.0[j % LANES] = 0.0);
            let mut found = 0;
            for (word, cells) in cells.chunks(64).enumerate() {
                let is_given = |cell| u64::from(!f64::from_ne_bytes(cell).is_nan());
                let mut bits = (0..).zip(cells).fold(0, |bits, (bit, &cell)| bits | is_given(cell) << bit);
                present[j * words + start / 64 + word] = bits;
                while bits != 0 {
                    let bit = bits.trailing_zeros() as usize;
                    let (row, value) = (word * 64 + bit, f64::from_ne_bytes(cells[bit]) - column.centre);
                    (tile[row].0[j % LANES], given.rows[found], given.values[found]) =
                        (value, row as u8, value);
                    (found, bits) = (found + 1, bits & (bits - 1));
                }
            }
            given.count = found;
        }
        for (block, (tile, totals)) in tiles.iter().zip(totals.chunks_mut(width)).enumerate() {
            for (j, (total, given)) in totals.iter_mut().zip(&given).enumerate() {
                if summed_at(j) == j {
                    add_given(simd, total, tile, given);
                } else if block <= j / LANES {
                    add_products(simd, &mut total[2], tile, &given.values[..given.count]);
                }
            }
        }
    }
    let mut matrices = vec![0.0; 4 * width * width];
    let total = |matrix: usize, j: usize, i: usize| totals[i / LANES * width + j][matrix].0[i % LANES];
    for (j, own) in present.chunks(words).enumerate() {
        for (i, other) in present.chunks(words).enumerate().take(j + 1) {
            let both = match columns[j].count.max(columns[i].count) == rows {
                true => columns[j].count.min(columns[i].count) as u64,
                false => own.iter().zip(other).map(|(a, b)| u64::from((a & b).count_ones())).sum(),
            };
            for (row, at) in [(j, i), (i, j)] {
                let (sum, squares) = (total(0, summed_at(row), at), total(1, summed_at(row), at));
                for (matrix, value) in [both as f64, sum, squares, total(2, j, i)].into_iter().enumerate() {
                    matrices[(matrix * width + row) * width + at] = value;
                }
            }
        }
    }
    matrices
}
