//! Splits a stream of output into lines of bounded length, without their colour codes.

/// Of a longer line, this much is kept from each end. A runner's words may follow a test's unfinished line.
const KEPT_BYTES: usize = 2048;

#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
    is_after_return: bool,
}

impl Lines {
    /// Calls `read` for each line that `bytes` complete. A carriage return ends a line too.
    pub fn push(&mut self, mut bytes: &[u8], mut read: impl FnMut(&str)) {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            let is_end_of_crlf = self.is_after_return && end == 0 && bytes[0] == b'\n';
            self.extend(&bytes[..end]);
            self.is_after_return = bytes[end] == b'\r';
            if !is_end_of_crlf {
                let line = String::from_utf8_lossy(&self.unfinished);
                if line.contains('\x1b') {
                    read(without_colour(&line).trim_end());
                } else {
                    read(line.trim_end());
                }
            }
            self.unfinished.clear();
            bytes = &bytes[end + 1..];
        }
        self.is_after_return &= bytes.is_empty();
        self.extend(bytes);
    }

    fn extend(&mut self, bytes: &[u8]) {
        self.unfinished.extend_from_slice(bytes);
        if self.unfinished.len() > 2 * KEPT_BYTES {
            self.unfinished.drain(KEPT_BYTES..self.unfinished.len() - KEPT_BYTES);
        }
    }
}

/// Removes only whole, plain escape codes. A terminal's parser would let a test's unfinished code swallow the runner's
/// next words.
pub fn without_colour(text: &str) -> String {
    let mut pieces = text.split('\x1b');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let after_code = piece.strip_prefix('[').and_then(|code| {
            let end = code.trim_start_matches(|c: char| c.is_ascii_digit() || ";:?".contains(c));
            end.strip_prefix(['m', 'K', 'J', 'G', 'A', 'h', 'l'])
        });
        plain.push_str(after_code.or(piece.strip_prefix("(B")).unwrap_or(piece));
    }
    plain
}
