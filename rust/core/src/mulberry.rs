//! mulberry32, bit for bit as in JavaScript.
//!
//! The state after `n` draws is `seed + n * STEP`, so any draw ahead can be looked at in O(1).

const STEP: u32 = 0x6D2B_79F5;

#[derive(Clone, Copy, Debug)]
pub struct Mulberry32 {
    state: u32,
}

impl Mulberry32 {
    pub fn new(seed: u32) -> Self {
        Self { state: seed }
    }

    /// What the draw after `skipped` others would give.
    #[inline(always)]
    pub fn peek(self, skipped: u32) -> u32 {
        let state = self.state.wrapping_add(STEP.wrapping_mul(skipped.wrapping_add(1)));
        let mut t = (state ^ state >> 15).wrapping_mul(state | 1);
        t ^= t.wrapping_add((t ^ t >> 7).wrapping_mul(t | 61));
        t ^ t >> 14
    }

    #[inline(always)]
    pub fn skip(&mut self, draws: u32) {
        self.state = self.state.wrapping_add(STEP.wrapping_mul(draws));
    }

    #[inline(always)]
    pub fn draw(&mut self) -> u32 {
        let value = self.peek(0);
        self.skip(1);
        value
    }

    /// A number in `0..n`, for `n` up to 2^32.
    #[inline(always)]
    pub fn below(&mut self, n: u64) -> u64 {
        (u64::from(self.draw()) * n) >> 32
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for i in (1..items.len()).rev() {
            items.swap(i, self.below(i as u64 + 1) as usize);
        }
    }
}
