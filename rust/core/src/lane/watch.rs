//! Telling quickly that a cell is none of the `Plan::watched` texts.

use crate::hash::{ODD, hash, leading_zeros};
use crate::plan::Plan;
use crate::record;

const PLACE_BITS: u32 = 17;

/// A bit for each of some hashes. Few are set, so few other hashes pass.
struct Sieve(Box<[u64; 1 << PLACE_BITS >> 6]>);

impl Sieve {
    fn new(hashes: impl Iterator<Item = u64>) -> Self {
        let mut bits = Box::new([0; _]);
        hashes.map(Self::place).for_each(|place| bits[place / 64] |= 1 << (place % 64));
        Self(bits)
    }

    #[inline(always)]
    fn place(hash: u64) -> usize {
        (hash.wrapping_mul(ODD) >> (64 - PLACE_BITS)) as usize
    }

    #[inline(always)]
    fn passes(&self, hash: u64) -> bool {
        self.0[Self::place(hash) / 64] >> (Self::place(hash) % 64) & 1 != 0
    }
}

pub struct Watch {
    /// Of the last bytes of each text: as many as the shortest has, up to eight.
    tails: Sieve,
    /// Drops from a word the bytes before a tail.
    shift: u32,
    texts: Sieve,
}

impl Watch {
    pub fn new(texts: &[String]) -> Self {
        let texts = texts.iter().map(|text| &text.as_bytes()[leading_zeros(text.as_bytes(), text.len())..]);
        let len = texts.clone().map(<[u8]>::len).min().unwrap_or(8).clamp(1, 8);
        let tail =
            |text: &[u8]| text.iter().rev().take(len).fold(0, |word, &byte| word << 8 | u64::from(byte));
        Self {
            tails: Sieve::new(texts.clone().map(tail)),
            shift: 64 - 8 * len as u32,
            texts: Sieve::new(texts.map(|text| hash(text, text.len()))),
        }
    }

    /// A first look at the field that ends at `end`, which needs no start. Padding and quotes pass.
    #[inline(always)]
    pub fn may_end(&self, data: &[u8], end: usize) -> bool {
        let word = data.get(end.wrapping_sub(8)..end).and_then(|bytes| bytes.first_chunk());
        let word = word.map_or(0, |&bytes| u64::from_le_bytes(bytes));
        word < u64::from(b'#') << 56 || self.tails.passes(word >> self.shift)
    }

    /// Whether the field `data[..len]` may be watched.
    #[inline(always)]
    pub fn may_hold(&self, data: &[u8], len: usize, plan: &Plan) -> bool {
        record::with_text(data, len, plan, |text, len| {
            let zeros = leading_zeros(text, len);
            self.texts.passes(hash(&text[zeros..], len - zeros))
        })
    }
}
