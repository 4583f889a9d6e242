//! Bit streams: one bit for each byte of a window, lowest bit first.
//!
//! A *class* has a bit on each byte of some sort, such as a digit. A set of *markers* has at most
//! one bit in each field, and moving them all costs a few operations per 64 bytes, however many
//! fields there are. The loops are plain so that the compiler vectorises them for each kernel,
//! which it can only do if they are inlined into the dispatched function.

/// Sets `target` to `make(a, b)`, word by word.
#[inline(always)]
pub fn combine(target: &mut Vec<u64>, a: &[u64], b: &[u64], make: impl Fn(u64, u64) -> u64) {
    target.resize(a.len().min(b.len()), 0);
    update2(target, a, b, |_, a, b| make(a, b));
}

/// `target = change(target, other)`, word by word.
#[inline(always)]
pub fn update(target: &mut [u64], other: &[u64], change: impl Fn(u64, u64) -> u64) {
    for (word, &other) in target.iter_mut().zip(other) {
        *word = change(*word, other);
    }
}

/// `target = change(target, a, b)`, word by word.
#[inline(always)]
pub fn update2(target: &mut [u64], a: &[u64], b: &[u64], change: impl Fn(u64, u64, u64) -> u64) {
    for ((word, &a), &b) in target.iter_mut().zip(a).zip(b) {
        *word = change(*word, a, b);
    }
}

/// Whether any marker stands on a byte that is not in `class`.
#[inline(always)]
pub fn any_outside(markers: &[u64], class: &[u64]) -> bool {
    markers.iter().zip(class).fold(0, |any, (markers, class)| any | markers & !class) != 0
}

/// `word` moved on by one byte, given the word before it.
#[inline(always)]
pub fn advanced(word: u64, before: u64) -> u64 {
    word << 1 | before >> 63
}

/// What one move hands from each word to the next.
#[derive(Default)]
pub struct Carry(u64);

impl Carry {
    /// Moves each marker that stands on `class` on by one byte.
    #[inline(always)]
    pub fn step(&mut self, markers: u64, class: u64) -> u64 {
        let moving = markers & class;
        markers ^ moving | advanced(moving, std::mem::replace(&mut self.0, moving))
    }

    /// Moves each marker to the first byte that is not in `class`, by letting an addition carry it.
    ///
    /// A carry crosses one word boundary at most, so no word of `class` may be all ones.
    #[inline(always)]
    pub fn run(&mut self, markers: u64, class: u64) -> u64 {
        let sum = markers.wrapping_add(class);
        sum.wrapping_add(std::mem::replace(&mut self.0, class & !sum) >> 63) & !class
    }
}

#[inline(always)]
pub fn step(markers: &mut [u64], class: &[u64]) {
    let mut carry = Carry::default();
    markers.iter_mut().zip(class).for_each(|(word, &class)| *word = carry.step(*word, class));
}

#[inline(always)]
pub fn run(markers: &mut [u64], class: &[u64]) {
    let mut carry = Carry::default();
    markers.iter_mut().zip(class).for_each(|(word, &class)| *word = carry.run(*word, class));
}

/// Each bit becomes the parity of the bits up to and including it.
#[inline(always)]
pub fn prefix_parity(mut word: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        word ^= word << shift;
    }
    word
}

/// The position of each set bit.
#[derive(Default)]
pub struct Positions {
    /// Only ever grows, so that it is never cleared.
    list: Vec<u32>,
    len: usize,
}

impl Positions {
    /// `expected`, about how many bits are set, only picks the fastest way.
    #[inline(always)]
    pub fn find(&mut self, bits: &[u64], expected: usize) {
        if self.list.len() < bits.len() * 64 + 64 {
            self.list.resize(bits.len() * 64 + 64, 0);
        }
        self.len = 0;
        match (expected * 16).div_ceil(bits.len()) {
            _ if expected < 4 => {
                for (index, chunk) in bits.chunks(16).enumerate() {
                    if any(chunk) {
                        self.append::<1>(chunk, index * 16);
                    }
                }
            }
            ..=12 if self.append_singles(bits) => {}
            ..=12 => self.append::<1>(bits, 0),
            13..=28 => self.append::<2>(bits, 0),
            _ => self.append::<4>(bits, 0),
        }
    }

    /// Succeeds if no word has two bits, as when rows are longer than 64 bytes.
    #[inline(always)]
    fn append_singles(&mut self, bits: &[u64]) -> bool {
        if bits.iter().fold(0, |any, word| any | word & word.wrapping_sub(1)) != 0 {
            return false;
        }
        let (list, mut len) = (&mut self.list[..bits.len()], 0);
        for (index, words) in bits.as_chunks::<8>().0.iter().enumerate() {
            let slots: &mut [u32; 8] = list[len..].first_chunk_mut().expect("a word adds one at most");
            let mut taken = 0;
            for (at, &word) in words.iter().enumerate() {
                slots[taken] = (index * 8 + at) as u32 * 64 + word.trailing_zeros();
                taken += usize::from(word != 0);
            }
            len += taken;
        }
        self.len = len;
        true
    }

    /// Writes `N` positions at a time: writing past the count is cheaper than a mispredicted branch.
    #[inline(always)]
    fn append<const N: usize>(&mut self, bits: &[u64], first_word: usize) {
        let (list, mut len, mut base) = (self.list.as_mut_slice(), self.len, first_word as u32 * 64);
        for &word in bits {
            let (end, mut word) = (len + word.count_ones() as usize, word);
            loop {
                for slot in &mut list[len..len + N] {
                    *slot = base + word.trailing_zeros();
                    word &= word.wrapping_sub(1);
                }
                len += N;
                if len >= end {
                    break;
                }
            }
            (len, base) = (end, base + 64);
        }
        self.len = len;
    }

    #[inline(always)]
    pub fn list(&self) -> &[u32] {
        &self.list[..self.len]
    }
}

/// Whether any bit is set.
#[inline(always)]
pub fn any(bits: &[u64]) -> bool {
    bits.iter().fold(0, |any, word| any | word) != 0
}

#[inline(always)]
pub fn count(bits: &[u64]) -> usize {
    bits.iter().map(|word| word.count_ones() as usize).sum()
}
