//! The 64-bit hash by which cells are compared in bulk. It is never zero, and is not cryptographic.

pub const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
/// For each count, a mask of so many bytes.
pub const LOW_BYTES: [u128; 17] = {
    let (mut masks, mut count) = ([0; 17], 1);
    while count <= 16 {
        masks[count] = u128::MAX >> (8 * (16 - count));
        count += 1;
    }
    masks
};

#[inline(always)]
pub fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 32).wrapping_mul(ODD);
    (value ^ value >> 29).wrapping_mul(ODD)
}

/// The first `len` bytes of `bytes`, up to eight, as a little-endian number.
#[inline(always)]
pub fn word(bytes: &[u8], len: usize) -> u64 {
    match bytes.first_chunk() {
        Some(chunk) => u64::from_le_bytes(*chunk) & LOW_BYTES[len.min(16)] as u64,
        None => bytes[..len].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// As `word`, for up to sixteen bytes. Two words always, so that the usual cell takes no branch.
#[inline(always)]
pub fn words(bytes: &[u8], len: usize) -> [u64; 2] {
    match bytes.first_chunk() {
        Some(both) => {
            let both = u128::from_le_bytes(*both) & LOW_BYTES[len.min(16)];
            [both as u64, (both >> 64) as u64]
        }
        None => [word(bytes, len.min(8)), word(&bytes[len.min(8)..], len.saturating_sub(8))],
    }
}

/// The hash of the first `len` bytes of `bytes`. It is faster if more bytes follow them.
#[inline(always)]
pub fn hash(bytes: &[u8], len: usize) -> u64 {
    let [first, second] = words(bytes, len);
    let mut state = mix(mix(first.wrapping_add((len as u64).wrapping_mul(ODD))) ^ second);
    if len > 16 {
        // The words go to two states in turn, so that neither waits for the other's multiplications.
        let ((words, rest), mut other) = (bytes[16..len].as_chunks(), 0);
        let last = (!rest.is_empty()).then(|| word(&bytes[len - rest.len()..], rest.len()));
        for word in words.iter().map(|&word| u64::from_le_bytes(word)).chain(last) {
            (state, other) = (other, mix(state ^ word));
        }
        state ^= mix(other);
    }
    (state ^ state >> 32).max(1)
}

/// How many zeros lead the text `bytes[..len]`, short of all of it.
#[inline(always)]
pub fn leading_zeros(bytes: &[u8], len: usize) -> usize {
    let quick = ((word(bytes, len.min(8)) ^ 0x3030_3030_3030_3030).trailing_zeros() / 8) as usize;
    let zeros = if quick < 8 { quick } else { bytes[..len].iter().take_while(|&&byte| byte == b'0').count() };
    zeros.min(len.saturating_sub(1))
}
