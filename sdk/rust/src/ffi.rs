//! The declarations of flamefold.h.

use std::os::raw::{c_char, c_int};
use std::sync::atomic::{AtomicPtr, AtomicU32};

pub const CURRENT: u64 = u64::MAX;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Figures {
    pub name: [u8; 240],
    pub count: i64,
    pub total_ns: i64,
    pub min_ns: i64,
    pub max_ns: i64,
    pub self_ns: i64,
    pub p50_ns: i64,
    pub p90_ns: i64,
    pub p99_ns: i64,
    pub items: i64,
    pub bytes: i64,
    pub unclosed: i64,
}

extern "C" {
    pub static flamefold_switch: AtomicPtr<AtomicU32>;

    pub fn flamefold_enable();
    pub fn flamefold_disable();
    pub fn flamefold_reset();
    pub fn flamefold_select(prefixes: *const c_char) -> bool;
    pub fn flamefold_set_metadata(key: *const c_char, value: *const c_char);
    pub fn flamefold_save(path: *const c_char) -> c_int;
    pub fn flamefold_get(name: *const c_char, figures: *mut Figures) -> bool;
    pub fn flamefold_list(prefix: *const c_char, figures: *mut Figures, capacity: usize) -> usize;
    pub fn flamefold_group_format(
        group: u32,
        prefix: *const c_char,
        text: *mut u8,
        size: usize,
    ) -> usize;

    pub fn flamefold_span_begin(group: u32, name: *const u8, length: usize) -> u64;
    pub fn flamefold_span_begin_async(
        group: u32,
        name: *const u8,
        length: usize,
        parent: u64,
    ) -> u64;
    pub fn flamefold_span_end(span: u64) -> i64;
    pub fn flamefold_enter(span: u64);
    pub fn flamefold_exit(span: u64);
    pub fn flamefold_span_count(span: u64, items: i64, bytes: i64);
    pub fn flamefold_span_field(
        span: u64,
        key: *const u8,
        key_length: usize,
        value: *const u8,
        value_length: usize,
    );
    pub fn flamefold_span_add(
        group: u32,
        name: *const u8,
        length: usize,
        duration_ns: i64,
        items: i64,
        bytes: i64,
    );
}
