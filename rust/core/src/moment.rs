//! Reading dates and times.
//!
//! Reading has two steps, so that the vector lane can reuse the first for all cells of one shape:
//! [`Form::read`] finds where each part stands, and [`Form::micros`] checks and adds up the parts.

use crate::plan::{Column, Kind};

pub const DAY: i64 = 86_400 * SECOND;
const SECOND: i64 = 1_000_000;
/// The years 1 to 9999.
const CALENDAR: std::ops::Range<i64> = -719_162 * DAY..2_932_897 * DAY;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// The first two-digit year that is of the 1900s: as Oracle has it, and as strptime does.
const ORACLE_PIVOT: i64 = 50;
const STRPTIME_PIVOT: i64 = 69;

/// The number of the month whose name starts `text`, in any case, or else 0.
#[inline(always)]
pub fn month_number(text: &[u8]) -> i64 {
    // The sums of their second and third letters tell the months apart.
    const BY_SUM: [([u8; 3], u8); 32] = {
        let (mut table, mut month) = ([([0; 3], 0); 32], 0);
        while month < 12 {
            let name = MONTHS[month].as_bytes();
            month += 1;
            table[(name[1] + name[2]) as usize % 32] = ([name[0], name[1], name[2]], month as u8);
        }
        table
    };
    let Some(letters) = text.first_chunk::<3>() else { return 0 };
    let letters = letters.map(|letter| letter | 0x20);
    let (name, number) = BY_SUM[usize::from(letters[1].wrapping_add(letters[2])) % 32];
    if name == letters { number.into() } else { 0 }
}

/// A run of digits in a cell. It is empty for a part that the cell does not have.
#[derive(Clone, Copy, Default)]
pub struct Part {
    pub at: usize,
    pub len: usize,
}

