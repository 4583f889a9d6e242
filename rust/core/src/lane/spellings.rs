//! Telling the class of many label cells at once, by the few spellings that a file uses.

use crate::check::Value;

use super::DOUBT;

const UNSEEN: u8 = u8::MAX;

/// A field that the scalar checker accepted, with the byte that ends it, in one word.
#[derive(Clone, Copy, PartialEq)]
struct Spelling {
    mask: u64,
    word: u64,
    class: u8,
}

pub struct Spellings {
    /// The latest first.
    known: [Spelling; 4],
    words: Vec<u64>,
    classes: Vec<u8>,
}

impl Default for Spellings {
    fn default() -> Self {
        let none = Spelling { mask: 0, word: 1, class: UNSEEN };
        Self { known: [none; 4], words: Vec::new(), classes: Vec::new() }
    }
}

impl Spellings {
    /// The class, or `DOUBT`, of the field at each of `starts`. For a field of no known spelling,
    /// `ask` gives its length and the checker's verdict on it.
    #[inline(always)]
    pub fn classes(
        &mut self,
        data: &[u8],
        starts: &[u32],
        mut ask: impl FnMut(usize) -> (usize, Option<Value>),
    ) -> &[u8] {
        let word_at = |start: u32| data.get(start as usize..start as usize + 8)?.first_chunk().copied();
        self.words.resize(starts.len(), 0);
        for (word, &start) in self.words.iter_mut().zip(starts) {
            *word = word_at(start).map_or(0, u64::from_le_bytes);
        }
        self.classes.resize(starts.len(), 0);
        let (known, mut highest) = (self.known, 0);
        for (class, &word) in self.classes.iter_mut().zip(&self.words) {
            let class_if_like =
                |each: Spelling| if word & each.mask == each.word { each.class } else { UNSEEN };
            *class = known.into_iter().fold(UNSEEN, |found, each| found & class_if_like(each));
            highest |= *class;
        }
        if highest == UNSEEN {
            let cells = self.classes.iter_mut().zip(starts).zip(&self.words);
            for ((class, &start), &word) in cells.filter(|((class, _), _)| **class == UNSEEN) {
                let (len, value) = ask(start as usize);
                *class = if let Some(Value::Class(found)) = value { found as u8 } else { DOUBT };
                if len < 8 && word != 0 && *class != DOUBT {
                    let mask = u64::MAX >> (56 - 8 * len);
                    let spelling = Spelling { mask, word: word & mask, class: *class };
                    if !self.known.contains(&spelling) {
                        self.known.rotate_right(1);
                        self.known[0] = spelling;
                    }
                }
            }
        }
        &self.classes
    }
}
