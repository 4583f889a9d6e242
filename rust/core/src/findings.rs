//! What a scan has found so far, over all its inputs.

use std::collections::BTreeMap;

use crate::batch::Batcher;
use crate::check::{Cause, Reason, Verdict};
use crate::error::{Error, HostError};
use crate::piece::{Cutter, Piece};
use crate::record::count_lines;
use crate::reservoir::Reservoirs;
use crate::strata::Stratifier;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejected<'a> {
    pub id: u64,
    pub line: u64,
    pub column: Option<usize>,
    pub reason: Reason,
    pub record: &'a [u8],
}

/// Takes rejected rows in file order, on any thread.
pub type RejectSink<'a> = dyn Fn(&[Rejected]) -> Result<(), HostError> + Sync + 'a;

/// All that another scan needs to draw from these rows, and to find the winners again.
#[derive(Default)]
pub struct Trace {
    pub verdicts: Vec<u8>,
    /// Empty unless the scan has a `Stratifier`.
    pub strata: Vec<u16>,
    /// The offset of every `MARK_ROWS`-th row.
    pub marks: Vec<u64>,
}

const MARK_ROWS: usize = 256;

#[derive(Default)]
pub struct Findings {
    /// Rows by `Verdict`.
    pub counts: [u64; 5],
    /// Rejected rows by reason, column and class.
    pub causes: BTreeMap<(Reason, Option<usize>, Option<Verdict>), u64>,
    /// How many more rejected rows go to the sink.
    pub examples: usize,
    pub reservoirs: Option<Reservoirs>,
    pub stratifier: Option<Stratifier>,
    pub batcher: Option<Batcher>,
    pub trace: Option<Trace>,
}

impl Findings {
    /// Takes the rows of another scan's `Trace`. Those that win are left without their records.
    /// Returns the places of those that won a slot.
    pub fn replay(&mut self, verdicts: &[u8], strata: &[u16]) -> Result<Vec<u32>, Error> {
        let (first_id, mut wins) = (self.count(verdicts), Vec::new());
        if let Some(drawn) = &mut self.reservoirs {
            drawn.offer(verdicts, strata, first_id, |row| {
                wins.push(row as u32);
                &[]
            })?;
        }
        Ok(wins)
    }

    /// Counts the next rows, and returns the id of the first.
    fn count(&mut self, verdicts: &[u8]) -> u64 {
        let first_id = self.counts.iter().sum::<u64>() + 1;
        let mut negatives = verdicts.len() as u64;
        for verdict in 1..self.counts.len() {
            let count = memchr::memchr_iter(verdict as u8, verdicts).count() as u64;
            self.counts[verdict] += count;
            negatives -= count;
        }
        self.counts[Verdict::Negative as usize] += negatives;
        first_id
    }

    /// Adds the next piece of the file, which starts at `offset`, on `line`.
    pub(crate) fn add(
        &mut self,
        data: &[u8],
        piece: &Piece,
        (offset, line): (u64, u64),
        cutter: &mut Cutter,
        sink: &RejectSink,
    ) -> Result<(), Error> {
        let first_id = self.count(&piece.verdicts);
        let strata = match &mut self.stratifier {
            Some(stratifier) => stratifier.strata(data, piece, first_id, cutter).map_err(Error::Host)?,
            None => &[],
        };
        let mut record = |row: usize| &data[cutter.record(data, piece, row)];
        if let Some(Trace { verdicts, strata: traced, marks }) = &mut self.trace {
            let first = verdicts.len().next_multiple_of(MARK_ROWS) - verdicts.len();
            marks.extend(
                piece.starts.iter().skip(first).step_by(MARK_ROWS).map(|&start| offset + u64::from(start)),
            );
            verdicts.extend_from_slice(&piece.verdicts);
            traced.extend_from_slice(strata);
        }

        let (mut shown, mut counted, mut line) = (Vec::new(), 0, line);
        for &(row, Cause { reason, column, class }) in &piece.rejects {
            *self.causes.entry((reason, column, class)).or_default() += 1;
            if shown.len() < self.examples {
                let start = piece.starts[row] as usize;
                line += count_lines(&data[counted..start]);
                counted = start;
                shown.push(Rejected { id: first_id + row as u64, line, column, reason, record: record(row) });
            }
        }
        if !shown.is_empty() {
            self.examples -= shown.len();
            sink(&shown).map_err(Error::Host)?;
        }
        if let Some(reservoirs) = &mut self.reservoirs {
            reservoirs.offer(&piece.verdicts, strata, first_id, record)?;
        }
        if let Some(batcher) = &mut self.batcher {
            batcher.add(data, piece, first_id, cutter);
        }
        Ok(())
    }
}
