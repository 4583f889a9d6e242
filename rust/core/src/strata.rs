//! Giving each row its stratum, which only the caller can decide.
//!
//! `Plan::hints` say what that decision depends on. The threads turn those cells into a signature for
//! each row, and the caller is asked only about rows whose signature is new.

use hashbrown::HashTable;

use crate::batch::Batch;
use crate::check::Verdict;
use crate::error::HostError;
use crate::hash::ODD;
use crate::lane::columns::{Reading, columns};
use crate::piece::{Cutter, Piece};
use crate::plan::Hint;

/// The signature of a row that has been given none.
pub const UNSIGNED: u64 = 0;
/// Past so many signatures, the caller is asked each time.
const MOST_KNOWN: usize = 1 << 18;
const NO_BAND: [u8; 8] = [0; 8];
const LANES: usize = 32;

/// Gives the stratum of each row of a batch.
pub type Assign = dyn Fn(&Batch) -> Result<Vec<u16>, HostError> + Send + Sync;

pub struct Stratifier {
    assign: Box<Assign>,
    /// Whether the stratum of a positive row depends on more than the hints.
    asks_positives: bool,
    known: HashTable<(u64, u16)>,
    strata: Vec<u16>,
}

impl Stratifier {
    pub fn new(assign: Box<Assign>, asks_positives: bool) -> Self {
        Self { assign, asks_positives, known: HashTable::new(), strata: Vec::new() }
    }

    /// A number for each row of `piece`. That of a row which is not valid is zero.
    pub(crate) fn strata(
        &mut self,
        data: &[u8],
        piece: &Piece,
        first_id: u64,
        cutter: &mut Cutter,
    ) -> Result<&[u16], HostError> {
        let signature = |row: usize| piece.signatures.get(row).copied().unwrap_or(UNSIGNED);
        let is_typical = |verdict: u8| !(self.asks_positives && verdict == Verdict::Positive as u8);
        let mut new = Vec::new();
        self.strata.clear();
        self.strata.resize(piece.verdicts.len(), 0);
        for (row, (stratum, &verdict)) in self.strata.iter_mut().zip(&piece.verdicts).enumerate() {
            if verdict <= Verdict::Unlabelled as u8 {
                let signature = signature(row);
                match self.known.find(signature, |known| known.0 == signature) {
                    Some(known) if is_typical(verdict) => *stratum = known.1,
                    _ => new.push(row),
                }
            }
        }
        if !new.is_empty() {
            let assigned = (self.assign)(&batch_of(&new, data, piece, first_id, cutter))?;
            for (row, stratum) in new.into_iter().zip(assigned) {
                self.strata[row] = stratum;
                if is_typical(piece.verdicts[row]) && self.known.len() < MOST_KNOWN {
                    let signature = signature(row);
                    let entry = self.known.entry(signature, |known| known.0 == signature, |known| known.0);
                    entry.or_insert((signature, stratum));
                }
            }
        }
        Ok(&self.strata)
    }
}

fn batch_of(rows: &[usize], data: &[u8], piece: &Piece, first_id: u64, cutter: &mut Cutter) -> Batch {
    let mut batch = Batch::default();
    for &row in rows {
        batch.data.extend_from_slice(&data[cutter.record(data, piece, row)]);
        batch.data.push(b'\n');
        batch.ends.push(batch.data.len() as u32);
        batch.ids.push(first_id + row as u64);
        batch.verdicts.push(piece.verdicts[row]);
    }
    batch
}

/// Signs the valid rows of `piece` that the lane has not.
pub(crate) fn sign_the_rest(data: &[u8], piece: &mut Piece, cutter: &mut Cutter) {
    piece.signatures.resize(piece.verdicts.len(), UNSIGNED);
    if piece.signatures.iter().fold(1, |all, signature| all & signature) != 0 {
        return;
    }
    let is_due =
        |&row: &usize| piece.signatures[row] == UNSIGNED && piece.verdicts[row] <= Verdict::Unlabelled as u8;
    let rows: Vec<_> = (0..piece.verdicts.len()).filter(is_due).collect();
    let (batch, plan) = (batch_of(&rows, data, piece, 0, cutter), cutter.plan);
    let mut signatures = vec![UNSIGNED; rows.len()];
    for hint in &plan.hints {
        let mut arrays = Default::default();
        let cells = coarse_cells(hint, &mut arrays, |reading, cells| {
            *cells = columns(plan, &batch.data, rows.len(), &[(hint.column, reading)]).remove(0);
        });
        sign(&mut signatures, cells.iter().map(|&cell| u64::from_ne_bytes(cell)));
    }
    rows.into_iter().zip(signatures).for_each(|(row, signature)| piece.signatures[row] = signature);
}

/// Works a cell into each signature, which becomes odd.
#[inline(always)]
pub(crate) fn sign(signatures: &mut [u64], cells: impl Iterator<Item = u64>) {
    for (signature, cell) in signatures.iter_mut().zip(cells) {
        *signature = signature.wrapping_add(cell).wrapping_mul(ODD).rotate_left(32) | 1;
    }
}

/// All that matters of each cell of a hint's column. `read` fills an empty array with that column.
#[inline(always)]
pub(crate) fn coarse_cells<'a>(
    hint: &Hint,
    [cells, texts]: &'a mut [Vec<u8>; 2],
    mut read: impl FnMut(Reading, &mut Vec<u8>),
) -> &'a [[u8; 8]] {
    cells.clear();
    read(hint.reading, cells);
    let cells = cells.as_chunks_mut::<8>().0;
    match hint.reading {
        Reading::Moment => into_bands(cells, &hint.edges, |cell| match i64::from_ne_bytes(cell) {
            i64::MIN => f64::NAN,
            micros => micros as f64,
        }),
        Reading::Number => into_bands(cells, &hint.edges, f64::from_ne_bytes),
        _ => {}
    }
    // A cell that is no number may be missing or may be a mistake, so its text stands for it.
    if hint.reading == Reading::Number && cells.iter().fold(false, |any, &cell| any | (cell == NO_BAND)) {
        texts.clear();
        read(Reading::Written, texts);
        let pairs = cells.iter_mut().zip(texts.as_chunks().0);
        pairs.for_each(|(cell, &text)| *cell = if *cell == NO_BAND { text } else { *cell });
    }
    cells
}

/// Numbers each edge, and each stretch between two, from one.
#[inline(always)]
fn into_bands(cells: &mut [[u8; 8]], edges: &[f64], value: impl Fn([u8; 8]) -> f64) {
    for cells in cells.chunks_mut(LANES) {
        let mut values = [0.0; LANES];
        values.iter_mut().zip(&*cells).for_each(|(slot, &cell)| *slot = value(cell));
        let mut bands = values.map(|value| u64::from(!value.is_nan()));
        for &edge in edges {
            for (band, &value) in bands.iter_mut().zip(&values) {
                *band += u64::from(value >= edge) + u64::from(value > edge);
            }
        }
        cells.iter_mut().zip(bands).for_each(|(cell, band)| *cell = band.to_ne_bytes());
    }
}
