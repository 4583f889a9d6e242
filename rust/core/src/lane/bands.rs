//! Placing plain decimals among some edges by their first digits, which is much faster than parsing them.
//!
//! Like the lane, this only accepts: a number in any other form, or near an edge, is left to be parsed.

use crate::hash::word;
use crate::plan::{Hint, Plan};

/// The band of a cell that is left to be parsed.
pub const UNPLACED: u64 = 0;
/// A field's place in a bit stream can be read in one word up to this length.
const LONGEST: u32 = 56;

pub struct Bands {
    decimal: u8,
    /// For each edge, the ranks of the floats just below and just above it.
    edges: Vec<(u64, u64)>,
}

/// Rises with the value of a plain decimal: its count of whole digits, and then its first seven bytes.
#[inline(always)]
fn rank(text: &[u8], len: usize, whole: usize) -> u64 {
    let mark = 0xFFu64.unbounded_shl(8 * whole.min(8) as u32);
    let digits = word(text, len.min(7)) & 0x0F0F_0F0F_0F0F_0F0F & !mark;
    (whole.min(255) as u64) << 56 | digits.swap_bytes() >> 8
}

fn rank_of(value: f64) -> u64 {
    if value <= 0.0 {
        return 0;
    }
    let text = value.to_string();
    rank(text.as_bytes(), text.len(), text.find('.').unwrap_or(text.len()))
}

impl Bands {
    /// `None` if some text that stands for no value could pass for a plain decimal.
    pub fn new(hint: &Hint, plan: &Plan) -> Option<Self> {
        let missing = plan.missing_in(&plan.columns[hint.column]);
        let edges = hint.edges.iter().map(|edge| (rank_of(edge.next_down()), rank_of(edge.next_up())));
        let may_pass = |text: &String| text.starts_with(|first: char| first.is_ascii_digit());
        (!missing.iter().any(may_pass)).then(|| Self { decimal: plan.decimal, edges: edges.collect() })
    }

    /// The band of a field, as `strata::into_bands` numbers them. `digits` has a bit for each byte of `data`.
    #[inline(always)]
    pub fn of(&self, data: &[u8], digits: &[u64], start: u32, len: u32) -> u64 {
        let (index, text) = (start as usize / 64, &data[start as usize..]);
        let next = digits.get(index + 1).copied().unwrap_or(0);
        let digits = ((u128::from(next) << 64 | u128::from(digits[index])) >> (start % 64)) as u64;
        let (len, is_short) = (len.min(LONGEST), len <= LONGEST);
        let others = !digits & ((1 << len) - 1);
        let whole = (others | 1 << len).trailing_zeros();
        let has_fraction =
            others.is_power_of_two() & (text[whole as usize] == self.decimal) & (whole + 1 < len);
        let is_unpadded = (whole == 1) | ((whole > 1) & (text[0] != b'0'));
        let rank = rank(text, len as usize, whole as usize);
        let (mut band, mut is_sure) = (1, is_short & is_unpadded & ((others == 0) | has_fraction));
        for &(below, above) in &self.edges {
            band += 2 * u64::from(rank > above);
            is_sure &= (rank < below) | (rank > above);
        }
        std::hint::select_unpredictable(is_sure, band, UNPLACED)
    }
}
