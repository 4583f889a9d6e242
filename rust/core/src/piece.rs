//! Turning bytes that begin at a record into one verdict per row.

use std::ops::Range;

use memchr::memchr2;

use crate::check::{Cause, Checker, Outcome, Verdict};
use crate::error::Fault;
use crate::kernel::Kernel;
use crate::lane::columns::{Reader, Wanted};
use crate::lane::{DOUBT, Lane};
use crate::plan::Plan;
use crate::record::{self, Record};
use crate::strata;

/// The rows of a stretch of bytes. Offsets count from its start; blank rows are left out.
#[derive(Default)]
pub struct Piece {
    /// A `Verdict` per row.
    pub verdicts: Vec<u8>,
    /// The offset of each row.
    pub starts: Vec<u32>,
    /// For each valid row, what `Plan::hints` make of it. Empty if there are none.
    pub signatures: Vec<u64>,
    /// For each column that a `Batcher` wants, the cells of the valid rows.
    pub columns: Vec<Vec<u8>>,
    /// The index of each rejected row, with the cause.
    pub rejects: Vec<(usize, Cause)>,
    /// The offset of the first record that is not complete.
    pub end: usize,
    /// The line breaks before `end`.
    pub lines: u64,
    /// True only if all bytes before `end` are known to be ASCII.
    pub is_ascii: bool,
    /// Whether a carriage return may stand before `end`.
    pub has_returns: bool,
    /// Whether more than line breaks may stand between two rows.
    pub has_blanks: bool,
    /// The first fault and its offset. With one, nothing else here counts.
    pub fault: Option<(Fault, usize)>,
}

impl Piece {
    fn clear(&mut self) {
        self.verdicts.clear();
        self.starts.clear();
        self.signatures.clear();
        self.columns.iter_mut().for_each(Vec::clear);
        self.rejects.clear();
        (self.end, self.lines, self.is_ascii, self.fault) = (0, 0, true, None);
        (self.has_blanks, self.has_returns) = (false, false);
    }
}

/// One thread's means of making pieces.
pub struct Cutter<'a> {
    pub plan: &'a Plan,
    checker: Checker<'a>,
    lane: Option<Lane<'a>>,
    wanted: usize,
    reader: Reader<'a>,
}

impl<'a> Cutter<'a> {
    pub fn new(plan: &'a Plan, kernel: Kernel, wanted: &'a Wanted) -> Self {
        let lane = kernel.level.map(|level| Lane::new(plan, level));
        let reader = Reader::new(&wanted.plan, &wanted.columns);
        Self { plan, checker: Checker::new(plan), lane, wanted: wanted.columns.len(), reader }
    }

    /// Where the record of `row` stands in the `data` of `piece`, without its line break.
    #[inline(always)]
    pub fn record(&mut self, data: &[u8], piece: &Piece, row: usize) -> Range<usize> {
        let start = piece.starts[row] as usize;
        let mut end = piece.starts.get(row + 1).map_or(piece.end, |&next| next as usize);
        while record::is_newline(data[end - 1]) {
            end -= 1;
        }
        if piece.has_blanks || Some(data[end - 1]) == self.plan.escape {
            end = start + self.checker.cut(&data[start..]).len;
        }
        start..end
    }

    /// Fills `piece` from `data`. At the end of the file, a last record needs no line break.
    pub fn cut(&mut self, data: &[u8], at_end: bool, piece: &mut Piece) {
        piece.clear();
        piece.columns.resize_with(self.wanted, Vec::new);
        while piece.end < data.len() && piece.fault.is_none() {
            let first_row = piece.verdicts.len();
            if self.lane.as_mut().is_some_and(|lane| lane.advance(data, piece)) {
                self.settle_doubts(data, first_row, piece);
                if let (Some(lane), 1.., None) = (&mut self.lane, self.wanted, piece.fault) {
                    lane.read(&mut self.reader, data, first_row, piece);
                }
            } else if !self.take_record(data, at_end, piece) {
                break;
            }
            if data[..piece.end].ends_with(b"\r") && data[piece.end..].starts_with(b"\n") {
                piece.end += 1;
            }
        }
        if !piece.is_ascii
            && let Err(error) = simdutf8::compat::from_utf8(&data[..piece.end])
        {
            piece.fault = Some((Fault::Encoding, error.valid_up_to()));
        }
        if !self.plan.hints.is_empty() && piece.fault.is_none() {
            strata::sign_the_rest(data, piece, self);
        }
    }

