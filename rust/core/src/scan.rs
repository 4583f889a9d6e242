//! Spreading the blocks of one input over threads that live only as long as the call.
//!
//! A worker reads a block, prepares it and leaves it on the board. Whichever worker finds the next
//! block in file order there merges it, so none waits for its turn. A fixed stock of blocks bounds
//! memory. The calling thread alone reads streams and calls `tick`.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use crate::batch::BatchSink;
use crate::error::{Error, HostError};
use crate::findings::{Findings, RejectSink};
use crate::kernel::Kernel;
use crate::merge::{Block, Merge, Position};
use crate::piece::Cutter;
use crate::plan::Plan;

const TICK: Duration = Duration::from_millis(50);
const BLOCKS_PER_THREAD: usize = 4;
/// So many take less time than starting a thread does.
const FEW_BLOCKS: u64 = 4;

/// Appends the next bytes of a stream to an empty buffer; none at its end.
pub type Fill<'a> = dyn FnMut(&mut Vec<u8>) -> Result<(), HostError> + 'a;

pub enum Input<'a> {
    /// A file and its size. It is read, not mapped: a mapped file that shrinks kills the process.
    File(&'a File, u64),
    Stream(&'a mut Fill<'a>),
}

pub struct Scan {
    pub threads: usize,
    pub block_size: usize,
    pub kernel: Kernel,
    pub findings: Findings,
}

#[derive(Default)]
struct Board {
    spare: Vec<Block>,
    /// Blocks of a stream that no worker has taken yet.
    filled: VecDeque<Block>,
    prepared: BTreeMap<u64, Block>,
    issued: u64,
    merged: u64,
    merged_bytes: u64,
    exhausted: bool,
    error: Option<Error>,
}

struct Crew<'a> {
    board: Mutex<Board>,
    changed: Condvar,
    merge: Mutex<Merge<'a>>,
    batch_sink: Option<Arc<BatchSink>>,
    /// The file, and the range of it to read.
    file: Option<(&'a File, u64, u64)>,
    block_size: u64,
}

impl Scan {
    /// Reads `input` from `from`, the start of a record, to its end, which `at_end` says is the
    /// file's. Several times a second `tick` is told how many bytes are done, and can stop the scan.
    pub fn read(
        &mut self,
        plan: &Plan,
        input: Input,
        from: Position,
        at_end: bool,
        sink: &RejectSink,
        tick: &mut dyn FnMut(u64) -> Result<(), HostError>,
    ) -> Result<Position, Error> {
        let (kernel, block_size) = (self.kernel, self.block_size as u64);
        let (file, blocks) = match input {
            Input::File(file, size) => {
                (Some((file, from.offset, size)), size.saturating_sub(from.offset).div_ceil(block_size))
            }
            Input::Stream(_) => (None, u64::MAX),
        };
        let threads = blocks.clamp(1, self.threads as u64) as usize;
        let spare = std::iter::repeat_with(Block::default).take(threads * BLOCKS_PER_THREAD).collect();
        let wanted =
            &self.findings.batcher.as_ref().map(|batcher| batcher.wanted.clone()).unwrap_or_default();
        let crew = Crew {
            board: Mutex::new(Board { spare, ..Board::default() }),
            changed: Condvar::new(),
            batch_sink: self.findings.batcher.as_ref().map(|batcher| batcher.sink.clone()),
            merge: Mutex::new(Merge::new(&mut self.findings, sink, from)),
            file,
            block_size,
        };
        let mut tick = || {
            let done = crew.board().merged_bytes;
            tick(from.offset + done).map_err(Error::Host)
        };

        thread::scope(|scope| {
            if blocks <= FEW_BLOCKS {
                crew.guard(|| crew.work(&mut Cutter::new(plan, kernel, wanted)));
                return;
            }
            let (alive, all_done) = mpsc::channel::<()>();
            let mut workers = Vec::new();
            for _ in 0..threads {
                let (alive, crew) = (alive.clone(), &crew);
                let worker = thread::Builder::new().spawn_scoped(scope, move || {
                    let _alive = alive;
                    crew.guard(|| crew.work(&mut Cutter::new(plan, kernel, wanted)));
                });
                crew.guard(|| worker.map(|worker| workers.push(worker)).map_err(Error::Io));
            }
            drop(alive);
            if let Input::Stream(fill) = input {
                crew.guard(|| crew.feed(fill, &mut tick));
            }
            while all_done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                crew.guard(&mut tick);
            }
            // Leaving the scope waits for the closures only; joining waits for the threads too.
            workers.into_iter().for_each(|worker| drop(worker.join()));
        });
        if let Some(error) = crew.board().error.take() {
            return Err(error);
        }
        let merge = crew.merge.into_inner().map_err(|_| Error::Panic)?;
        merge.finish(at_end, &mut Cutter::new(plan, Kernel { level: None, ..kernel }, wanted))
    }
}

