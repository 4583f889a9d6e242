//! Placing many keys among a sorted few, as scoring does with every row's score.

/// Searches that run side by side, so that each one's wait for memory overlaps with the others'.
const ABREAST: usize = 16;

/// For each int64 of `wanted`: twice the count of `values` that are less, and one more if one is equal.
/// `values` are distinct and sorted.
#[must_use]
pub fn search(values: &[u8], wanted: &[u8]) -> Vec<u8> {
    let (values, wanted) = (values.as_chunks::<8>().0, wanted.as_chunks::<8>().0);
    if values.is_empty() {
        return vec![0; 8 * wanted.len()];
    }
    let value = |place: usize| i64::from_ne_bytes(values[place]);
    let mut found = Vec::with_capacity(wanted.len());
    for chunk in wanted.chunks(ABREAST) {
        let mut keys = [0; ABREAST];
        for (key, bytes) in keys.iter_mut().zip(chunk) {
            *key = i64::from_ne_bytes(*bytes);
        }
        let (mut places, mut left) = ([0; ABREAST], values.len());
        while left > 1 {
            let half = left / 2;
            for (place, &key) in places.iter_mut().zip(&keys) {
                *place = std::hint::select_unpredictable(value(*place + half) <= key, *place + half, *place);
            }
            left -= half;
        }
        let counts = places.iter().zip(&keys).map(|(&place, &key)| {
            2 * place + usize::from(value(place) <= key) + usize::from(value(place) < key)
        });
        found.extend(counts.take(chunk.len()).map(|count| (count as u64).to_ne_bytes()));
    }
    found.into_flattened()
}
