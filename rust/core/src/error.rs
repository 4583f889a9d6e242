//! The ways in which a scan stops early. The caller words the messages.

/// What a callback of the caller returned, handed back untouched.
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

/// Something in the input after which no result can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Bytes that are not UTF-8.
    Encoding,
    /// A malformed record that spans lines, and so may have swallowed good rows.
    OpenQuote,
    /// A line past the limit for one record.
    LongRecord,
    /// The last row is both unterminated and invalid.
    CutShort,
    /// More valid rows than the generator's period.
    TooManyRows,
    /// The sampled rows outgrew their memory limit.
    LargeSample,
}

impl Fault {
    pub fn name(self) -> &'static str {
        match self {
            Self::Encoding => "encoding",
            Self::OpenQuote => "open_quote",
            Self::LongRecord => "long_record",
            Self::CutShort => "cut_short",
            Self::TooManyRows => "too_many_rows",
            Self::LargeSample => "large_sample",
        }
    }
}

#[derive(Debug)]
pub enum Error {
    /// `line` is 0 for a fault of the input as a whole.
    Fault {
        fault: Fault,
        line: u64,
    },
    Io(std::io::Error),
    Host(HostError),
    /// A worker panicked: a bug in this crate.
    Panic,
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Fault { fault, line: 0 }
    }
}
