//! Reading dates and times.
//!
//! Reading has two steps, so that the vector lane can reuse the first for all cells of one shape:
//! [`Form::read`] finds where each part stands, and [`Form::micros`] checks and adds up the parts.

use crate::plan::Kind;

pub const DAY: i64 = 86_400 * SECOND;
const SECOND: i64 = 1_000_000;
/// The years 1 to 9999.
const CALENDAR: std::ops::Range<i64> = -719_162 * DAY..2_932_897 * DAY;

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
    pub day: Part,
    pub hour: Part,
    pub minute: Part,
    pub second: Part,
    pub fraction: Part,
    /// On a 12-hour clock, whether it is after noon.
    pub afternoon: Option<bool>,
    /// Seconds ahead of UTC.
    zone: i64,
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

    fn date(&mut self, form: &mut Form, dayfirst: Option<bool>) -> Option<()> {
        let first = self.digits(1, 4)?;
        let mark = self.one_of(b"-/.")?;
        let second = self.digits(1, 2)?;
        self.one_of(&[mark])?;
        (form.year, form.month, form.day) = match first.len {
            4 => (first, second, self.digits(1, 2)?),
            3 => return None,
            _ if dayfirst? => (self.digits(4, 4)?, second, first),
            _ => (self.digits(4, 4)?, first, second),
        };
        Some(())
    }

    fn time(&mut self, form: &mut Form) -> Option<()> {
        form.hour = self.digits(1, 2)?;
        self.one_of(b":")?;
        form.minute = self.digits(2, 2)?;
        if self.one_of(b":").is_some() {
            form.second = self.digits(2, 2)?;
            if self.one_of(b".,").is_some() {
                form.fraction = self.digits(1, 9)?;
            }
        }
        form.afternoon = if self.word(b"am") { Some(false) } else { self.word(b"pm").then_some(true) };
        Some(())
    }

    fn zone(&mut self) -> Option<i64> {
        if self.at == self.text.len() || self.word(b"z") || self.word(b"utc") {
            return Some(0);
        }
        let sign = if self.word(b"-") { -1 } else { self.word(b"+").then_some(1)? };
        let hours = self.digits(2, 2)?.value(self.text);
        let mut minutes = 0;
        if self.at < self.text.len() {
            self.one_of(b":");
            minutes = self.digits(2, 2)?.value(self.text);
        }
        (hours < 24 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60))
    }
}

impl Form {
    /// Reads `text` from `at` to its end.
    pub fn read(text: &[u8], at: usize, kind: Kind, dayfirst: Option<bool>) -> Option<Self> {
        let (mut reader, mut form) = (Reader { text, at }, Self::default());
        if kind != Kind::Time {
            reader.date(&mut form, dayfirst)?;
        }
        if kind == Kind::DateTime {
            reader.one_of(b"T ")?;
        }
        if kind != Kind::Date {
            reader.time(&mut form)?;
        }
        if kind == Kind::DateTime {
            form.zone = reader.zone()?;
        }
        (reader.at == text.len()).then_some(form)
    }

    /// Microseconds since 1970 in UTC, or since midnight for a bare time, if that moment exists.
    #[inline(always)]
    pub fn micros(&self, text: &[u8]) -> Option<i64> {
        let days = match self.year.len {
            0 => 0,
            _ => days(self.year.value(text), self.month.value(text), self.day.value(text))?,
        };
        let mut hour = self.hour.value(text);
        if let Some(afternoon) = self.afternoon {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * i64::from(afternoon))?;
        }
        let (minute, second) = (self.minute.value(text), self.second.value(text));
        let fraction = Part { len: self.fraction.len.min(6), ..self.fraction };
        let micros = days * DAY
            + (hour * 3600 + minute * 60 + second - self.zone) * SECOND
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
