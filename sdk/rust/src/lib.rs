//! Named spans for the flamefold profiler: a thin layer over its C library.
//!
//! ```
//! flamefold::enable();
//! {
//!     let span = flamefold::span("load");
//!     span.add_bytes(4096);
//! }
//! assert_eq!(flamefold::get("load").unwrap().count, 1);
//! ```
//!
//! Spans are off until [`enable`], `FLAMEFOLD_SPANS=FILE` or `flamefold record` turns them on.
#![warn(missing_docs)]

mod ffi;
mod figures;
#[cfg(feature = "tracing")]
mod layer;
mod span;

pub use figures::{get, list, table, Figures};
#[cfg(feature = "tracing")]
pub use layer::Layer;
pub use span::{span, timed, AsyncSpan, Handle, Span};

use std::ffi::CString;
use std::fmt::Display;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Duration;

fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

fn saturate(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// Whether spans are being timed.
#[inline]
pub fn is_enabled() -> bool {
    // SAFETY: the switch always points to a word that is mapped.
    unsafe { (*ffi::flamefold_switch.load(Ordering::Acquire)).load(Ordering::Relaxed) != 0 }
}

/// Turns spans on.
pub fn enable() {
    // SAFETY: any thread may call the library at any time.
    unsafe { ffi::flamefold_enable() }
}

/// Turns spans off, even under a recorder.
pub fn disable() {
    // SAFETY: as above.
    unsafe { ffi::flamefold_disable() }
}

/// Clears the program's own figures. A recording keeps its own.
pub fn reset() {
    // SAFETY: as above.
    unsafe { ffi::flamefold_reset() }
}

/// Times only the names that begin with one of these, such as `"db.,-db.ping"`. False if the list
/// is too long.
pub fn select(prefixes: &str) -> bool {
    // SAFETY: the text is copied.
    unsafe { ffi::flamefold_select(c_text(prefixes).as_ptr()) }
}

/// Describes the run. A later value replaces an earlier one.
pub fn set_metadata(key: &str, value: impl Display) {
    let (key, value) = (c_text(key), c_text(&value.to_string()));
    // SAFETY: the texts are copied.
    unsafe { ffi::flamefold_set_metadata(key.as_ptr(), value.as_ptr()) }
}

/// Counts a call that was measured elsewhere.
pub fn add_timing(name: &str, duration: Duration) {
    let nanoseconds = saturate(duration.as_nanos());
    // SAFETY: the name is valid for its length, and is copied.
    unsafe { ffi::flamefold_span_add(0, name.as_ptr(), name.len(), nanoseconds, 0, 0) }
}

/// Writes now what `FLAMEFOLD_SPANS` writes at exit.
pub fn save(path: impl AsRef<Path>) -> io::Result<()> {
    let path = CString::new(path.as_ref().as_os_str().as_bytes())?;
    // SAFETY: the path is valid for the call.
    match unsafe { ffi::flamefold_save(path.as_ptr()) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}