    /// Has the scalar checker judge each row, from `first_row` on, that the lane was unsure of.
    fn settle_doubts(&mut self, data: &[u8], first_row: usize, piece: &mut Piece) {
        if piece.verdicts[first_row..].iter().fold(0, |all, verdict| all | verdict) & DOUBT == 0 {
            return;
        }
        let (mut kept, mut row, rows) = (first_row, first_row, piece.verdicts.len());
        loop {
            let sure = memchr::memchr(DOUBT, &piece.verdicts[row..]).unwrap_or(rows - row);
            if kept < row {
                piece.verdicts.copy_within(row..row + sure, kept);
                piece.starts.copy_within(row..row + sure, kept);
            }
            (kept, row) = (kept + sure, row + sure);
            if row == rows {
                break;
            }
            let start = piece.starts[row];
            let record = self.checker.cut(&data[start as usize..]);
            if let Some(verdict) = self.judge(data, start as usize, &record, kept, piece) {
                (piece.verdicts[kept], piece.starts[kept]) = (verdict as u8, start);
                kept += 1;
            } else if piece.fault.is_some() {
                return;
            }
            row += 1;
        }
        if kept < rows {
            // Rows have moved up to where blank ones stood, so they are signed again.
            piece.signatures.truncate(first_row);
        }
        piece.verdicts.truncate(kept);
        piece.starts.truncate(kept);
    }

    /// Takes the record at `piece.end` without the lane, if it is complete.
    fn take_record(&mut self, data: &[u8], at_end: bool, piece: &mut Piece) -> bool {
        let (start, limit) = (piece.end, self.plan.max_record);
        let record = self.checker.cut(&data[start..]);
        if record.len > limit {
            let spans_lines = memchr2(b'\n', b'\r', &data[start..=start + limit]).is_some();
            piece.fault = Some((if spans_lines { Fault::OpenQuote } else { Fault::LongRecord }, start));
            return false;
        }
        if !record.terminated && !at_end {
            return false;
        }
        piece.end = start + record.len + usize::from(record.terminated);
        piece.is_ascii &= data[start..piece.end].is_ascii();
        piece.has_returns |= data[start..piece.end].contains(&b'\r');
        piece.lines += record::count_lines(&data[start..piece.end]);
        if let Some(verdict) = self.judge(data, start, &record, piece.verdicts.len(), piece) {
            piece.verdicts.push(verdict as u8);
            piece.starts.push(start as u32);
            if self.wanted > 0 && verdict <= Verdict::Unlabelled {
                let line = [&data[start..start + record.len], b"\n"].concat();
                self.reader.read_records(&line, line.len(), &mut piece.columns);
            }
        }
        true
    }

    /// The verdict on the record just cut, which becomes row `row`. `None` if it is blank or a fault.
    fn judge(
        &self,
        data: &[u8],
        start: usize,
        record: &Record,
        row: usize,
        piece: &mut Piece,
    ) -> Option<Verdict> {
        let fault = match self.checker.judge(&data[start..], record) {
            Outcome::Blank => {
                piece.has_blanks |= record.len > 0;
                return None;
            }
            Outcome::Accepted(verdict) => return Some(verdict),
            Outcome::Rejected(cause) if record.terminated => {
                piece.rejects.push((row, cause));
                return Some(Verdict::Rejected);
            }
            Outcome::Rejected(_) => Fault::CutShort,
            Outcome::Swallowing => Fault::OpenQuote,
        };
        (piece.fault, piece.end) = (Some((fault, start)), start + record.len);
        None
    }
}
