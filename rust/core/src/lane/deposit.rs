//! Picking out the fields of some columns, 64 bytes at a time.
//!
//! The fields that start in a word belong to consecutive columns. Given the column of the first,
//! a table says which of them are wanted, and a bit deposit spreads that over their start bits.
//! A CPU with no quick deposit works it out in six rounds or, if the columns are few, walks through them.

use fearless_simd::prelude::*;

use super::bits::{Words, load, prefix_parity, update};

/// A walk through more columns takes longer than the rounds do.
const MOST_WALKED: usize = 24;

pub struct Pattern {
    /// For each count of fields that a row has had so far: which of the next 64 fields are wanted.
    table: Vec<u64>,
    width: usize,
}

impl Pattern {
    /// Looks a phase up. One past the row's width belongs to a row that is in doubt anyway.
    #[inline(always)]
    fn lookup(&self) -> impl Fn(u32) -> u64 {
        let table = self.table.as_slice();
        let last = table.len().checked_sub(1).expect("a pattern is never empty");
        // SAFETY: the index is at most `last`, since it has only bits of that.
        move |phase| unsafe { *table.get_unchecked(phase as usize & last) }
    }

    pub fn new(width: usize, wanted: impl Fn(usize) -> bool) -> Self {
        let bit = |field: usize| u64::from(wanted(field % width));
        let first = (0..64).fold(0, |word, field| word | bit(field) << field);
        let next = |word: &mut u64, field| Some(std::mem::replace(word, *word >> 1 | bit(field + 64) << 63));
        Self { table: (0..(width + 1).next_power_of_two()).scan(first, next).collect(), width }
    }
}

#[derive(Default)]
pub struct Depositor {
    /// For the portable deposit: in each of six rounds, the bits that travel 1, 2, 4... places.
    moves: [Vec<u64>; 6],
    scratch: [Vec<u64>; 2],
    /// The first byte of each field, for each column. Empty unless the columns were walked through.
    walked: Vec<Vec<u64>>,
}

impl Depositor {
    /// Readies `deposit` for these start bits. Sets `expected` to where `rows` would be if each had `width`
    /// fields, so that the two differ in each word where one that does not comes to an end.
    #[inline(always)]
    pub fn prepare<S: Simd>(
        &mut self,
        simd: S,
        first: &Pattern,
        phases: &[u32],
        [starts, rows]: [&[u64]; 2],
        expected: &mut Vec<u64>,
    ) {
        if hardware::token(simd).is_none() {
            if first.width <= MOST_WALKED {
                return self.walk(simd, first.width, phases, [starts, rows], expected);
            }
            self.find_moves(starts);
        }
        self.deposit(simd, first, phases, starts, expected);
    }

    /// Goes from each row's start to the next field, and so on. A row that began in an earlier word joins
    /// the walk when it comes to the column of the word's phase.
    #[inline(always)]
    fn walk<S: Simd>(
        &mut self,
        simd: S,
        width: usize,
        phases: &[u32],
        [starts, rows]: [&[u64]; 2],
        after_last: &mut Vec<u64>,
    ) {
        self.walked.resize_with(width, Vec::new);
        self.walked.iter_mut().chain([&mut *after_last]).for_each(|stream| stream.resize(starts.len(), 0));
        let (none, one) = (Words::splat(simd, 0), Words::splat(simd, 1));
        for (index, phases) in phases.as_chunks::<8>().0.iter().enumerate() {
            let at = index * 8;
            let (starts, mut markers) = (load(simd, starts, at), load(simd, rows, at));
            let mut to_go = Words::load_array(simd, phases.map(u64::from));
            for column in &mut self.walked {
                markers.store_slice(&mut column[at..at + 8]);
                to_go -= one;
                // Taking away the bit after a marker borrows from the next start.
                markers = starts & !(starts - (markers << 1) - to_go.simd_eq(none).select(one, none));
            }
            markers.store_slice(&mut after_last[at..at + 8]);
        }
    }

    #[inline(always)]
    fn find_moves(&mut self, starts: &[u64]) {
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
        if !self.walked.is_empty() {
            let mut columns = self.walked.iter().enumerate().filter(|(index, _)| wanted(0) >> index & 1 != 0);
            match columns.next() {
                Some((_, column)) => markers.copy_from_slice(column),
                None => markers.fill(0),
            }
            return columns.for_each(
                #[inline(always)]
                |(_, column)| update(markers, column, |a, b| a | b),
            );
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
    fn is_fast() -> bool {
        let (vendor, signature) = (__cpuid(0).ebx.to_le_bytes(), __cpuid(1).eax);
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
