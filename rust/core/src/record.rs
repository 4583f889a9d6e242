//! Cutting bytes into records and fields, one at a time.
//!
//! A field is quoted if its first byte other than a space is `"`. It then runs to the first quote
//! that is not doubled, after which only spaces may follow. Any other quote is text. A record ends
//! at the first CR or LF outside quotes. An escaped byte is text wherever it stands.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x32};
use memchr::{memchr_iter, memchr3_iter};

use crate::plan::Plan;

#[inline(always)]
pub fn is_newline(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// The first record of some bytes.
pub struct Record {
    /// Without the line break.
    pub len: usize,
    pub terminated: bool,
    /// Whether a quote never closed, or was followed by text, or the record ends in an escape.
    pub bad_quote: bool,
    /// Whether all fields past those kept are blank.
    pub rest_blank: bool,
}

/// Cuts the first record of `data`, leaving the ranges of its first `keep` fields in `fields`.
pub fn cut(data: &[u8], plan: &Plan, keep: usize, fields: &mut Vec<Range<usize>>) -> Record {
    fields.clear();
    let delimiter = plan.delimiter;
    let (mut start, mut bad_quote, mut rest_blank) = (0, false, true);
    loop {
        let first = start + spaces(&data[start..]);
        let quoted = data.get(first) == Some(&b'"');
        let closed = if quoted { closing(data, first + 1, plan) } else { Some(start) };
        let from = closed.unwrap_or(data.len());
        let mut ends = memchr3_iter(delimiter, b'\n', b'\r', &data[from..]).map(|at| from + at);
        let end = ends.find(|&at| data[at] == b'\r' || !follows_escape(data, at, plan)).unwrap_or(data.len());
        bad_quote |= quoted && (closed.is_none() || from + spaces(&data[from..end]) < end);
        if fields.len() < keep {
            fields.push(start..end);
        } else {
            rest_blank = rest_blank && text(&data[start..end], plan).is_empty();
        }
        if data.get(end) != Some(&delimiter) {
            bad_quote |= follows_escape(data, end, plan);
            let terminated = end < data.len();
            return Record { len: end, terminated, bad_quote, rest_blank };
        }
        start = end + 1;
    }
}

/// Whether an odd number of escapes stand before `at`.
#[inline(always)]
pub fn follows_escape(data: &[u8], at: usize, plan: &Plan) -> bool {
    plan.escape
        .is_some_and(|escape| data[..at].iter().rev().take_while(|&&byte| byte == escape).count() % 2 == 1)
}

fn spaces(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| byte == b' ').count()
}

/// The position after the quote that closes a field whose text starts at `at`.
fn closing(data: &[u8], mut at: usize, plan: &Plan) -> Option<usize> {
    loop {
        at += memchr_iter(b'"', &data[at..]).find(|&ahead| !follows_escape(data, at + ahead, plan))? + 1;
        if data.get(at) != Some(&b'"') {
            return Some(at);
        }
        at += 1;
    }
}

fn trim(mut bytes: &[u8], padding: impl Fn(u8) -> bool) -> &[u8] {
    while let [first, rest @ ..] = bytes
        && padding(*first)
    {
        bytes = rest;
    }
    while let [rest @ .., last] = bytes
        && padding(*last)
    {
        bytes = rest;
    }
    bytes
}

/// `field` without any quotes, spaces or tabs around it.
pub fn unpadded(field: &[u8]) -> &[u8] {
    trim(field, |byte| b"\" \t".contains(&byte))
}

/// The text of a well-formed field: unquoted, and without spaces or tabs around it.
pub fn text<'a>(field: &'a [u8], plan: &Plan) -> Cow<'a, [u8]> {
    let padding = |byte| byte == b' ' || byte == b'\t';
    if has_escape(field, plan) {
        return Cow::Owned(trim(&unescaped(field, plan), padding).to_vec());
    }
    let [b'"', inner @ .., b'"'] = trim(field, |byte| byte == b' ') else {
        return Cow::Borrowed(trim(field, padding));
    };
    let inner = trim(inner, padding);
    if !inner.contains(&b'"') {
        return Cow::Borrowed(inner);
    }
    Cow::Owned(dispatch!(Level::new(), simd => single_quotes(simd, inner)))
}

