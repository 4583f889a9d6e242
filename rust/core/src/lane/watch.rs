//! Telling quickly that a cell is none of the `Plan::watched` texts.

use crate::hash::{hash, leading_zeros};

pub struct Watch {
    /// A bit for each of some hashes. Few are set, so few other texts pass.
    bits: Vec<u64>,
}

impl Watch {
    pub fn new(texts: &[String]) -> Self {
        let mut watch = Self { bits: vec![0; (texts.len() * 4).next_power_of_two().min(1 << 18)] };
        for text in texts {
            let place = watch.place(text.as_bytes(), text.len());
            watch.bits[place / 64] |= 1 << (place % 64);
        }
        watch
    }

    #[inline(always)]
    fn place(&self, text: &[u8], len: usize) -> usize {
        let zeros = if text.first() == Some(&b'0') { leading_zeros(text, len) } else { 0 };
        hash(&text[zeros..], len - zeros) as usize & (self.bits.len() * 64 - 1)
    }

    /// Whether `text[..len]` may be watched, or may be an id that became a number such as `8.00E+06`.
    #[inline(always)]
    pub fn may_hold(&self, text: &[u8], len: usize) -> bool {
        let place = self.place(text, len);
        self.bits[place / 64] >> (place % 64) & 1 != 0
            || text[..len].last_chunk::<4>().is_some_and(|end| end[..3].contains(&b'+'))
    }
}
