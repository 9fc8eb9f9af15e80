//! Carries the spans of `tracing`.

use crate::{ffi, is_enabled, AsyncSpan};
use std::fmt::Debug;
use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::Subscriber;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

/// Times each `tracing` span as one call, from its creation until it closes, however often it is
/// entered. Whole-number fields named `items` and `bytes` give its throughput.
#[derive(Clone, Debug, Default)]
pub struct Layer {
    targets: Vec<String>,
}

impl Layer {
    /// One that takes every span.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes only the spans of these crates or modules. Other layers still get theirs.
    #[must_use]
    pub fn with_targets<T: Into<String>>(mut self, targets: impl IntoIterator<Item = T>) -> Self {
        self.targets.extend(targets.into_iter().map(Into::into));
        self
    }

    fn takes(&self, target: &str) -> bool {
        let is_within = |module: &String| match target.strip_prefix(module.as_str()) {
            Some(rest) => rest.is_empty() || rest.starts_with("::"),
            None => false,
        };
        self.targets.is_empty() || self.targets.iter().any(is_within)
    }
}

struct Timed {
    span: AsyncSpan,
    items: u64,
    bytes: u64,
}

impl Visit for Timed {
    fn record_u64(&mut self, field: &Field, value: u64) {
        match field.name() {
            "items" => self.items = value,
            "bytes" => self.bytes = value,
            _ => self.record_debug(field, &value),
        }
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        match u64::try_from(value) {
            Ok(count) => self.record_u64(field, count),
            Err(_) => self.record_debug(field, &value),
        }
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.span.field(field.name(), value);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.span.field(field.name(), format_args!("{value:?}"));
    }
}

fn with_timed<S>(id: &Id, context: &Context<'_, S>, act: impl FnOnce(&AsyncSpan))
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    if let Some(span) = context.span(id) {
        if let Some(timed) = span.extensions().get::<Timed>() {
            act(&timed.span);
        }
    }
}

impl<S> tracing_subscriber::Layer<S> for Layer
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let metadata = attributes.metadata();
        let span = match context.span(id) {
            Some(span) if is_enabled() && self.takes(metadata.target()) => span,
            _ => return,
        };
        let parent = if attributes.is_contextual() {
            ffi::CURRENT
        } else {
            let mut outer = span.scope().skip(1);
            let handle = outer.find_map(|outer| Some((*outer.extensions().get::<Timed>()?.span).0));
            handle.unwrap_or(0)
        };
        let mut timed = Timed {
            span: AsyncSpan::within(metadata.name(), parent),
            items: 0,
            bytes: 0,
        };
        if (*timed.span).0 != 0 {
            attributes.record(&mut timed);
            span.extensions_mut().replace(timed);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if let Some(span) = context.span(id) {
            if let Some(timed) = span.extensions_mut().get_mut::<Timed>() {
                values.record(timed);
            }
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        with_timed(id, &context, AsyncSpan::enter);
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        with_timed(id, &context, AsyncSpan::exit);
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let timed = context
            .span(&id)
            .and_then(|span| span.extensions_mut().remove::<Timed>());
        if let Some(timed) = timed {
            timed.span.add_items(timed.items).add_bytes(timed.bytes);
        }
    }
}
