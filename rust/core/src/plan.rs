//! What the rows of one file look like. The caller works this out from the header and the schema.

use crate::check::Verdict;
use crate::lane::columns::Reading;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Text,
    /// Text of ASCII digits alone, such as a bank code.
    Digits,
    Integer,
    Number,
    Date,
    Time,
    DateTime,
    /// One of the column's `choices`, read as labels are.
    Boolean,
    Label,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Column {
    pub kind: Kind,
    pub required: bool,
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    /// Bounds on the count of characters.
    pub min_length: Option<usize>,
    pub max_length: Option<usize>,
    /// If not empty, the only values allowed.
    pub choices: Vec<String>,
    /// Whether a number may have a currency or percent sign beside it, and be negative as accounts
    /// write it: in parentheses, or with the minus last.
    pub symbols: bool,
    /// For an integer, `minimum` and `maximum` without rounding.
    pub whole_bounds: [Option<i128>; 2],
    /// Whether digits may end in a fraction of zeros, as in `10.0`. It is no part of their text.
    pub zero_fraction: bool,
    /// A strptime pattern for a date or time. If it is empty, the usual forms are read.
    pub pattern: String,
    /// Whether a datetime in a usual form may lack its time, which some exporters leave out at midnight.
    pub bare_dates: bool,
    /// Stands in place of `Plan::missing`.
    pub missing: Option<Vec<String>>,
}

/// A row's place in time. All rows of one plan have the same variant.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Moment {
    /// Microseconds since 1970, in UTC.
    Micros(i64),
    Number(f64),
}

/// A column on which a row's stratum depends: on its text, if the reading is `Written`, and otherwise on
/// whether its value is below, at or above each of the `edges`.
#[derive(Clone, Debug)]
pub struct Hint {
    pub column: usize,
    pub reading: Reading,
    pub edges: Vec<f64>,
    /// If there are any, all other ASCII texts are alike, but for the empty one.
    pub texts: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// An ASCII byte that is no quote, space, letter, digit or line break.
    pub delimiter: u8,
    /// Makes text of a quote, delimiter, line feed or escape after it. Before any other byte it is text.
    pub escape: Option<u8>,
    pub columns: Vec<Column>,
    /// How many empty fields ordinary rows have after the last column. A row may also have none,
    /// unless its last cell is empty: it may then have lost a cell.
    pub trailing: usize,
    /// The index of the one column of kind `Label`.
    pub label: Option<usize>,
    /// The verdict on every valid row, if no column is the label.
    pub verdict: Verdict,
    /// The lower-case words for negative, positive and unlabelled rows.
    pub labels: [Vec<String>; 3],
    /// Texts that stand for no value, besides the empty one.
    pub missing: Vec<String>,
    /// `.` or `,`.
    pub decimal: u8,
    /// Whether digits may be grouped in thousands.
    pub thousands: bool,
    /// The marks that the head has not settled. A number such as `1.234` with one of them is rejected.
    pub unsettled_marks: Vec<u8>,
    /// How to read a date that ends with its year. `None` rejects such dates.
    pub dayfirst: Option<bool>,
    /// The required columns that give a row's time: one; or date and time; or year, month, day and
    /// perhaps time.
    pub time: Vec<usize>,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    /// The header line. Joined files repeat it, and there it counts as blank.
    pub header: Vec<u8>,
    pub max_record: usize,
    /// A hint, if not empty: a valid row with none of the `watched` texts in any of these columns
    /// may be given the verdict `Outside`. Leading zeros are ignored. A cell with a `+` counts as
    /// watched, since it may be an id that a spreadsheet turned into `8.00E+06`.
    pub watch: Vec<usize>,
    pub watched: Vec<String>,
    /// All that a `Stratifier`'s answer for a row depends on.
    pub hints: Vec<Hint>,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            delimiter: b',',
            escape: None,
            columns: Vec::new(),
            trailing: 0,
            label: None,
            verdict: Verdict::Unlabelled,
            labels: Default::default(),
            missing: Vec::new(),
            decimal: b'.',
            thousands: false,
            unsettled_marks: Vec::new(),
            dayfirst: None,
            time: Vec::new(),
            since: None,
            until: None,
            header: Vec::new(),
            max_record: 1 << 20,
            watch: Vec::new(),
            watched: Vec::new(),
            hints: Vec::new(),
        }
    }
}

impl Plan {
    /// The texts that stand for no value in `column`, besides the empty one.
    #[inline(always)]
    pub(crate) fn missing_in<'a>(&'a self, column: &'a Column) -> &'a [String] {
        column.missing.as_ref().unwrap_or(&self.missing)
    }

    /// Whether the escape makes text of `byte`.
    #[inline(always)]
    pub(crate) fn is_escapable(&self, byte: u8) -> bool {
        byte == b'"' || byte == b'\n' || byte == self.delimiter || Some(byte) == self.escape
    }

    /// How many of the `time` columns bear on a row's verdict together, and not just one by one.
    pub(crate) fn deciding_parts(&self) -> usize {
        match self.time.len() {
            parts if self.since.is_some() || self.until.is_some() => parts,
            3.. => 3,
            _ => 0,
        }
    }

    #[inline(always)]
    pub(crate) fn in_window(&self, moment: Moment) -> bool {
        self.since.is_none_or(|since| moment >= since) && self.until.is_none_or(|until| moment < until)
    }
}
