//! Reading the cells that `Plan::hints` name while their window is at hand, to sign its rows.

use fearless_simd::Simd;

use super::DOUBT;
use super::bands::{Bands, UNPLACED};
use super::columns::{Fields, Reading, Source, Window};
use super::deposit::Pattern;
use crate::hash::hash;
use crate::plan::{Hint, Plan};
use crate::strata::{UNSIGNED, coarse_cells, sign};

/// Stands for every text that a hint does not list.
const OTHER_TEXT: u64 = 1;

struct Hinted<'a> {
    hint: &'a Hint,
    pattern: Pattern,
    source: Source<'a>,
    bands: Option<Bands>,
    /// The hashes of the hint's texts.
    listed: Vec<u64>,
}

#[derive(Default)]
pub struct Signer<'a> {
    columns: Vec<Hinted<'a>>,
    fields: Fields,
    arrays: [Vec<u8>; 2],
    bands: Vec<u64>,
    unplaced: Vec<usize>,
}

impl<'a> Signer<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let hinted = |hint: &'a Hint| Hinted {
            hint,
            pattern: Pattern::new(plan.columns.len() + plan.trailing, |index| index == hint.column),
            source: Source::new(plan, hint.column),
            bands: Bands::new(hint, plan).filter(|_| hint.reading == Reading::Number),
            listed: hint.texts.iter().map(|text| hash(text.as_bytes(), text.len())).collect(),
        };
        Self { columns: plan.hints.iter().map(hinted).collect(), ..Self::default() }
    }

    /// Signs the rows that are not in doubt, unless some row lacks a field. `signatures` come `UNSIGNED`.
    #[inline(always)]
    pub(super) fn sign<S: Simd>(&mut self, simd: S, window: Window, verdicts: &[u8], signatures: &mut [u64]) {
        let (Self { columns, fields, arrays, bands, unplaced }, grid) = (self, window.grid);
        for Hinted { hint, pattern, source, bands: placer, listed } in columns {
            fields.pick(simd, grid, pattern, verdicts.len());
            if fields.starts.len() != verdicts.len() {
                return signatures.fill(UNSIGNED);
            }
            if let Some(placer) = placer {
                place(placer, window, fields, bands, unplaced);
            }
            let mut cells: &[[u8; 8]] = &[];
            if !fields.starts.is_empty() {
                cells = coarse_cells(
                    hint,
                    arrays,
                    #[inline(always)]
                    |reading, array| fields.read(simd, window, reading, source, array),
                );
            }
            let cells = cells.iter().map(|&cell| u64::from_ne_bytes(cell));
            if placer.is_some() {
                unplaced.iter().zip(cells).for_each(|(&row, cell)| bands[row] = cell);
                sign(signatures, bands.iter().copied());
            } else if !listed.is_empty() && grid.sorted.is_ascii {
                let is_listed = |cell| listed.iter().fold(cell == 0, |found, &each| found | (each == cell));
                sign(signatures, cells.map(|cell| if is_listed(cell) { cell } else { OTHER_TEXT }));
            } else {
                sign(signatures, cells);
            }
        }
        for (signature, &verdict) in signatures.iter_mut().zip(verdicts) {
            *signature = if verdict == DOUBT { UNSIGNED } else { *signature };
        }
    }
}

/// Fills `bands`, and narrows `fields` to those of the rows that are left `unplaced`.
#[inline(always)]
fn place(
    placer: &Bands,
    window: Window,
    fields: &mut Fields,
    bands: &mut Vec<u64>,
    unplaced: &mut Vec<usize>,
) {
    let Fields { starts, lens, .. } = fields;
    bands.resize(starts.len(), UNPLACED);
    unplaced.resize(starts.len(), 0);
    let mut left = 0;
    for (row, (band, (&start, &len))) in bands.iter_mut().zip(starts.iter().zip(&*lens)).enumerate() {
        *band = placer.of(window.data, &window.grid.sorted.digits, start, len);
        unplaced[left] = row;
        left += usize::from(*band == UNPLACED);
    }
    unplaced.truncate(left);
    for (place, &row) in unplaced.iter().enumerate() {
        (starts[place], lens[place]) = (starts[row], lens[row]);
    }
    starts.truncate(left);
    lens.truncate(left);
}
