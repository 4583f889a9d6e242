//! Gathering valid rows into batches, whose bounds depend on the rows alone and not on the blocks.

use std::ops::Range;
use std::sync::Arc;

use crate::check::Verdict;
use crate::error::HostError;
use crate::keys::STOP;
use crate::lane::columns::{Reading, Wanted};
use crate::piece::{Cutter, Piece};

#[derive(Default)]
pub struct Batch {
    /// Its place in file order, from 0.
    pub number: u64,
    /// The records as they stand in the file, each followed by one line feed.
    pub data: Vec<u8>,
    /// Where each record ends in `data`, after its line feed.
    pub ends: Vec<u32>,
    pub ids: Vec<u64>,
    pub verdicts: Vec<u8>,
    /// What `columns` would give for those that were wanted.
    pub columns: Vec<Vec<u8>>,
    /// False only if all of `data` is known to be ASCII.
    pub maybe_non_ascii: bool,
}

/// Takes batches on several threads at once, in no order.
pub type BatchSink = dyn Fn(Batch) -> Result<(), HostError> + Send + Sync;

pub struct Batcher {
    /// A batch ends with the row that brings it to either of these.
    rows: usize,
    bytes: usize,
    pub(crate) wanted: Wanted,
    batch: Batch,
    /// Of the piece at hand: how many bytes of each column are in batches, and how many more rows are due.
    taken: Vec<usize>,
    due: usize,
    /// Whole batches, which wait for a thread that is not holding up the merge.
    pub(crate) ready: Vec<Batch>,
    pub(crate) sink: Arc<BatchSink>,
}

impl Batcher {
    pub fn new(rows: usize, bytes: usize, wanted: Wanted, sink: Arc<BatchSink>) -> Self {
        let batch = Batch { columns: vec![Vec::new(); wanted.columns.len()], ..Batch::default() };
        Self { rows, bytes, wanted, batch, taken: Vec::new(), due: 0, ready: Vec::new(), sink }
    }

    pub(crate) fn add(&mut self, data: &[u8], piece: &Piece, first_id: u64, cutter: &mut Cutter) {
        self.taken.clear();
        self.taken.resize(piece.columns.len(), 0);
        if is_one_run(data, piece, cutter) {
            self.add_run(data, piece, first_id);
        } else {
            self.add_each(data, piece, first_id, cutter);
        }
        self.add_cells(piece, true);
    }

    /// Adds the cells of the rows that are due, which may be all `the_rest` of the piece.
    fn add_cells(&mut self, piece: &Piece, the_rest: bool) {
        let Some(last) = std::mem::take(&mut self.due).checked_sub(1) else { return };
        self.batch.maybe_non_ascii |= !piece.is_ascii;
        for (at, &(_, reading)) in self.wanted.columns.iter().enumerate() {
            let cells = &piece.columns[at][self.taken[at]..];
            let len = match reading {
                _ if the_rest => cells.len(),
                Reading::Text => memchr::memchr_iter(STOP, cells).nth(last).expect("each row has a text") + 1,
                _ => 8 * (last + 1),
            };
            self.batch.columns[at].extend_from_slice(&cells[..len]);
            self.taken[at] += len;
        }
    }

    fn add_run(&mut self, data: &[u8], piece: &Piece, first_id: u64) {
        let (mut row, rows) = (0, piece.starts.len());
        while row < rows {
            let batch = &mut self.batch;
            let (start, before) = (piece.starts[row], batch.data.len() as u32);
            let end_in_batch = |next: &u32| next - start + before;
            // The rows that leave room for one more, which is then the last to be taken.
            let ends = &piece.starts[row + 1..];
            let roomy = ends.partition_point(|next| (end_in_batch(next) as usize) < self.bytes);
            let roomy = roomy.min(self.rows.saturating_sub(batch.ends.len() + 1));
            let stop = row + roomy + 1;
            let end = piece.starts.get(stop).map_or(piece.end, |&next| next as usize);
            batch.data.extend_from_slice(&data[start as usize..end]);
            batch.ends.extend(ends[..roomy].iter().map(end_in_batch));
            batch.ends.push(batch.data.len() as u32);
            batch.ids.extend(first_id + row as u64..first_id + stop as u64);
            batch.verdicts.extend_from_slice(&piece.verdicts[row..stop]);
            self.due += stop - row;
            if batch.ends.len() >= self.rows || batch.data.len() >= self.bytes {
                self.add_cells(piece, false);
                self.flush();
            }
            row = stop;
        }
    }

    fn add_each(&mut self, data: &[u8], piece: &Piece, first_id: u64, cutter: &mut Cutter) {
        // Rows that already stand as they should are copied together: these bytes are still owed.
        let mut owed = 0..0;
        let mut row = 0;
        while row < piece.verdicts.len() {
            if piece.verdicts[row] > Verdict::Unlabelled as u8 {
                let Some(ahead) = memchr::memchr3(0, 1, 2, &piece.verdicts[row..]) else { break };
                row += ahead;
            }
            let Range { start, end } = cutter.record(data, piece, row);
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
            self.due += 1;
            if full {
                self.add_cells(piece, false);
                self.flush();
            }
            row += 1;
        }
        self.batch.data.extend_from_slice(&data[owed]);
    }

    pub(crate) fn flush(&mut self) {
        let Batch { number, data, ends, columns, .. } = &self.batch;
        if !ends.is_empty() {
            let rows = ends.len();
            let next = Batch {
                number: number + 1,
                data: Vec::with_capacity(data.len() + data.len() / 16),
                ends: Vec::with_capacity(rows),
                ids: Vec::with_capacity(rows),
                verdicts: Vec::with_capacity(rows),
                columns: columns
                    .iter()
                    .map(|cells| Vec::with_capacity(cells.len() + cells.len() / 16))
                    .collect(),
                maybe_non_ascii: false,
            };
            self.ready.push(std::mem::replace(&mut self.batch, next));
        }
    }
}

/// Whether all rows are valid, and each is one line that ends with a line feed alone, as in a batch.
fn is_one_run(data: &[u8], piece: &Piece, cutter: &mut Cutter) -> bool {
    let rows = piece.verdicts.len();
    rows > 0
        && piece.lines == rows as u64
        && piece.verdicts.iter().fold(0, |most, &verdict| verdict.max(most)) <= Verdict::Unlabelled as u8
        && cutter.record(data, piece, rows - 1).end + 1 == piece.end
        && !piece.has_returns
}
