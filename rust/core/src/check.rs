//! The scalar checker: the one place that rejects a row and says why.

use std::ops::Range;
use std::str::FromStr;

use crate::moment::{self, Form};
use crate::number;
use crate::plan::{Column, Kind, Moment, Plan};
use crate::record::{self, Record};

/// What became of a row. The first three are also the indices of `Plan::labels`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Verdict {
    Negative,
    Positive,
    Unlabelled,
    /// Before `since`, or not before `until`.
    Outside,
    Rejected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    FieldCount,
    Quote,
    Missing,
    Digits,
    Integer,
    Number,
    Ambiguous,
    Time,
    Choice,
    Minimum,
    Maximum,
    Length,
    Label,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::FieldCount => "field_count",
            Self::Quote => "quote",
            Self::Missing => "missing",
            Self::Digits => "digits",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Ambiguous => "ambiguous",
            Self::Time => "time",
            Self::Choice => "choice",
            Self::Minimum => "minimum",
            Self::Maximum => "maximum",
            Self::Length => "length",
            Self::Label => "label",
        }
    }
}

/// Why a row was rejected, and which class loses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    pub reason: Reason,
    /// `None` if the row could not be cut into its columns.
    pub column: Option<usize>,
    /// What its label says, if that can be read.
    pub class: Option<Verdict>,
}

pub enum Outcome {
    Blank,
    Accepted(Verdict),
    Rejected(Cause),
    /// Rejected in a way that involves a line break inside quotes.
    Swallowing,
}

/// What the checks need to know of a valid cell.
#[derive(Clone, Copy, Debug, Default)]
pub enum Value {
    #[default]
    Other,
    Moment(Moment),
    Class(Verdict),
}

/// Whether `text` is one of `words`, in any ASCII case. `1.0` is `1`.
fn is_word(text: &[u8], words: &[String]) -> bool {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let word = match &text[digits..] {
        [b'.' | b',', zeros @ ..] if digits > 0 && zeros.iter().all(|&byte| byte == b'0') => &text[..digits],
        _ => text,
    };
    words.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(word))
}

pub fn class_of(text: &[u8], plan: &Plan) -> Option<Verdict> {
    let classes = [Verdict::Negative, Verdict::Positive, Verdict::Unlabelled];
    classes.into_iter().find(|&class| is_word(text, &plan.labels[class as usize]))
}

#[inline(always)]
pub fn is_among(text: &[u8], texts: &[String]) -> bool {
    texts.iter().any(|known| known.as_bytes() == text)
}

/// Checks a number against its least and greatest value, and its choices.
fn within<T: PartialOrd + FromStr>(
    value: T,
    [least, most]: [Option<T>; 2],
    choices: &[String],
) -> Result<(), Reason> {
    if least.is_some_and(|least| value < least) {
        Err(Reason::Minimum)
    } else if most.is_some_and(|most| value > most) {
        Err(Reason::Maximum)
    } else if choices.is_empty()
        || choices.iter().any(|text| text.parse().is_ok_and(|choice: T| choice == value))
    {
        Ok(())
    } else {
        Err(Reason::Choice)
    }
}

/// `10` for `10.0`, if the column allows that.
pub fn without_zero_fraction<'a>(text: &'a [u8], column: &Column, plan: &Plan) -> &'a [u8] {
    let digits = || text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    match text.split_at(if column.zero_fraction { digits() } else { 0 }) {
        (whole @ [_, ..], [mark, zeros @ ..])
            if *mark == plan.decimal && zeros.iter().all(|&byte| byte == b'0') =>
        {
            whole
        }
        _ => text,
    }
}

