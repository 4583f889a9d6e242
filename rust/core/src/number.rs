//! Reading a number as a file may write it: `-1234.5`, `1.2E3`, `1.234,5`, `$-99.00`, `(99.00)`.

use crate::plan::{Column, Kind, Plan};

/// No real number is written with more bytes.
const LONGEST: usize = 400;
const SYMBOLS: [&str; 5] = ["$", "€", "£", "¥", "%"];
/// Marks between thousands, besides whichever of point and comma is not the decimal mark.
const GAPS: [&str; 5] = [" ", "\u{a0}", "\u{202f}", "'", "\u{2019}"];

struct Reader<'a> {
    rest: &'a [u8],
    /// What was read, in the form that `fast_float2` takes.
    plain: [u8; LONGEST],
    len: usize,
}

impl Reader<'_> {
    fn skip(&mut self, prefix: &[u8]) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn skip_any(&mut self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.skip(prefix.as_bytes()))
    }

    fn push(&mut self, byte: u8) {
        self.plain[self.len] = byte;
        self.len += 1;
    }

    fn sign(&mut self) -> bool {
        let negative = self.skip(b"-");
        if negative {
            self.push(b'-');
        }
        negative || self.skip(b"+")
    }

    fn digits(&mut self) -> usize {
        let before = self.len;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest {
            self.push(*digit);
            self.rest = rest;
        }
        self.len - before
    }

    /// Reads each further group of a mark and exactly three digits.
    fn groups(&mut self, mark: u8) {
        loop {
            let (rest, len) = (self.rest, self.len);
            if !((self.skip(&[mark]) || self.skip_any(&GAPS)) && self.digits() == 3) {
                (self.rest, self.len) = (rest, len);
                return;
            }
        }
    }
}

/// The finite value of a cell of an `Integer` or `Number` column. An integer is a number with no fraction.
pub fn parse(text: &[u8], column: &Column, plan: &Plan) -> Option<f64> {
    let plain = || fast_float2::parse(text).ok().filter(|value: &f64| value.is_finite());
    let value = (plan.decimal == b'.' && text.len() <= LONGEST).then(plain).flatten();
    value
        .or_else(|| any_number(text, column, plan))
        .filter(|value| column.kind == Kind::Number || value.fract() == 0.0)
}

/// A dash beside a currency sign, as in `$-`.
fn is_accounting_zero(text: &[u8]) -> bool {
    let Some(rest) = text.strip_suffix(b"-").or(text.strip_prefix(b"-")) else { return false };
    let sign = |symbol: &&str| rest.strip_prefix(symbol.as_bytes()).or(rest.strip_suffix(symbol.as_bytes()));
    SYMBOLS.iter().filter_map(sign).any(|gap| gap.iter().all(|&byte| byte == b' '))
}

fn any_number(text: &[u8], column: &Column, plan: &Plan) -> Option<f64> {
    if text.len() > LONGEST || text.first().is_some_and(u8::is_ascii_alphabetic) {
        return None;
    }
    if column.symbols && is_accounting_zero(text) {
        return Some(0.0);
    }
    let mut reader = Reader { rest: text, plain: [0; LONGEST], len: 0 };
    let mut opened = column.symbols && reader.skip(b"(");
    let mut signed = opened || reader.sign();
    if column.symbols && reader.skip_any(&SYMBOLS) {
        while reader.skip(b" ") {}
        if !signed {
            opened = reader.skip(b"(");
            signed = opened || reader.sign();
        }
    }
    let leading_zero = reader.rest.starts_with(b"0");
    let whole = reader.digits();
    if plan.thousands && (1..=3).contains(&whole) && !leading_zero {
        reader.groups(if plan.decimal == b'.' { b',' } else { b'.' });
    }
    if reader.skip(&[plan.decimal]) {
        reader.push(b'.');
        reader.digits();
    }
    if reader.skip_any(&["e", "E"]) {
        reader.push(b'e');
        reader.sign();
        reader.digits();
    }
    let minus_last = column.symbols && !signed && reader.rest.ends_with(b"-");
    if opened || minus_last {
        reader.rest = reader.rest.strip_suffix(if opened { b")" } else { b"-" })?;
    }
    if column.symbols && !reader.rest.is_empty() {
        reader.skip_any(&[" ", "\u{a0}"]);
        reader.skip_any(&SYMBOLS).then_some(())?;
    }
    let value: f64 = fast_float2::parse(&reader.plain[..reader.len]).ok()?;
    (reader.rest.is_empty() && value.is_finite()).then_some(if opened || minus_last { -value } else { value })
}

/// The integer in `text`, of which `value` is the nearest float. One past the range is its end.
pub fn whole(text: &[u8], value: f64, plan: &Plan) -> i128 {
    if value.abs() < (1u64 << 53) as f64 || text.iter().any(|byte| byte.eq_ignore_ascii_case(&b'e')) {
        return value as i128;
    }
    let digits = text.iter().take_while(|&&byte| byte != plan.decimal).filter(|byte| byte.is_ascii_digit());
    let size = digits.fold(0i128, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()));
    if value < 0.0 { -size } else { size }
}

/// Whether the number in `text` is like `1.234`, with a mark that may be decimal or group thousands.
pub fn is_ambiguous(text: &[u8], plan: &Plan) -> bool {
    if plan.unsettled_marks.is_empty() {
        return false;
    }
    let is_part = |byte: &u8| byte.is_ascii_digit() || b".,".contains(byte);
    let mut runs = text.split(|byte| !is_part(byte)).filter(|run| !run.is_empty());
    match (runs.next(), runs.next()) {
        (Some([whole @ .., mark, b'0'..=b'9', b'0'..=b'9', b'0'..=b'9']), None) => {
            let is_group =
                (1..=3).contains(&whole.len()) && whole[0] != b'0' && whole.iter().all(u8::is_ascii_digit);
            is_group && plan.unsettled_marks.contains(mark)
        }
        _ => false,
    }
}
