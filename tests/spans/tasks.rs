//! Two interleaved tasks, each polled three times, by the layer and by `timed`.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use tracing_subscriber::prelude::*;

struct NoWaker;

impl Wake for NoWaker {
    fn wake(self: Arc<Self>) {}
}

struct Pause(bool);

impl Future for Pause {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}

async fn steps() {
    for _ in 0..2 {
        let _ignored = tracing::info_span!(target: "examples", "ignored");
        drop(flamefold::span("step"));
        Pause(false).await;
    }
}

#[tracing::instrument(fields(bytes))]
async fn fetch(user: &str) {
    steps().await;
    tracing::Span::current().record("bytes", 100);
    let parent = tracing::Span::current();
    let elsewhere = move || drop(tracing::info_span!(parent: &parent, "elsewhere"));
    std::thread::spawn(elsewhere).join().unwrap();
}

fn main() {
    let layer = flamefold::Layer::new().with_targets(["example"]);
    tracing_subscriber::registry().with(layer).init();
    let mut tasks: Vec<Pin<Box<dyn Future<Output = ()>>>> = vec![
        Box::pin(fetch("ann")),
        Box::pin(fetch("bob")),
        Box::pin(flamefold::timed("plain", steps())),
    ];
    let waker = Waker::from(Arc::new(NoWaker));
    while !tasks.is_empty() {
        tasks.retain_mut(|task| {
            task.as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
        });
    }
    flamefold::add_timing("added", Duration::from_millis(3));
    assert_eq!(
        flamefold::get("added").unwrap().max,
        Duration::from_millis(3)
    );
    assert_eq!(flamefold::list("fe")[0].bytes, 200);
    assert!(flamefold::save("/no/such/folder").is_err());
}