/// Whether `row` is what an exporter prints after the rows: a count, as in `(60 rows affected)` or
/// `TRAILER,60`, or the time at which SQL Server's query ended.
fn is_footer(row: &[u8]) -> bool {
    const NOUNS: [&str; 8] = ["row", "rows", "record", "records", "rowcount", "count", "trailer", "trl"];
    const OTHERS: [&str; 8] = ["s", "affected", "selected", "returned", "exported", "total", "number", "of"];
    let among = |word: &[u8], known: &[&str]| known.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()));
    let (mut numbers, mut has_noun) = (0, false);
    let is_gap = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric() && !record::is_newline(*byte);
    for word in row.split(is_gap).filter(|word| !word.is_empty()) {
        if word.len() <= 18 && word.iter().all(u8::is_ascii_digit) {
            numbers += 1;
        } else if among(word, &NOUNS) {
            has_noun = true;
        } else if !among(word, &OTHERS) {
            let text = record::unpadded(row);
            return text.starts_with(b"Completion time: ") && !text.iter().copied().any(record::is_newline);
        }
    }
    has_noun && numbers == 1
}

pub fn cell(text: &[u8], column: &Column, plan: &Plan) -> Result<Value, Reason> {
    let ensure = |holds: bool, reason| if holds { Ok(Value::Other) } else { Err(reason) };
    if column.kind == Kind::Label {
        return class_of(text, plan).map(Value::Class).ok_or(Reason::Label);
    }
    if text.is_empty() || is_among(text, plan.missing_in(column)) {
        return ensure(!column.required, Reason::Missing);
    }
    match column.kind {
        Kind::Integer | Kind::Number => {
            let reason = if column.kind == Kind::Integer { Reason::Integer } else { Reason::Number };
            let value = number::parse(text, column, plan).ok_or(reason)?;
            ensure(!number::is_ambiguous(text, plan), Reason::Ambiguous)?;
            if column.kind == Kind::Integer {
                within(number::whole(text, value, plan), column.whole_bounds, &column.choices)?;
            } else {
                within(value, [column.minimum, column.maximum], &column.choices)?;
            }
            Ok(Value::Moment(Moment::Number(value)))
        }
        Kind::Date | Kind::Time | Kind::DateTime => Form::read(text, 0, column, plan.dayfirst)
            .and_then(|form| form.micros(text))
            .map(|micros| Value::Moment(Moment::Micros(micros)))
            .ok_or(Reason::Time),
        Kind::Boolean => ensure(is_word(text, &column.choices), Reason::Choice),
        _ => {
            let text = without_zero_fraction(text, column, plan);
            ensure(column.kind != Kind::Digits || text.iter().all(u8::is_ascii_digit), Reason::Digits)?;
            let length = || text.iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
            ensure(column.min_length.is_none_or(|least| length() >= least), Reason::Length)?;
            ensure(column.max_length.is_none_or(|most| length() <= most), Reason::Length)?;
            ensure(column.choices.is_empty() || is_among(text, &column.choices), Reason::Choice)
        }
    }
}

/// A row's time, from the values of `Plan::time`. `None` if the calendar has no such day.
#[inline(always)]
pub fn moment_of(parts: &[Value]) -> Option<Moment> {
    use Moment::{Micros, Number};
    let part = |index: usize| match parts.get(index) {
        Some(Value::Moment(moment)) => Some(*moment),
        _ => None,
    };
    match (parts.len(), part(0)?, part(1), part(2), part(3).unwrap_or(Micros(0))) {
        (1, moment, ..) => Some(moment),
        (2, Micros(date), Some(Micros(time)), ..) => Some(Micros(date + time)),
        // A schema bounds both, so the month is in the calendar.
        (2, Number(year), Some(Number(month)), ..) => {
            Some(Micros(moment::days(year as i64, month as i64, 1)? * moment::DAY))
        }
        (_, Number(year), Some(Number(month)), Some(Number(day)), Micros(time)) => {
            Some(Micros(moment::days(year as i64, month as i64, day as i64)? * moment::DAY + time))
        }
        _ => None,
    }
}

/// Checks whole records, reusing one list of fields.
pub struct Checker<'a> {
    plan: &'a Plan,
    fields: Vec<Range<usize>>,
}

