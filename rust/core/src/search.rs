//! Placing many keys among a sorted few, as scoring does with every row's score.

/// Searches that run side by side, so that each one's wait for memory overlaps with the others'.
const ABREAST: usize = 16;
/// The values at either end that do not stretch the buckets. They are often far out: zero, or a missing score.
const OUTLYING: usize = 2;

/// Equal stretches of keys, each with the values that a search for one of its keys must look at.
struct Buckets {
    least: i64,
    greatest: i64,
    shift: u32,
    /// How many values are in earlier buckets. One more follows the last.
    before: Vec<u32>,
}

impl Buckets {
    fn new(values: &[[u8; 8]], count: usize) -> Self {
        let margin = OUTLYING.min((values.len() - 1) / 2);
        let [least, greatest] = [margin, values.len() - 1 - margin].map(|at| i64::from_ne_bytes(values[at]));
        let shift = (64 - greatest.abs_diff(least).leading_zeros()).saturating_sub(count.ilog2());
        let mut buckets = Self { least, greatest, shift, before: vec![0; count + 1] };
        for (place, &value) in (1..).zip(values) {
            let bucket = buckets.of(i64::from_ne_bytes(value));
            buckets.before[bucket + 1] = place;
        }
        let mut passed = 0;
        for before in &mut buckets.before {
            passed = passed.max(*before);
            *before = passed;
        }
        buckets
    }

    #[inline(always)]
    fn of(&self, key: i64) -> usize {
        (key.max(self.least).min(self.greatest).wrapping_sub(self.least) as u64 >> self.shift) as usize
    }
}

/// For each int64 of `wanted`: twice the count of `values` that are less, and one more if one is equal.
/// `values` are distinct and sorted, and fewer than 2^32.
#[must_use]
pub fn search(values: &[u8], wanted: &[u8]) -> Vec<u8> {
    let (values, wanted) = (values.as_chunks::<8>().0, wanted.as_chunks::<8>().0);
    if values.is_empty() {
        return vec![0; 8 * wanted.len()];
    }
    let value = |place: usize| i64::from_ne_bytes(values[place]);
    // Buckets take a pass over the values, which only many keys repay.
    let count = (8 * values.len()).min(wanted.len() / 2).next_power_of_two().max(2);
    let buckets = (values.len() < 4 * wanted.len()).then(|| Buckets::new(values, count));
    let mut found = Vec::with_capacity(wanted.len());
    for chunk in wanted.chunks(ABREAST) {
        let mut keys = [0; ABREAST];
        for (key, bytes) in keys.iter_mut().zip(chunk) {
            *key = i64::from_ne_bytes(*bytes);
        }
        let (mut places, mut left) = ([0; ABREAST], values.len());
        if let Some(buckets) = &buckets {
            left = 1;
            for (place, &key) in places.iter_mut().zip(&keys) {
                let bucket = buckets.of(key);
                *place = buckets.before[bucket] as usize;
                left = left.max(buckets.before[bucket + 1] as usize - *place);
            }
            places = places.map(|place| place.min(values.len() - left));
        }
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
