//! Tags that change in the middle of the input, where an output can record only the first.

use crate::source::notes::Note;

/// The frames that are named for each tag. Broadcast streams can change at every advertisement.
const MOST_NAMED: usize = 10;

/// The history of one tag.
#[derive(Clone, Default)]
pub(super) struct Changes {
    first: Option<String>,
    latest: Option<String>,
    named: Vec<(u64, String)>,
    count: u64,
}

impl Changes {
    pub fn see(&mut self, frame: u64, value: String) {
        self.first.get_or_insert_with(|| value.clone());
        if self.latest.replace(value.clone()).is_some_and(|before| before != value) {
            self.count += 1;
            self.named.extend((self.named.len() < MOST_NAMED).then_some((frame, value)));
        }
    }

    pub fn note(&self, tag: &'static str) -> Option<Note> {
        let first = self.first.clone().filter(|_| self.count > 0)?;
        Some(Note::TagChanges { tag, first, changes: self.named.clone(), count: self.count })
    }
}
