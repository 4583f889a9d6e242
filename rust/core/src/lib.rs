//! Streams a labelled CSV file once, checks every cell, and draws a balanced sample.
//!
//! A [`Plan`] says what the rows look like. [`Scan`] cuts the input into blocks and has threads turn
//! each into a `piece`: one verdict per row. The vector `lane` proves ordinary rows valid; any other
//! row goes to the scalar `check`, which alone rejects. The `merge` takes pieces in file order,
//! mends the seams between them and replays the `reservoir` draws.

mod batch;
pub mod census;
mod check;
mod error;
mod findings;
mod gather;
mod hash;
mod kept;
mod kernel;
mod keys;
mod lane;
mod merge;
mod moment;
mod mulberry;
mod number;
mod piece;
mod plan;
mod record;
mod reservoir;
mod scan;
mod search;
mod strata;

pub use batch::{Batch, Batcher};
pub use check::{Reason, Verdict};
pub use error::{Error, Fault, HostError};
pub use findings::{Findings, RejectSink, Rejected, Trace};
pub use gather::{gather, spell_integers, spell_texts};
pub use kernel::Kernel;
pub use keys::{Cells, KeyIndex, hash_keys, pack_keys};
pub use lane::columns::{Reading, Wanted, columns};
pub use merge::Position;
pub use mulberry::Mulberry32;
pub use plan::{Column, Hint, Kind, Moment, Plan};
pub use reservoir::{CLASSES, Draw, Reservoirs, Winners};
pub use scan::{Input, Scan};
pub use search::search;
pub use strata::Stratifier;
