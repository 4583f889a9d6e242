//! Keys made of several cells: hashing them, spreading them over buckets, and telling them apart.
//!
//! `amlfast/engine/pure/keys.py` is the specification.

use fearless_simd::{Level, Simd, dispatch};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::hash::{ODD, hash, leading_zeros, word, words};
use crate::lane::bits::Positions;
use crate::lane::sorting::equal_to;

const BUCKETS: usize = 256;
/// The bytes of a packed key's tag and length.
const HEAD: usize = 12;
/// Keys are packed so many rows at a time, and short cells are copied as so many bytes.
const RUN: usize = 64;
const STRIDE: usize = 16;
/// Texts are searched for their stops so many bytes at a time.
const PART: usize = 4096;
/// The number of a key that is not in an index.
const UNKNOWN: i64 = -1;
/// Ends each text. UTF-8 never holds it.
pub(crate) const STOP: u8 = 0xFF;

/// One cell for each row.
#[derive(Clone, Copy)]
pub enum Cells<'a> {
    /// Eight bytes each.
    Words(&'a [u8]),
    /// Texts, each followed by `STOP`.
    Texts(&'a [u8]),
    /// As `Texts`, whose leading zeros do not count.
    Codes(&'a [u8]),
}

/// Appends `bytes[..len]`. A copy of a fixed size is much faster than a call to `memcpy`.
#[inline(always)]
fn append(to: &mut Vec<u8>, bytes: &[u8], len: usize) {
    match bytes.first_chunk::<32>() {
        Some(chunk) if len <= 32 => {
            to.extend_from_slice(chunk);
            to.truncate(to.len() - (32 - len));
        }
        _ => to.extend_from_slice(&bytes[..len]),
    }
}

#[inline(always)]
fn text_len(bytes: &[u8]) -> usize {
    if let Some(chunk) = bytes.first_chunk() {
        const ONES: u128 = u128::MAX / 0xFF;
        let chunk = u128::from_le_bytes(*chunk);
        let stops = (!chunk).wrapping_sub(ONES) & chunk & ONES << 7;
        if stops != 0 {
            return stops.trailing_zeros() as usize / 8;
        }
    }
    memchr::memchr(STOP, bytes).expect("each row has a text")
}

impl<'a> Cells<'a> {
    /// Bytes that begin with the next cell, and its length with any `STOP`.
    #[inline(always)]
    fn next(&mut self) -> (&'a [u8], usize) {
        let (rest, skipped, len) = match self {
            Cells::Words(rest) => (rest, 0, 8),
            Cells::Texts(rest) => {
                let len = text_len(rest);
                (rest, 0, len + 1)
            }
            Cells::Codes(rest) => {
                let len = text_len(rest);
                let zeros = leading_zeros(rest, len);
                (rest, zeros, len + 1 - zeros)
            }
        };
        let cell = &rest[skipped..];
        *rest = &cell[len..];
        (cell, len)
    }
}

#[inline(always)]
fn chain(state: u64, cell: u64) -> u64 {
    state.rotate_left(23).wrapping_mul(5).wrapping_add(cell)
}

/// A hash of each row's key, as the bytes of an array.
pub fn hash_keys(columns: &[Cells], rows: usize) -> Vec<u8> {
    let mut states = vec![[0; 8]; rows];
    dispatch!(Level::new(), simd => columns.iter().for_each(#[inline(always)] |&cells| add_hashes(simd, cells, &mut states)));
    states.into_flattened()
}

/// Works each row's cell into its state.
#[inline(always)]
fn add_hashes<S: Simd>(simd: S, cells: Cells, states: &mut [[u8; 8]]) {
    let add = |state: &mut [u8; 8], hash| *state = chain(u64::from_ne_bytes(*state), hash).to_ne_bytes();
    let (Cells::Words(all) | Cells::Texts(all) | Cells::Codes(all)) = cells;
    if let Cells::Words(_) = cells {
        return states.iter_mut().enumerate().for_each(|(row, state)| add(state, hash(&all[8 * row..], 8)));
    }
    // The stops are listed first, so that no cell's hash waits for the length of the one before.
    let (mut bits, mut stops, mut start, mut done) = (Vec::new(), Positions::default(), 0, 0);
    let is_code = matches!(cells, Cells::Codes(_));
    for (index, part) in all.chunks(PART).enumerate() {
        equal_to(simd, part, &mut bits, STOP, 0);
        stops.find(simd, &bits, part.len());
        for (state, &stop) in states[done..].iter_mut().zip(stops.list()) {
            let stop = index * PART + stop as usize;
            start += if is_code { leading_zeros(&all[start..], stop - start) } else { 0 };
            add(state, hash(&all[start..], stop + 1 - start));
            start = stop + 1;
        }
        done += stops.list().len();
    }
}

/// Works a cell into a state whose top byte picks a bucket. That needs far less than a good hash.
#[inline(always)]
fn spread(state: u64, bytes: &[u8], len: usize) -> u64 {
    let cell = if len > 16 {
        hash(bytes, len)
    } else {
        let [first, second] = words(bytes, len);
        first.wrapping_add(second.wrapping_mul(ODD))
    };
    (state.rotate_left(23) ^ cell).wrapping_mul(ODD)
}

/// Each row's tag and key, in the bucket that its key decides. A row whose tag is zero is left out.
pub fn pack_keys(columns: &[Cells], tags: &[u8]) -> Vec<Vec<u8>> {
    let size = |(Cells::Words(all) | Cells::Texts(all) | Cells::Codes(all)): &Cells| all.len();
    let tags = tags.as_chunks::<8>().0;
    let wanted = tags.iter().filter(|&tag| *tag != [0; 8]).count();
    let each = columns.iter().map(size).sum::<usize>() / tags.len().max(1) + HEAD + 1;
    // Each bucket's room, and how much of it is used.
    let mut buckets = vec![(vec![0; each * wanted / BUCKETS * 5 / 4 + 2 * STRIDE], 0); BUCKETS];
    let (mut columns, mut runs) = (columns.to_vec(), vec![[(&[][..], 0); RUN]; columns.len()]);
    // Column by column, and then row by row, so that no step waits for the one before.
    for tags in tags.chunks(RUN) {
        let mut keys = [(0, 0); RUN];
        for (column, run) in columns.iter_mut().zip(&mut runs) {
            let mut rest = *column;
            for (cell, (state, total)) in run.iter_mut().zip(&mut keys).take(tags.len()) {
                *cell = rest.next();
                (*state, *total) = (spread(*state, cell.0, cell.1), *total + cell.1);
            }
            *column = rest;
        }
        for (row, (tag, &(state, total))) in tags.iter().zip(&keys).enumerate() {
            if *tag == [0; 8] {
                continue;
            }
            let (room, used) = &mut buckets[(state >> 56) as usize];
            let start = std::mem::replace(used, *used + HEAD + total);
            if room.len() < *used + STRIDE {
                room.resize(2 * *used + STRIDE, 0);
            }
            let (head, mut room) = room[start..].split_at_mut(HEAD);
            head[..8].copy_from_slice(tag);
            head[8..].copy_from_slice(&(total as u32).to_le_bytes());
            for (cell, len) in runs.iter().map(|run| run[row]) {
                match cell.first_chunk::<STRIDE>() {
                    Some(chunk) if len <= STRIDE => room[..STRIDE].copy_from_slice(chunk),
                    _ => room[..len].copy_from_slice(&cell[..len]),
                }
                room = &mut room[len..];
            }
        }
    }
    buckets.iter_mut().for_each(|(room, used)| room.truncate(*used));
    buckets.into_iter().map(|(room, _)| room).collect()
}

/// Numbers distinct keys from zero. Keys are compared whole, so no hash decides a result.
#[derive(Default)]
pub struct KeyIndex {
    table: HashTable<Known>,
    keys: Vec<u8>,
}

struct Known {
    hash: u64,
    start: usize,
    len: u32,
    number: u32,
}

impl KeyIndex {
    pub fn count(&self) -> usize {
        self.table.len()
    }

    /// The tag and the number of each packed key, as the bytes of two arrays.
    pub fn number(&mut self, parts: &[&[u8]], learn: bool) -> (Vec<u8>, Vec<u8>) {
        let most = parts.iter().map(|part| part.len()).sum::<usize>() / (HEAD + 1) * 8;
        let (mut tags, mut numbers) = (Vec::with_capacity(most), Vec::with_capacity(most));
        for mut packed in parts.iter().copied() {
            while let Some((tag, rest)) = packed.split_first_chunk::<8>() {
                let (len, rest) = (word(rest, 4) as usize, &rest[4..]);
                tags.extend_from_slice(tag);
                numbers.extend_from_slice(&self.number_of(rest, len, learn).to_ne_bytes());
                packed = &rest[len..];
            }
        }
        (tags, numbers)
    }

    /// Of the key `bytes[..len]`.
    #[inline(always)]
    fn number_of(&mut self, bytes: &[u8], len: usize, learn: bool) -> i64 {
        let (hash, keys) = (hash(bytes, len), &self.keys);
        let same = |known: &Known| {
            let own = &keys[known.start..];
            known.hash == hash
                && known.len as usize == len
                && if len <= 16 { words(own, len) == words(bytes, len) } else { own[..len] == bytes[..len] }
        };
        if !learn {
            return self.table.find(hash, same).map_or(UNKNOWN, |known| known.number.into());
        }
        let new = Known { hash, start: keys.len(), len: len as u32, number: self.table.len() as u32 };
        match self.table.entry(hash, same, |known| known.hash) {
            Entry::Occupied(entry) => entry.get().number.into(),
            Entry::Vacant(entry) => {
                append(&mut self.keys, bytes, len);
                entry.insert(new).get().number.into()
            }
        }
    }
}
