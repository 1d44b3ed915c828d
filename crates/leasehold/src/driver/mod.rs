//! The thread that connects a client's engine with its store.

mod spin;

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, mpsc as blocking};
use std::task::{Context, Poll};
use std::thread::{self, ThreadId};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, Sleep};

use self::spin::{Spin, Step};
use crate::clock::{Clock, Time};
use crate::config::Config;
use crate::diagnosis;
use crate::engine::{CLOSING, Command, Dispatch, Engine};
use crate::error::{Error, ErrorKind, Result};
use crate::link::Link;
use crate::protocol::{Event, Scope};
use crate::store::{self, Events, Store};
use crate::sync::lock;

/// How many commands or events are taken before the connections get their turn.
const TURN: usize = 1024;
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

pub(crate) fn start(config: &Config) -> Result<Link> {
    let scope = Arc::new(Scope::new(config.prefix.clone(), config.restart_grace));
    let (events, event_inbox) = Events::channel();
    let store = store::open(config, scope.clone(), events)?;
    let (commands, command_inbox) = unbounded_channel();
    let clock = Clock::default();
    let driving =
        drive(Engine::new(scope.clone()), store.clone(), command_inbox, event_inbox, clock.clone());

    let (running, stopped) = blocking::channel();
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
    let examiner = diagnosis::examiner(store, runtime.handle().clone());
    let thread = thread::Builder::new()
        .name("leasehold".into())
        .spawn(move || {
            // As a task it is woken by its connections without a system call.
            let _ = runtime.block_on(runtime.spawn(tokio::task::unconstrained(driving)));
            drop(running);
            // A name lookup cannot be cancelled, and must not be waited for.
            runtime.shutdown_background();
        })
        .map_err(cannot_start)?;
    let flush = Flush { driver: thread.thread().id(), stopped: Mutex::new(stopped) };
    let mut link = Link::new(config, scope, clock, commands, flush);
    link.examiner = Some(examiner);
    Ok(link)
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::new(ErrorKind::Unsupported, format!("cannot start the client's thread: {error}"))
}

/// Keeps a program that returns from `main` alive until its releases have gone out.
struct Flush {
    driver: ThreadId,
    stopped: Mutex<blocking::Receiver<Infallible>>,
}

impl Drop for Flush {
    fn drop(&mut self) {
        // Waking a task can drop it, and a client with it, on the driver's own thread.
        if thread::current().id() != self.driver {
            let _ = lock(&self.stopped).recv_timeout(CLOSING);
        }
    }
}

async fn drive(
    mut engine: Engine,
    store: Arc<dyn Store>,
    mut command_inbox: UnboundedReceiver<Command>,
    mut event_inbox: UnboundedReceiver<Event>,
    clock: Clock,
) {
    let store = &*store;
    let run = |dispatch: Dispatch| async move {
        let result = store.run(&dispatch.call).await;
        (dispatch, result)
    };
    let mut calls = FuturesUnordered::new();
    let (mut commands, mut events) = (Vec::new(), Vec::new());
    let mut alarm = Alarm { sleep: pin!(tokio::time::sleep(LONGEST_SLEEP)), set_for: Time::NEVER };
    let (mut abandoned, mut spin) = (false, Spin::default());

    poll_fn(|context| {
        loop {
            while let Poll::Ready(Some((dispatch, result))) = calls.poll_next_unpin(context) {
                let now = clock.now();
                spin.note(Step::Reply, now);
                engine.complete(dispatch, result, now);
            }
            let now = clock.now();
            let mut taken = 0;
            while taken < TURN
                && event_inbox.poll_recv_many(context, &mut events, TURN).is_ready()
                && !events.is_empty()
            {
                taken += events.len();
                spin.note(Step::Event, now);
                events.drain(..).for_each(|event| engine.event(event, now));
            }
            while taken < TURN
                && !abandoned
                && command_inbox.poll_recv_many(context, &mut commands, TURN).is_ready()
            {
                if commands.is_empty() {
                    abandoned = true;
                    commands.push(Command::Close(None));
                }
                taken += commands.len();
                let now = clock.now();
                spin.note(Step::Command, now);
                commands.drain(..).for_each(|command| engine.command(command, now));
            }

            let now = clock.now();
            engine.tick(now);
            if engine.is_finished() {
                return Poll::Ready(());
            }
            for (channel, on) in engine.subscriptions() {
                store.listen(channel, on);
            }
            let in_flight = calls.len();
            calls.extend(std::iter::from_fn(|| engine.next_call(now)).map(run));

            if taken >= TURN {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            if calls.len() == in_flight && alarm.poll(engine.next_tick(), now, context).is_pending()
            {
                spin.stay_awake_if_useful(now, context);
                return Poll::Pending;
            }
        }
    })
    .await;
    store.flush().await;
}

struct Alarm<'a> {
    sleep: Pin<&'a mut Sleep>,
    set_for: Time,
}

impl Alarm<'_> {
    /// An alarm that rings early does no harm, so it is never moved back.
    fn poll(&mut self, at: Time, now: Time, context: &mut Context<'_>) -> Poll<()> {
        if at < self.set_for || self.sleep.is_elapsed() {
            self.set_for = at;
            self.sleep.as_mut().reset(Instant::now() + at.since(now).min(LONGEST_SLEEP));
        }
        self.sleep.as_mut().poll(context)
    }
}