#[inline(always)]
pub fn has_escape(field: &[u8], plan: &Plan) -> bool {
    plan.escape.is_some_and(|escape| field.contains(&escape))
}

fn unescaped(field: &[u8], plan: &Plan) -> Vec<u8> {
    let (mut rest, quoted) = match trim(field, |byte| byte == b' ') {
        [b'"', inner @ .., b'"'] => (inner, true),
        bare => (bare, false),
    };
    let mut text = Vec::with_capacity(rest.len());
    loop {
        rest = match rest {
            [first, next, after @ ..]
                if (Some(*first) == plan.escape && plan.is_escapable(*next))
                    || (quoted && *first == b'"') =>
            {
                text.push(*next);
                after
            }
            [first, after @ ..] => {
                text.push(*first);
                after
            }
            [] => return text,
        };
    }
}

/// `text` with each pair of quotes made one. A step copies up to the next quote without a branch.
#[inline(always)]
fn single_quotes<S: Simd>(simd: S, text: &[u8]) -> Vec<u8> {
    let (mut single, mut from, mut to) = (vec![0; text.len()], 0, 0);
    while let Some(chunk) = text.get(from..).and_then(<[u8]>::first_chunk::<32>) {
        single[to..to + 32].copy_from_slice(chunk);
        let quotes = u8x32::from_slice(simd, chunk).simd_eq(b'"').to_bitmask() as u32;
        let kept = (quotes | 1 << 31).trailing_zeros() as usize + 1;
        (from, to) = (from + kept + usize::from(quotes != 0), to + kept);
    }
    while let Some(&byte) = text.get(from) {
        single[to] = byte;
        (from, to) = (from + 1 + usize::from(byte == b'"'), to + 1);
    }
    single.truncate(to);
    single
}

/// Calls `take` with bytes that begin with the text of the field `data[..len]`, and that text's length.
#[inline(always)]
pub fn with_text<T>(data: &[u8], len: usize, plan: &Plan, take: impl FnOnce(&[u8], usize) -> T) -> T {
    let owned;
    let (text, len) = match data[..len] {
        [b'#'..=u8::MAX, .., b'#'..=u8::MAX] | [b'#'..=u8::MAX] | [] if !has_escape(&data[..len], plan) => {
            (data, len)
        }
        _ => {
            owned = text(&data[..len], plan);
            (&*owned, owned.len())
        }
    };
    take(text, len)
}

/// The count of line breaks. CR LF is one.
pub fn count_lines(data: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', data).filter(|&at| data.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', data).count() + lone_returns.count()) as u64
}

/// Where a record probably starts in a block that begins anywhere in a file.
///
/// The first quote that looks plainly opening or plainly closing tells whether the block begins
/// inside quotes. The merge verifies the guess, so a wrong one costs only time.
pub fn guess_start(block: &[u8], plan: &Plan) -> usize {
    const LOOK_AHEAD: usize = 4096;
    let near = &block[..block.len().min(LOOK_AHEAD)];
    let edge = |at: usize| match block.get(at) {
        None | Some(b'"' | b' ') => None,
        Some(&byte) => Some(byte == plan.delimiter || is_newline(byte)),
    };
    let is_bare = |at: &usize| !follows_escape(block, *at, plan);
    let telling = memchr_iter(b'"', near).filter(is_bare).enumerate().find_map(|(earlier, at)| {
        let (before, after) = (edge(at.wrapping_sub(1))?, edge(at + 1)?);
        (before != after).then_some(after != (earlier % 2 == 1))
    });
    let mut inside = telling.unwrap_or(false);
    for at in memchr3_iter(b'"', b'\n', b'\r', block).filter(is_bare) {
        if block[at] == b'"' {
            inside = !inside;
        } else if !inside {
            return at + 1;
        }
    }
    block.len()
}