impl Crew<'_> {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'b>(&self, board: MutexGuard<'b, Board>) -> MutexGuard<'b, Board> {
        self.changed.wait_timeout(board, TICK).unwrap_or_else(PoisonError::into_inner).0
    }

    /// Runs `job`. If it fails or panics, everyone stops, and the first error is kept.
    fn guard(&self, job: impl FnOnce() -> Result<(), Error>) {
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(job));
        if let Err(error) = result.unwrap_or(Err(Error::Panic)) {
            self.board().error.get_or_insert(error);
            self.changed.notify_all();
        }
    }

    fn feed(&self, fill: &mut Fill, tick: &mut dyn FnMut() -> Result<(), Error>) -> Result<(), Error> {
        loop {
            tick()?;
            let mut board = self.board();
            if board.error.is_some() || board.exhausted {
                return Ok(());
            }
            let Some(mut block) = board.spare.pop() else {
                drop(self.wait(board));
                continue;
            };
            drop(board);
            block.bytes.clear();
            fill(&mut block.bytes).map_err(Error::Host)?;
            let mut board = self.board();
            board.exhausted = block.bytes.is_empty();
            block.index = board.issued;
            board.issued += 1;
            board.filled.push_back(block);
            drop(board);
            self.changed.notify_all();
        }
    }

    fn next_block(&self) -> io::Result<Option<Block>> {
        let mut board = self.board();
        while board.error.is_none() {
            if let Some((file, first, size)) = self.file {
                let offset = first + board.issued * self.block_size;
                if offset >= size {
                    break;
                }
                if let Some(mut block) = board.spare.pop() {
                    block.index = board.issued;
                    board.issued += 1;
                    drop(board);
                    block.bytes.resize(self.block_size.min(size - offset) as usize, 0);
                    return read_at(file, &mut block.bytes, offset).map(|()| Some(block));
                }
            } else if board.exhausted || !board.filled.is_empty() {
                return Ok(board.filled.pop_front());
            }
            board = self.wait(board);
        }
        Ok(None)
    }

    fn work(&self, cutter: &mut Cutter) -> Result<(), Error> {
        while let Some(mut block) = self.next_block()? {
            block.prepare(cutter);
            let mut board = self.board();
            board.prepared.insert(block.index, block);
            // While a block is being merged it is off the board, so no second merge can start.
            while board.error.is_none()
                && let next = board.merged
                && let Some(block) = board.prepared.remove(&next)
            {
                drop(board);
                let mut merge = self.merge.lock().map_err(|_| Error::Panic)?;
                merge.add(&block, cutter)?;
                let batches = merge.take_batches();
                drop(merge);
                board = self.board();
                board.merged += 1;
                board.merged_bytes += block.bytes.len() as u64;
                board.spare.push(block);
                if board.spare.len() == 1 {
                    self.changed.notify_all();
                }
                if let (Some(sink), false) = (&self.batch_sink, batches.is_empty()) {
                    // Other workers take the merge over meanwhile.
                    drop(board);
                    batches.into_iter().try_for_each(&**sink).map_err(Error::Host)?;
                    board = self.board();
                }
            }
        }
        Ok(())
    }
}

#[cfg(unix)]
fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

#[cfg(windows)]
fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    let mut done = 0;
    while done < buffer.len() {
        match std::os::windows::fs::FileExt::seek_read(file, &mut buffer[done..], offset + done as u64)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => done += count,
        }
    }
    Ok(())
}
