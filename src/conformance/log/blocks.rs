//! Streams a log in blocks of whole lines. Several threads parse the blocks at once, and then take turns to process
//! them in order (fold them).

use std::io::{self, BufRead, Read};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::model::limits::MAX_LINE_BYTES;

const BLOCK_BYTES: u64 = 128 << 10;
/// Only one thread can fold at a time, so more threads than this would only wait.
const MAX_THREADS: usize = 4;

#[derive(Default)]
pub struct Block {
    /// Where it starts in the file.
    pub offset: u64,
    /// Whole lines. A line longer than `MAX_LINE_BYTES` ends the block, and is cut just after that limit.
    pub bytes: Vec<u8>,
}

struct Reader<R> {
    log: R,
    offset: u64,
    blocks: usize,
    error: Option<io::Error>,
}

impl<R: BufRead> Reader<R> {
    /// Fills `block` and returns its number, or `None` at the end of the log or after an error.
    fn next(&mut self, block: &mut Block) -> Option<usize> {
        if self.error.is_none() {
            self.error = self.fill(block).err();
        }
        self.blocks += 1;
        (self.error.is_none() && !block.bytes.is_empty()).then_some(self.blocks - 1)
    }

    fn fill(&mut self, Block { offset, bytes }: &mut Block) -> io::Result<()> {
        *offset = self.offset;
        bytes.clear();
        self.log.by_ref().take(BLOCK_BYTES).read_to_end(bytes)?;
        let rest = self.log.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', bytes)?;
        let skipped = if rest > MAX_LINE_BYTES && !bytes.ends_with(b"\n") { self.log.skip_until(b'\n')? } else { 0 };
        self.offset += (bytes.len() + skipped) as u64;
        Ok(())
    }
}

/// Ignores poisoning, since a thread's panic is raised again when the threads are joined.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes blocks fold in order. `next` is the number of the block whose turn it is.
struct Queue {
    next: Mutex<usize>,
    moved: Condvar,
}

/// A block's place in the queue for folding.
pub struct Ticket<'a, F> {
    number: usize,
    queue: &'a Queue,
    fold: &'a Mutex<F>,
}

impl<F> Ticket<'_, F> {
    fn wait(&self) -> MutexGuard<'_, usize> {
        let waited = self.queue.moved.wait_while(locked(&self.queue.next), |next| *next != self.number);
        waited.unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `fold` once every earlier block has been folded.
    pub fn in_turn(self, fold: impl FnOnce(&mut F)) {
        drop(self.wait());
        fold(&mut locked(self.fold));
    }
}

impl<F> Drop for Ticket<'_, F> {
    fn drop(&mut self) {
        *self.wait() += 1;
        self.queue.moved.notify_all();
    }
}

/// Passes each block to `work`. The thread that parses a block also folds it, so the parsed lines may borrow from the
/// block.
pub fn for_each<F: Send>(
    log: impl BufRead + Send,
    length: u64,
    fold: &mut F,
    work: impl Fn(&Block, Ticket<&mut F>) + Sync,
) -> io::Result<()> {
    let reader = Mutex::new(Reader { log: log.take(length), offset: 0, blocks: 0, error: None });
    let (fold, queue) = (Mutex::new(fold), Queue { next: Mutex::new(0), moved: Condvar::new() });
    let run = || {
        let mut block = Block::default();
        loop {
            let Some(number) = locked(&reader).next(&mut block) else { return };
            work(&block, Ticket { number, queue: &queue, fold: &fold });
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = if length > BLOCK_BYTES { cores.min(MAX_THREADS) } else { 1 };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // If no thread can be started, this one does all the work.
            let _ = std::thread::Builder::new().spawn_scoped(scope, run);
        }
        run();
    });
    locked(&reader).error.take().map_or(Ok(()), Err)
}
