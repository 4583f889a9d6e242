//! Reading the cells that `Plan::hints` name while their window is at hand, to sign its rows.

use fearless_simd::Simd;

use super::DOUBT;
use super::bits::Positions;
use super::columns::{Fields, Window};
use super::deposit::Pattern;
use super::probe::Probe;
use crate::plan::Plan;
use crate::strata::{UNSIGNED, sign};

#[derive(Default)]
pub struct Signer<'a> {
    /// For each hint.
    columns: Vec<(Pattern, Probe<'a>)>,
    markers: Vec<u64>,
    found: Positions,
    fields: Fields,
    arrays: [Vec<u8>; 2],
}

impl<'a> Signer<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let width = plan.columns.len() + plan.trailing;
        let column =
            |at: usize| (Pattern::new(width, |index| index == at), Probe::new(plan, &plan.columns[at]));
        Self { columns: plan.hints.iter().map(|hint| column(hint.column)).collect(), ..Self::default() }
    }

    /// Signs the rows that are not in doubt, unless some row lacks a field. `signatures` come `UNSIGNED`.
    #[inline(always)]
    pub(super) fn sign<S: Simd>(&mut self, simd: S, window: Window, verdicts: &[u8], signatures: &mut [u64]) {
        let Self { columns, markers, found, fields, arrays } = self;
        for (hint, (pattern, probe)) in window.plan.hints.iter().zip(columns) {
            window.grid.select(simd, pattern, markers);
            found.find(simd, markers, verdicts.len());
            if found.list().len() != verdicts.len() {
                return signatures.fill(UNSIGNED);
            }
            fields.starts.clear();
            fields.starts.extend_from_slice(found.list());
            window.grid.move_to_ends(markers);
            found.find(simd, markers, verdicts.len());
            fields.lens.clear();
            fields.lens.extend(found.list().iter().zip(&fields.starts).map(|(end, start)| end - start));
            sign(
                hint,
                signatures,
                arrays,
                #[inline(always)]
                |reading, array| fields.read(simd, window, (hint.column, reading), probe, array),
            );
        }
        for (signature, &verdict) in signatures.iter_mut().zip(verdicts) {
            *signature = if verdict == DOUBT { UNSIGNED } else { *signature };
        }
    }
}
