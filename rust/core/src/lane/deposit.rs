//! Picking out the fields of some columns, 64 bytes at a time.
//!
//! The fields that start in a word belong to consecutive columns. Given the column of the first,
//! a table says which of them are wanted, and a bit deposit spreads that over their start bits.

use fearless_simd::Simd;

use super::bits::prefix_parity;

/// For each count of fields that a row has had so far: which of the next 64 fields are wanted.
pub struct Pattern(Vec<u64>);

impl Pattern {
    /// Looks a phase up. One past the row's width belongs to a row that is in doubt anyway.
    #[inline(always)]
    fn lookup(&self) -> impl Fn(u32) -> u64 {
        let table = self.0.as_slice();
        let last = table.len().checked_sub(1).expect("a pattern is never empty");
        // SAFETY: the index is at most `last`, since it has only bits of that.
        move |phase| unsafe { *table.get_unchecked(phase as usize & last) }
    }

    pub fn new(width: usize, wanted: impl Fn(usize) -> bool) -> Self {
        let bit = |field: usize| u64::from(wanted(field % width));
        let first = (0..64).fold(0, |word, field| word | bit(field) << field);
        let next = |word: &mut u64, field| Some(std::mem::replace(word, *word >> 1 | bit(field + 64) << 63));
        Self((0..(width + 1).next_power_of_two()).scan(first, next).collect())
    }
}

#[derive(Default)]
pub struct Depositor {
    /// For the portable deposit: in each of six rounds, the bits that travel 1, 2, 4... places.
    moves: [Vec<u64>; 6],
    scratch: [Vec<u64>; 2],
}

impl Depositor {
    /// Readies `deposit` for these start bits.
    #[inline(always)]
    pub fn prepare<S: Simd>(&mut self, simd: S, starts: &[u64]) {
        if hardware::token(simd).is_some() {
            return;
        }
        let [left, gaps] = &mut self.scratch;
        starts.clone_into(left);
        gaps.clear();
        gaps.extend(starts.iter().map(|word| !word << 1));
        for (round, moves) in self.moves.iter_mut().enumerate() {
            moves.resize(starts.len(), 0);
            for ((moving, left), gaps) in moves.iter_mut().zip(&mut *left).zip(&mut *gaps) {
                let odd = prefix_parity(*gaps);
                *moving = odd & *left;
                *left = *left ^ *moving | *moving >> (1 << round);
                *gaps &= !odd;
            }
        }
    }

    /// Sets `markers` to the wanted ones among `starts`. `phases` indexes the pattern for each word.
    #[inline(always)]
    pub fn deposit<S: Simd>(
        &self,
        simd: S,
        pattern: &Pattern,
        phases: &[u32],
        starts: &[u64],
        markers: &mut Vec<u64>,
    ) {
        markers.resize(starts.len(), 0);
        let wanted = pattern.lookup();
        if let Some(token) = hardware::token(simd) {
            let inputs = phases.as_chunks::<8>().0.iter().zip(starts.as_chunks::<8>().0);
            for (words, (phases, starts)) in markers.as_chunks_mut::<8>().0.iter_mut().zip(inputs) {
                for at in 0..8 {
                    words[at] = hardware::deposit(token, wanted(phases[at]), starts[at]);
                }
            }
            return;
        }
        for (word, &phase) in markers.iter_mut().zip(phases) {
            *word = wanted(phase);
        }
        let moves: [&[u64]; 6] = std::array::from_fn(|round| &self.moves[round][..starts.len()]);
        for (index, (word, starts)) in markers.iter_mut().zip(starts).enumerate() {
            for round in (0..6).rev() {
                *word ^= (*word ^ *word << (1 << round)) & moves[round][index];
            }
            *word &= starts;
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod hardware {
    use std::arch::x86_64::{__cpuid, _pdep_u64};
    use std::sync::atomic::{AtomicU8, Ordering};

    use fearless_simd::{Avx2, Simd};

    /// AMD's CPUs before Zen 3 have PDEP, but take hundreds of cycles over it.
    #[cold]
    #[allow(unused_unsafe, reason = "`__cpuid` is safe only in newer compilers")]
    fn is_fast() -> bool {
        // SAFETY: every x86-64 CPU has these two leaves of CPUID.
        let (vendor, signature) = unsafe { (__cpuid(0).ebx.to_le_bytes(), __cpuid(1).eax) };
        let family = (signature >> 8 & 0xF) + (signature >> 20 & 0xFF);
        &vendor == b"Genu" || family >= 0x19
    }

    #[inline(always)]
    pub fn token<S: Simd>(simd: S) -> Option<Avx2> {
        // Not a lock, which a fork could leave held: 0 is unknown, 1 slow, 2 fast.
        static SPEED: AtomicU8 = AtomicU8::new(0);
        let token = simd.level().as_avx2()?;
        if SPEED.load(Ordering::Relaxed) == 0 {
            SPEED.store(1 + u8::from(is_fast()), Ordering::Relaxed);
        }
        (SPEED.load(Ordering::Relaxed) == 2).then_some(token)
    }

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn deposit(_token: Avx2, bits: u64, places: u64) -> u64 {
            _pdep_u64(bits, places)
        }
    );
}

#[cfg(not(target_arch = "x86_64"))]
mod hardware {
    use std::convert::Infallible;

    pub fn token<S>(_: S) -> Option<Infallible> {
        None
    }

    pub fn deposit(token: Infallible, _: u64, _: u64) -> u64 {
        match token {}
    }
}
