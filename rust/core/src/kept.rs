//! The rows that the reservoirs hold, joined in file order.
//!
//! A row that loses its slot stays until enough have, and then all the gaps are closed at once. So
//! memory is the rows' own bytes, a little for each row, and at most a quarter more.

/// Closing the gaps moves every row, which is not worth doing for less.
const LEAST_WASTE: usize = 8 << 20;
const ROW_BYTES: usize = size_of::<u64>() + size_of::<u32>() + size_of::<u8>();
/// Stands in place of the verdict of a row that has lost its slot.
const RELEASED: u8 = u8::MAX;

/// The public fields are as in a `Batch`.
#[derive(Debug, Default)]
pub struct Kept {
    pub data: Vec<u8>,
    pub ends: Vec<u32>,
    pub ids: Vec<u64>,
    pub verdicts: Vec<u8>,
    released_rows: usize,
    released_bytes: usize,
}

impl Kept {
    /// Returns the row's place.
    pub(crate) fn add(&mut self, id: u64, verdict: u8, record: &[u8]) -> u32 {
        self.data.extend_from_slice(record);
        self.data.push(b'\n');
        self.ends.push(self.data.len() as u32);
        self.ids.push(id);
        self.verdicts.push(verdict);
        self.ids.len() as u32 - 1
    }

    pub(crate) fn release(&mut self, place: u32) {
        let place = place as usize;
        let start = place.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.released_bytes += (self.ends[place] - start) as usize;
        self.released_rows += 1;
        self.verdicts[place] = RELEASED;
    }

    /// The bytes of the records that hold a slot, without their line feeds.
    pub(crate) fn bytes(&self) -> usize {
        self.data.len() - self.released_bytes - (self.ids.len() - self.released_rows)
    }

    pub(crate) fn is_wasteful(&self) -> bool {
        let waste = self.released_bytes + self.released_rows * ROW_BYTES;
        waste > LEAST_WASTE.max((self.data.len() + self.ids.len() * ROW_BYTES) / 5)
    }

    /// Drops the released rows, and changes `places` to follow the others.
    pub(crate) fn compact<'a>(&mut self, places: impl IntoIterator<Item = &'a mut u32>) {
        let mut moved_to = Vec::with_capacity(self.ids.len());
        let (mut rows, mut bytes, mut start) = (0, 0, 0);
        for row in 0..self.ids.len() {
            let end = self.ends[row] as usize;
            moved_to.push(rows as u32);
            if self.verdicts[row] != RELEASED {
                self.data.copy_within(start..end, bytes);
                bytes += end - start;
                self.ends[rows] = bytes as u32;
                (self.ids[rows], self.verdicts[rows]) = (self.ids[row], self.verdicts[row]);
                rows += 1;
            }
            start = end;
        }
        self.data.truncate(bytes);
        self.ends.truncate(rows);
        self.ids.truncate(rows);
        self.verdicts.truncate(rows);
        (self.released_rows, self.released_bytes) = (0, 0);
        places.into_iter().for_each(|place| *place = moved_to[*place as usize]);
    }
}
