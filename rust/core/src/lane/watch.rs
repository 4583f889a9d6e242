//! Telling quickly that a cell is none of the `Plan::watched` texts.

use crate::hash::{ODD, leading_zeros, word};
use crate::record;

const PLACE_BITS: u32 = 18;

/// A bit for each hash of a text's two ends. Few are set, so few other texts pass.
pub struct Watch(Box<[u64; 1 << PLACE_BITS >> 6]>);

#[inline(always)]
fn place(first: u64, last: u64) -> usize {
    (first.wrapping_add(last.rotate_left(29)).wrapping_mul(ODD) >> (64 - PLACE_BITS)) as usize
}

#[inline(always)]
fn place_of(text: &[u8], len: usize) -> usize {
    let start = leading_zeros(text, len);
    let tail = start.max(len.saturating_sub(8));
    place(word(&text[start..], len - start), word(&text[tail..], len - tail))
}

impl Watch {
    pub fn new(texts: &[String]) -> Self {
        let mut bits = Box::new([0; _]);
        for place in texts.iter().map(|text| place_of(text.as_bytes(), text.len())) {
            bits[place / 64] |= 1 << (place % 64);
        }
        Self(bits)
    }

    /// Whether the field `data[..len]` may be watched.
    #[inline(always)]
    pub fn may_hold(&self, data: &[u8], len: usize) -> bool {
        let place = match (data[..len].first_chunk::<8>(), data[..len].last_chunk::<8>()) {
            (Some(&first @ [b'1'..=u8::MAX, ..]), Some(&last @ [.., b'#'..=u8::MAX])) => {
                place(u64::from_le_bytes(first), u64::from_le_bytes(last))
            }
            _ => record::with_text(data, len, place_of),
        };
        self.0[place / 64] >> (place % 64) & 1 != 0
    }
}