impl<'a> Checker<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, fields: Vec::new() }
    }

    /// Cuts the first record of `data`, which `judge` then takes.
    pub fn cut(&mut self, data: &[u8]) -> Record {
        let one_too_many = self.plan.columns.len() + self.plan.trailing + 1;
        record::cut(data, self.plan, one_too_many, &mut self.fields)
    }

    pub fn judge(&self, data: &[u8], record: &Record) -> Outcome {
        let (plan, row) = (self.plan, &data[..record.len]);
        let text = |index: usize| record::text(&row[self.fields[index].clone()], plan);
        let (count, width) = (self.fields.len(), plan.columns.len());
        let blank_from = |first| record.rest_blank && (first..count).all(|index| text(index).is_empty());
        let spans_lines = |column: Option<usize>| {
            let bytes = column.map_or(row, |index| &row[self.fields[index].clone()]);
            bytes.iter().copied().any(record::is_newline)
        };
        let is_header = || row.strip_prefix("\u{feff}".as_bytes()).unwrap_or(row) == plan.header;
        let reject = |reason, column: Option<usize>, class| {
            if is_header() || is_footer(row) {
                Outcome::Blank
            } else if spans_lines(column) {
                Outcome::Swallowing
            } else {
                Outcome::Rejected(Cause { reason, column, class })
            }
        };

        if record.bad_quote {
            return reject(Reason::Quote, None, loose_class(row, plan));
        }
        if blank_from(0) || (plan.label.is_none() && is_header()) {
            return Outcome::Blank;
        }
        let fits = match count.checked_sub(width) {
            Some(0) => plan.trailing == 0 || !text(width - 1).is_empty(),
            more => more == Some(plan.trailing) && blank_from(width),
        };
        if !fits {
            return reject(Reason::FieldCount, None, loose_class(row, plan));
        }

        let mut parts = [Value::Other; 4];
        let mut failure = None;
        for (index, column) in plan.columns.iter().enumerate() {
            match cell(&text(index), column, plan) {
                Err(reason) => failure = failure.or(Some((reason, index))),
                Ok(value) => {
                    if let Some(slot) = plan.time.iter().position(|&part| part == index) {
                        parts[slot] = value;
                    }
                }
            }
        }
        let parts = &parts[..plan.time.len()];
        if !parts.is_empty() && parts.iter().all(|part| matches!(part, Value::Moment(_))) {
            match moment_of(parts) {
                None => failure = failure.or(Some((Reason::Time, plan.time[plan.time.len().min(3) - 1]))),
                // A row outside the window is no part of the population, however dirty.
                Some(moment) => {
                    if !plan.in_window(moment) && !failure.is_some_and(|(_, at)| spans_lines(Some(at))) {
                        return Outcome::Accepted(Verdict::Outside);
                    }
                }
            }
        }
        let class = plan.label.map_or(Some(plan.verdict), |label| class_of(&text(label), plan));
        match (failure, class) {
            (Some((reason, index)), class) => reject(reason, Some(index), class),
            (None, class) => Outcome::Accepted(class.expect("the label passed its check")),
        }
    }
}

/// The likely class of a malformed row: its label's place is counted from each end, heedless of
/// quotes. Positive wins, since losing those rows unnoticed is the greater harm.
fn loose_class(row: &[u8], plan: &Plan) -> Option<Verdict> {
    let Some(label) = plan.label else {
        return Some(plan.verdict).filter(|&class| class <= Verdict::Positive);
    };
    let after = plan.columns.len() + plan.trailing - 1 - label;
    let is_delimiter = |byte: &u8| *byte == plan.delimiter;
    let candidates = [row.split(is_delimiter).nth(label), row.rsplit(is_delimiter).nth(after)];
    let classes = candidates.map(|field| class_of(record::unpadded(field?), plan));
    [Verdict::Positive, Verdict::Negative].into_iter().find(|&class| classes.contains(&Some(class)))
}
