//! Copying chosen records out of a batch.

/// The records at `rows`, each followed by `ending`. `data` and `ends` are as in a `Batch`, and
/// `ends` and `rows` are the bytes of `u32` arrays.
pub fn gather(data: &[u8], ends: &[u8], rows: &[u8], ending: &[u8]) -> Vec<u8> {
    let end = |row: usize| u32::from_ne_bytes(ends.as_chunks().0[row]) as usize;
    let records = rows.as_chunks().0.iter().map(|&row| {
        let row = u32::from_ne_bytes(row) as usize;
        &data[row.checked_sub(1).map_or(0, end)..end(row) - 1]
    });
    let mut chosen = Vec::with_capacity(records.clone().map(|record| record.len() + ending.len()).sum());
    for record in records {
        chosen.extend_from_slice(record);
        ending.iter().for_each(|&byte| chosen.push(byte));
    }
    chosen
}
