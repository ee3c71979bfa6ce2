//! Masks output that arrives in pieces, where a secret may be split between two reads.

use super::shapes::CONTEXT_BYTES;
use super::{Secrets, replace};

/// It holds back only an end that could be the beginning of a secret, so ordinary output shows at once.
#[derive(Default)]
pub struct StreamMasker {
    /// The last bytes that were passed on, and after them what is held back.
    buffer: Vec<u8>,
    passed_on: usize,
}

impl StreamMasker {
    /// Returns what is now safe to keep.
    pub fn push(&mut self, secrets: &Secrets, bytes: &[u8]) -> Vec<u8> {
        self.buffer.extend_from_slice(bytes);
        self.release(secrets, false)
    }

    /// Returns what was still held back.
    pub fn finish(&mut self, secrets: &Secrets) -> Vec<u8> {
        self.release(secrets, true)
    }

    fn release(&mut self, secrets: &Secrets, is_last: bool) -> Vec<u8> {
        if self.buffer.len() == self.passed_on {
            return Vec::new();
        }
        let search = secrets.searcher().search(&self.buffer, self.passed_on, is_last);
        let masked = replace(&self.buffer[..search.decided], self.passed_on, &search.found);
        self.passed_on = search.decided.min(CONTEXT_BYTES);
        self.buffer.drain(..search.decided - self.passed_on);
        masked
    }
}
