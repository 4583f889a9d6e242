//! Copying chosen records out of a batch, and spelling typed columns as the engine reads text.

use std::io::Write;
use std::ops::Range;

use crate::keys::STOP;

/// A copy of this fixed size takes no call, and no branch on the length.
const SHORT: usize = 16;

#[inline(always)]
fn append(out: &mut Vec<u8>, data: &[u8], span: Range<usize>) {
    match data[span.start..].first_chunk::<SHORT>() {
        Some(chunk) if span.len() <= SHORT => {
            out.extend_from_slice(chunk);
            out.truncate(out.len() - SHORT + span.len());
        }
        _ => out.extend_from_slice(&data[span]),
    }
}

/// The records at `rows`, each followed by `ending`. `data` and `ends` are as in a `Batch`, and
/// `ends` and `rows` are the bytes of `u32` arrays.
pub fn gather(data: &[u8], ends: &[u8], rows: &[u8], ending: &[u8]) -> Vec<u8> {
    let end = |row: usize| u32::from_ne_bytes(ends.as_chunks().0[row]) as usize;
    let records = rows.as_chunks().0.iter().map(|&row| {
        let row = u32::from_ne_bytes(row) as usize;
        row.checked_sub(1).map_or(0, end)..end(row) - 1
    });
    let size: usize = records.clone().map(|record| record.len() + ending.len()).sum();
    let mut chosen = Vec::with_capacity(size + SHORT);
    for record in records {
        append(&mut chosen, data, record);
        ending.iter().for_each(|&byte| chosen.push(byte));
    }
    chosen
}

/// The cells of `data` without their padding, each followed by `STOP`. `ends` is the bytes of a `u32` array.
pub fn spell_texts(data: &[u8], ends: &[u8]) -> Vec<u8> {
    let is_padding = |at: usize| matches!(data[at], b' ' | b'\t');
    let (mut spelt, mut start) = (Vec::with_capacity(data.len() + ends.len() / 4 + SHORT), 0);
    for &end in ends.as_chunks().0 {
        let mut cell = start..u32::from_ne_bytes(end) as usize;
        start = cell.end;
        while !cell.is_empty() && is_padding(cell.start) {
            cell.start += 1;
        }
        while !cell.is_empty() && is_padding(cell.end - 1) {
            cell.end -= 1;
        }
        append(&mut spelt, data, cell);
        spelt.push(STOP);
    }
    spelt
}

/// The digits of each number, followed by `STOP`. `values` is the bytes of an `i64` array.
pub fn spell_integers(values: &[u8]) -> Vec<u8> {
    let mut spelt = Vec::with_capacity(values.len() + SHORT);
    for &value in values.as_chunks().0 {
        match i64::from_ne_bytes(value) {
            small @ 0..100_000_000 => {
                let digits = eight_digits(small as u64);
                let zeros = (digits.trailing_zeros() as usize / 8).min(7);
                spelt.extend_from_slice(&((digits | 0x3030_3030_3030_3030) >> (8 * zeros)).to_le_bytes());
                spelt.truncate(spelt.len() - zeros);
            }
            other => write!(spelt, "{other}").expect("a vector takes any bytes"),
        }
        spelt.push(STOP);
    }
    spelt
}

/// A byte for each digit, with the first lowest. Each step divides all lanes at once, by 100 and then 10.
fn eight_digits(value: u64) -> u64 {
    let fours = (value / 10_000) | ((value % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7F_0000_007F;
    let twos = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((twos * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | ((twos - 10 * tens) << 8)
}