impl Part {
    #[inline(always)]
    pub fn value(self, text: &[u8]) -> i64 {
        let digit = |byte: &u8| i64::from(byte & 15);
        match &text[self.at..self.at + self.len] {
            [a, b] => digit(a) * 10 + digit(b),
            [a, b, c, d] => digit(a) * 1000 + digit(b) * 100 + digit(c) * 10 + digit(d),
            digits => digits.iter().fold(0, |sum, byte| sum * 10 + digit(byte)),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Form {
    pub year: Part,
    pub month: Part,
    /// The month's name, in place of `month`. Only one of three letters may vary within a shape.
    pub month_name: Part,
    pub day: Part,
    /// Seconds since 1970, in place of all else but `fraction`.
    pub epoch: Part,
    pub hour: Part,
    pub minute: Part,
    pub second: Part,
    pub fraction: Part,
    /// On a 12-hour clock, whether it is after noon.
    pub afternoon: Option<bool>,
    /// Seconds ahead of UTC.
    zone: i64,
    /// If the year has two digits, the first that is of the 1900s.
    pivot: i64,
    /// Whether the month's name is cut to three letters.
    pub abbreviated: bool,
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let byte = *self.text.get(self.at).filter(|byte| bytes.contains(byte))?;
        self.at += 1;
        Some(byte)
    }

    /// Takes `word`, in any case, and one space before it.
    fn word(&mut self, word: &[u8]) -> bool {
        let at = self.at + usize::from(self.text.get(self.at) == Some(&b' '));
        let found = self.text.get(at..at + word.len()).is_some_and(|text| text.eq_ignore_ascii_case(word));
        if found {
            self.at = at + word.len();
        }
        found
    }

    fn digits(&mut self, fewest: usize, most: usize) -> Option<Part> {
        let at = self.at;
        let len = self.text[at..].iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        self.at += len;
        (len >= fewest).then_some(Part { at, len })
    }

    /// Takes one of `names`, in any case: whole, or its first three letters.
    fn name(&mut self, names: &[&str], abbreviated: bool) -> Option<Part> {
        let (at, rest) = (self.at, &self.text[self.at..]);
        let mut spellings = names.iter().map(|name| if abbreviated { &name[..3] } else { name });
        let found = spellings.find(|name| {
            rest.get(..name.len()).is_some_and(|text| text.eq_ignore_ascii_case(name.as_bytes()))
        })?;
        self.at += found.len();
        Some(Part { at, len: found.len() })
    }

    fn digits_ahead(&self) -> usize {
        self.text[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    fn date(&mut self, form: &mut Form, dayfirst: Option<bool>) -> Option<()> {
        if self.digits_ahead() == 8 {
            (form.year, form.month, form.day) = (self.digits(4, 4)?, self.digits(2, 2)?, self.digits(2, 2)?);
            return Some(());
        }
        let first = self.digits(1, 4)?;
        let mark = self.one_of(b"-/. ");
        if first.len <= 2
            && let Some(name) = self.name(&MONTHS, true)
        {
            // Oracle's `01-SEP-22`, or SAS's `01SEP2022`.
            (self.one_of(b"-/. ") == mark).then_some(())?;
            (form.day, form.month_name, form.abbreviated) = (first, name, true);
            (form.year, form.pivot) = (self.digits(2, 4)?, ORACLE_PIVOT);
            return (form.year.len != 3).then_some(());
        }
        let second = self.digits(1, 2)?;
        self.one_of(&[mark.filter(|&mark| mark != b' ')?])?;
        (form.year, form.month, form.day) = match first.len {
            4 => (first, second, self.digits(1, 2)?),
            3 => return None,
            _ if dayfirst? => (self.digits(4, 4)?, second, first),
            _ => (self.digits(4, 4)?, first, second),
        };
        Some(())
    }

    /// After a month's name, Oracle parts the time with points.
    fn time(&mut self, form: &mut Form) -> Option<()> {
        form.hour = self.digits(1, 2)?;
        let mark = self.one_of(if form.abbreviated { b":." } else { b":" })?;
        form.minute = self.digits(2, 2)?;
        if self.one_of(&[mark]).is_some() {
            form.second = self.digits(2, 2)?;
            if self.one_of(b".,").is_some() {
                form.fraction = self.digits(1, 9)?;
            }
        }
        form.afternoon = if self.word(b"am") { Some(false) } else { self.word(b"pm").then_some(true) };
        Some(())
    }

    /// Seconds or milliseconds since 1970, from 2001 to 2033. Other runs of digits may be dates.
    fn epoch(&mut self, form: &mut Form) -> Option<()> {
        let in_seconds = self.digits_ahead() == 10;
        form.epoch = self.digits(10, 10)?;
        if !in_seconds {
            form.fraction = self.digits(3, 3)?;
        } else if self.one_of(b".").is_some() {
            form.fraction = self.digits(1, 9)?;
        }
        Some(())
    }

    fn usual(&mut self, form: &mut Form, column: &Column, dayfirst: Option<bool>) -> Option<()> {
        let kind = column.kind;
        if kind == Kind::DateTime && self.digits_ahead() >= 10 && self.text[self.at] == b'1' {
            return self.epoch(form);
        }
        if kind != Kind::Time {
            self.date(form, dayfirst)?;
        }
        if kind == Kind::DateTime {
            if column.bare_dates && self.at == self.text.len() {
                return Some(());
            }
            self.one_of(if form.abbreviated { b"T :" } else { b"T " })?;
        }
        if kind != Kind::Date {
            self.time(form)?;
        }
        if kind == Kind::DateTime && self.at < self.text.len() {
            form.zone = self.zone()?;
        }
        Some(())
    }

    /// Follows a strptime pattern, which the caller has checked.
    fn patterned(&mut self, form: &mut Form, pattern: &[u8]) -> Option<()> {
        let mut pattern = pattern.iter().copied().peekable();
        while let Some(byte) = pattern.next() {
            if byte != b'%' {
                self.one_of(&[byte])?;
                // A run of spaces stands for any run, as in strptime: SQL Server pads days and hours.
                while byte == b' ' && (pattern.next_if_eq(&b' ').is_some() || self.one_of(b" ").is_some()) {}
                continue;
            }
            match pattern.next()? {
                b'Y' => form.year = self.digits(4, 4)?,
                b'y' => (form.year, form.pivot) = (self.digits(2, 2)?, STRPTIME_PIVOT),
                b'm' => form.month = self.digits(1, 2)?,
                b'b' => (form.month_name, form.abbreviated) = (self.name(&MONTHS, true)?, true),
                b'B' => form.month_name = self.name(&MONTHS, false)?,
                b'd' => form.day = self.digits(1, 2)?,
                letter @ (b'a' | b'A') => _ = self.name(&WEEKDAYS, letter == b'a')?,
                b'H' | b'I' => form.hour = self.digits(1, 2)?,
                b'M' => form.minute = self.digits(1, 2)?,
                b'S' => form.second = self.digits(1, 2)?,
                b'f' => form.fraction = self.digits(1, 9)?,
                b'p' => {
                    form.afternoon = Some(self.one_of(b"aApP")? | 0x20 == b'p');
                    self.one_of(b"mM")?;
                }
                b'z' | b'Z' => form.zone = self.zone()?,
                b's' => form.epoch = self.digits(1, 11)?,
                other => _ = self.one_of(&[other])?,
            }
        }
        Some(())
    }

    fn zone(&mut self) -> Option<i64> {
        if self.word(b"z") || self.word(b"utc") || self.word(b"gmt") {
            return Some(0);
        }
        let sign = if self.word(b"-") { -1 } else { self.word(b"+").then_some(1)? };
        let hours = self.digits(2, 2)?.value(self.text);
        let mut minutes = 0;
        if self.one_of(b":").is_some() || self.digits_ahead() > 0 {
            minutes = self.digits(2, 2)?.value(self.text);
        }
        (hours < 24 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60))
    }
}

impl Form {
    /// Reads `text` from `at` to its end.
    pub fn read(text: &[u8], at: usize, column: &Column, dayfirst: Option<bool>) -> Option<Self> {
        let (mut reader, mut form) = (Reader { text, at }, Self::default());
        if column.pattern.is_empty() {
            reader.usual(&mut form, column, dayfirst)?;
        } else {
            reader.patterned(&mut form, column.pattern.as_bytes())?;
        }
        (reader.at == text.len()).then_some(form)
    }

    #[inline(always)]
    fn whole_year(&self, text: &[u8]) -> i64 {
        match self.year.value(text) {
            year if self.year.len == 4 => year,
            year if year < self.pivot => 2000 + year,
            year => 1900 + year,
        }
    }

    #[inline(always)]
    fn month_of(&self, text: &[u8]) -> i64 {
        if self.month_name.len > 0 {
            month_number(&text[self.month_name.at..])
        } else {
            self.month.value(text)
        }
    }

    /// Microseconds since 1970 in UTC, or since midnight for a bare time, if that moment exists.
    #[inline(always)]
    pub fn micros(&self, text: &[u8]) -> Option<i64> {
        let days = match self.year.len {
            0 => 0,
            _ => days(self.whole_year(text), self.month_of(text), self.day.value(text))?,
        };
        let mut hour = self.hour.value(text);
        if let Some(afternoon) = self.afternoon {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * i64::from(afternoon))?;
        }
        let (minute, second) = (self.minute.value(text), self.second.value(text));
        let fraction = Part { len: self.fraction.len.min(6), ..self.fraction };
        let micros = days * DAY
            + (hour * 3600 + minute * 60 + second + self.epoch.value(text) - self.zone) * SECOND
            + fraction.value(text) * [0, 100_000, 10_000, 1000, 100, 10, 1][fraction.len];
        (hour < 24 && minute < 60 && second < 60 && CALENDAR.contains(&micros)).then_some(micros)
    }
}

/// Days since 1970, if the date is in the calendar.
#[inline(always)]
pub fn days(year: i64, month: i64, day: i64) -> Option<i64> {
    const BEFORE: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    if !(1..=9999).contains(&year) || !(1..=12).contains(&month) {
        return None;
    }
    let (year, month) = (year as u32, month as usize);
    let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let length = BEFORE[month] - BEFORE[month - 1] + u32::from(leap && month == 2);
    let past = year - 1;
    let before = past * 365 + past / 4 - past / 100 + past / 400 + BEFORE[month - 1];
    let before = i64::from(before + u32::from(leap && month > 2)) - 719_162;
    (1..=i64::from(length)).contains(&day).then(|| before + day - 1)
}
