//! Putting blocks back together in file order.
//!
//! A worker guesses where the first record of its block starts and cuts from there. The bytes
//! before the guess, after the unfinished record of the block before, form a seam. If the seam is a
//! whole number of records the guess was right; otherwise the block is cut again.

use crc32fast::Hasher;

use crate::batch::Batch;
use crate::error::Error;
use crate::findings::{Findings, RejectSink};
use crate::piece::{Cutter, Piece};
use crate::record::{count_lines, guess_start};

#[derive(Default)]
pub struct Block {
    pub index: u64,
    pub bytes: Vec<u8>,
    crc: Hasher,
    guess: usize,
    piece: Piece,
}

impl Block {
    /// All the work that does not depend on other blocks.
    pub fn prepare(&mut self, cutter: &mut Cutter) {
        self.crc = Hasher::new();
        self.crc.update(&self.bytes);
        self.guess = guess_start(&self.bytes, cutter.plan);
        cutter.cut(&self.bytes[self.guess..], false, &mut self.piece);
    }
}

/// A place in an input, with the CRC-32 of all bytes before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub offset: u64,
    pub line: u64,
    pub crc: u32,
}

pub struct Merge<'a> {
    findings: &'a mut Findings,
    sink: &'a RejectSink<'a>,
    /// Its offset and line are those of `carry`; its CRC takes in the carry too.
    position: Position,
    /// The start of a record whose end has not been seen.
    carry: Vec<u8>,
    after_return: bool,
    seam: Piece,
}

impl<'a> Merge<'a> {
    pub fn new(findings: &'a mut Findings, sink: &'a RejectSink<'a>, position: Position) -> Self {
        Self { findings, sink, position, carry: Vec::new(), after_return: false, seam: Piece::default() }
    }

    pub fn add(&mut self, block: &Block, cutter: &mut Cutter) -> Result<(), Error> {
        let mut crc = Hasher::new_with_initial(self.position.crc);
        crc.combine(&block.crc);
        self.position.crc = crc.finalize();

        let (before, after) = block.bytes.split_at(block.guess);
        self.mend(before, false, cutter)?;
        if !self.carry.is_empty() {
            return self.mend(after, false, cutter);
        }
        self.absorb(after, &block.piece, cutter)?;
        self.carry.extend_from_slice(&after[block.piece.end..]);
        Ok(())
    }

    pub fn take_batches(&mut self) -> Vec<Batch> {
        self.findings.batcher.as_mut().map(|batcher| std::mem::take(&mut batcher.ready)).unwrap_or_default()
    }

    /// Unless the input ends `at_end` of its file, an unfinished record is left, and the position is its start.
    pub fn finish(mut self, at_end: bool, cutter: &mut Cutter) -> Result<Position, Error> {
        self.mend(&[], at_end, cutter)?;
        if let Some(batcher) = &mut self.findings.batcher {
            batcher.flush();
            batcher.ready.drain(..).try_for_each(&*batcher.sink).map_err(Error::Host)?;
        }
        Ok(self.position)
    }

    /// Adds `bytes` to the carry and takes all whole records out of it.
    fn mend(&mut self, bytes: &[u8], at_end: bool, cutter: &mut Cutter) -> Result<(), Error> {
        if bytes.is_empty() && !at_end {
            return Ok(());
        }
        let (mut carry, mut seam) = (std::mem::take(&mut self.carry), std::mem::take(&mut self.seam));
        carry.extend_from_slice(bytes);
        cutter.cut(&carry, at_end, &mut seam);
        self.absorb(&carry, &seam, cutter)?;
        carry.drain(..seam.end);
        (self.carry, self.seam) = (carry, seam);
        Ok(())
    }

    fn absorb(&mut self, data: &[u8], piece: &Piece, cutter: &mut Cutter) -> Result<(), Error> {
        // A CR LF cut in two was counted on both sides.
        let line = self.position.line - u64::from(self.after_return && data.starts_with(b"\n"));
        if let Some((fault, offset)) = piece.fault {
            return Err(Error::Fault { fault, line: line + count_lines(&data[..offset]) });
        }
        if piece.end > 0 {
            self.findings.add(data, piece, (self.position.offset, line), cutter, self.sink)?;
            self.position.offset += piece.end as u64;
            self.position.line = line + piece.lines;
            self.after_return = data[piece.end - 1] == b'\r';
        }
        Ok(())
    }
}
