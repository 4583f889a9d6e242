//! Gathering valid rows into batches, whose bounds depend on the rows alone and not on the blocks.

use crate::check::Verdict;
use crate::error::HostError;
use crate::piece::{Cutter, Piece};
use crate::record::is_newline;

#[derive(Default)]
pub struct Batch {
    /// The records as they stand in the file, each followed by one line feed.
    pub data: Vec<u8>,
    /// Where each record ends in `data`, after its line feed.
    pub ends: Vec<u32>,
    pub ids: Vec<u64>,
    pub verdicts: Vec<u8>,
}

/// Takes batches in file order, on any thread.
pub type BatchSink = dyn FnMut(&Batch) -> Result<(), HostError> + Send + Sync;

pub struct Batcher {
    /// A batch ends with the row that brings it to either of these.
    rows: usize,
    bytes: usize,
    batch: Batch,
    sink: Box<BatchSink>,
}

impl Batcher {
    pub fn new(rows: usize, bytes: usize, sink: Box<BatchSink>) -> Self {
        Self { rows, bytes, batch: Batch::default(), sink }
    }

    pub(crate) fn add(
        &mut self,
        data: &[u8],
        piece: &Piece,
        first_id: u64,
        cutter: &mut Cutter,
    ) -> Result<(), HostError> {
        // Rows that already stand as they should are copied together: these bytes are still owed.
        let mut owed = 0..0;
        let mut row = 0;
        while row < piece.verdicts.len() {
            if piece.verdicts[row] > Verdict::Unlabelled as u8 {
                let Some(ahead) = memchr::memchr3(0, 1, 2, &piece.verdicts[row..]) else { break };
                row += ahead;
            }
            let start = piece.starts[row] as usize;
            let mut end = piece.starts.get(row + 1).map_or(piece.end, |&next| next as usize);
            if piece.has_blanks {
                end = start + cutter.record(&data[start..]).len();
            }
            while is_newline(data[end - 1]) {
                end -= 1;
            }
            let batch = &mut self.batch;
            if owed.end != start {
                batch.data.extend_from_slice(&data[owed]);
                owed = start..start;
            }
            owed.end = end + 1;
            let len = batch.data.len() + owed.len();
            batch.ends.push(len as u32);
            batch.ids.push(first_id + row as u64);
            batch.verdicts.push(piece.verdicts[row]);
            let full = batch.ends.len() >= self.rows || len >= self.bytes;
            if full || data.get(end) != Some(&b'\n') {
                batch.data.extend_from_slice(&data[owed.start..end]);
                batch.data.push(b'\n');
                owed = 0..0;
            }
            if full {
                self.flush()?;
            }
            row += 1;
        }
        self.batch.data.extend_from_slice(&data[owed]);
        Ok(())
    }

    pub(crate) fn flush(&mut self) -> Result<(), HostError> {
        if !self.batch.ends.is_empty() {
            (self.sink)(&self.batch)?;
        }
        let Batch { data, ends, ids, verdicts } = &mut self.batch;
        data.clear();
        ends.clear();
        ids.clear();
        verdicts.clear();
        Ok(())
    }
}
