//! Telling rows from blank lines and repeats of the header, where no label does.

use super::DOUBT;
use crate::plan::Plan;
use crate::record::is_newline;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Doubts each row at `starts` that may have no text, or may be the header.
#[inline(always)]
pub fn doubt(plan: &Plan, data: &[u8], starts: &[u32], verdicts: &mut [u8]) {
    let is_text = |byte: u8| byte > b'"' && byte != plan.delimiter && Some(byte) != plan.escape;
    for (&start, verdict) in starts.iter().zip(verdicts) {
        let row = &data[start as usize..];
        let first = row.iter().find(|&&byte| is_text(byte) || is_newline(byte));
        let may_be_header = match row[0] {
            byte if byte == BYTE_ORDER_MARK[0] => {
                row.starts_with(BYTE_ORDER_MARK) || row.starts_with(&plan.header)
            }
            byte => plan.header.first() == Some(&byte) && row.starts_with(&plan.header),
        };
        if may_be_header || first.is_none_or(|&byte| is_newline(byte)) {
            *verdict = DOUBT;
        }
    }
}
