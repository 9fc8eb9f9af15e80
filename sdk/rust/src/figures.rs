//! The program's own figures.

use crate::{c_text, ffi};
use std::time::Duration;

/// All the calls of one name, wherever they were nested.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Figures {
    pub name: String,
    pub count: u64,
    pub total: Duration,
    pub min: Duration,
    pub max: Duration,
    /// The total, less the time in nested spans.
    pub self_time: Duration,
    /// Percentiles are within 1/64.
    pub p50: Duration,
    pub p90: Duration,
    pub p99: Duration,
    pub items: u64,
    pub bytes: u64,
    /// Left open when their thread, or the span around them, ended.
    pub unclosed: u64,
}

fn convert(raw: &ffi::Figures) -> Figures {
    let time = |nanoseconds: i64| Duration::from_nanos(nanoseconds.unsigned_abs());
    let name = raw.name.split(|&byte| byte == 0).next().unwrap_or_default();
    Figures {
        name: String::from_utf8_lossy(name).into_owned(),
        count: raw.count.unsigned_abs(),
        total: time(raw.total_ns),
        min: time(raw.min_ns),
        max: time(raw.max_ns),
        self_time: time(raw.self_ns),
        p50: time(raw.p50_ns),
        p90: time(raw.p90_ns),
        p99: time(raw.p99_ns),
        items: raw.items.unsigned_abs(),
        bytes: raw.bytes.unsigned_abs(),
        unclosed: raw.unclosed.unsigned_abs(),
    }
}

fn blank() -> ffi::Figures {
    // SAFETY: it holds only integers.
    unsafe { std::mem::zeroed() }
}

/// The figures of one name, if it has any.
pub fn get(name: &str) -> Option<Figures> {
    let mut raw = blank();
    // SAFETY: both pointers are valid for the call.
    unsafe { ffi::flamefold_get(c_text(name).as_ptr(), &mut raw) }.then(|| convert(&raw))
}

/// Calls `fill` with more room until it has enough, since other threads may be adding names.
fn fill_growing<T: Copy>(blank: T, fill: impl Fn(&mut [T]) -> usize) -> Vec<T> {
    let mut items = Vec::new();
    loop {
        let needed = fill(&mut items);
        if needed < items.len() {
            items.truncate(needed);
            return items;
        }
        items.resize(needed + needed / 4 + 1, blank);
    }
}

/// The figures of each name with this prefix, the largest total first.
pub fn list(prefix: &str) -> Vec<Figures> {
    let prefix = c_text(prefix);
    // SAFETY: no more are stored than there is room for.
    let raw = fill_growing(blank(), |room| unsafe {
        ffi::flamefold_list(prefix.as_ptr(), room.as_mut_ptr(), room.len())
    });
    raw.iter().map(convert).collect()
}

/// The same as a table.
pub fn table(prefix: &str) -> String {
    let prefix = c_text(prefix);
    // SAFETY: as above.
    let text = fill_growing(0, |room| unsafe {
        ffi::flamefold_group_format(0, prefix.as_ptr(), room.as_mut_ptr(), room.len())
    });
    String::from_utf8_lossy(&text).into_owned()
}
