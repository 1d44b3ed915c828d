//! What stands in for a store and its connections. In bad weather it is worse than TCP: any message
//! can overtake another, vanish alone, or come twice.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::{Step, World};
use crate::error::Error;
use crate::protocol::{Call, Event, Failure, Fate, Message, Scope};
use crate::simulation::scene::{chance, ms, up_to};

/// How soon a connection that was refused is tried again.
const PACE: Duration = ms(50);
/// How soon TCP repeats an attempt to connect that nobody answered.
const REDIAL: Duration = ms(1000);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::simulation) enum Weather {
    /// Some messages take up to this much longer.
    Slow(Duration),
    /// Some messages come again, up to this much later.
    Echoing(Duration),
    Lossy,
    /// Replies arrive, and published messages are up to this much late.
    LateNews(Duration),
    /// Requests arrive, and nothing comes back.
    OneWay,
    Parted,
    /// Everything arrives once it is over.
    Stalled,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Request,
    Reply,
    News,
}

/// Lies between one process and the server.
pub(super) struct Line {
    scope: Arc<Scope>,
    pub(super) weather: Option<(Weather, Duration)>,
    connection: Option<Connection>,
    has_connected: bool,
    /// When the last message on each way arrives. In fair weather they keep their order.
    last_arrival: [Duration; 3],
    /// The channels that the engine wants, and whether the server knows.
    channels: BTreeMap<String, bool>,
    deaf_until: Duration,
}

#[derive(Clone, Copy)]
struct Connection {
    first_call: u64,
    server_run: u64,
}

#[derive(Clone)]
pub(super) struct Parcel {
    process: usize,
    number: u64,
    call: Rc<Call>,
    server_run: u64,
}

impl Line {
    pub(super) fn new(scope: Arc<Scope>) -> Self {
        Self {
            scope,
            weather: None,
            connection: None,
            has_connected: false,
            last_arrival: [Duration::ZERO; 3],
            channels: BTreeMap::new(),
            deaf_until: Duration::ZERO,
        }
    }

    pub(super) fn retire_connection_of(&mut self, call: u64) {
        self.connection.take_if(|connection| connection.first_call <= call);
    }

    pub(super) fn channels_of_names(&self) -> Vec<&String> {
        self.channels.keys().filter(|channel| **channel != self.scope.client_channel()).collect()
    }

    fn weather(&self, now: Duration) -> Option<(Weather, Duration)> {
        self.weather.filter(|(_, until)| now < *until)
    }

    fn can_connect(&self, now: Duration) -> bool {
        use Weather::{OneWay, Parted, Stalled};
        !matches!(self.weather(now), Some((OneWay | Parted | Stalled, _)))
    }
}

impl World {
    fn latency(&self) -> Duration {
        self.scene.plan.latency / 2 + up_to(self.scene.plan.latency / 2)
    }

    fn carry(&mut self, process: usize, way: Way, step: impl Fn() -> Step) {
        let (now, latency, line) = (self.now(), self.latency(), &mut self.lines[process]);
        let at = line.last_arrival[way as usize].max(now + latency);
        line.last_arrival[way as usize] = at;
        let Some((weather, until)) = line.weather(now) else { return self.at(at, step()) };
        match weather {
            Weather::Slow(most) if chance(0.5) => self.at(at + up_to(most), step()),
            Weather::LateNews(most) if way == Way::News => self.at(at + up_to(most), step()),
            Weather::Echoing(most) if chance(0.3) => {
                self.at(at, step());
                self.at(at + up_to(most), step());
            }
            Weather::Lossy if chance(0.3) => {}
            Weather::OneWay if way != Way::Request => {}
            Weather::Parted => {}
            Weather::Stalled => self.at(until + latency, step()),
            _ => self.at(at, step()),
        }
    }

    pub(super) fn send(&mut self, process: usize, number: u64, call: Call) {
        self.scene.note(format_args!("p{process} sends call {number}"));
        let fail = |fate| Step::Answer { process, call: number, result: Err(failure(fate)) };
        let (now, line) = (self.now(), &mut self.lines[process]);
        let server_run = match line.connection {
            Some(connection) => connection.server_run,
            None if !line.can_connect(now) || !self.server.is_up() && self.server.is_silent => {
                return self.after(call.timeout.min(REDIAL), fail(Fate::Unsent));
            }
            None if !self.server.is_up() => return self.after(PACE, fail(Fate::Unsent)),
            None => {
                let server_run = self.server.run;
                line.connection = Some(Connection { first_call: number, server_run });
                if std::mem::replace(&mut line.has_connected, true) {
                    self.tell(process, Event::Reconnected);
                }
                server_run
            }
        };
        self.after(call.timeout, fail(Fate::Unknown));
        let parcel = Parcel { process, number, call: Rc::new(call), server_run };
        self.carry(process, Way::Request, || Step::Arrive(parcel.clone()));
    }

    pub(super) fn arrive(&mut self, parcel: &Parcel) {
        let Parcel { process, number, ref call, server_run } = *parcel;
        let answer = |result| Step::Answer { process, call: number, result };
        if server_run != self.server.run {
            if !self.server.is_silent {
                self.carry(process, Way::Reply, || answer(Err(failure(Fate::Unknown))));
            }
            return;
        }
        let scope = self.lines[process].scope.clone();
        let (reply, published) = self.server.serve(call, &scope);
        for (op, outcome) in call.ops.iter().zip(&reply.outcomes) {
            let (name, hold, verb) = (&op.name, &op.hold, &op.verb);
            self.scene.note(format_args!(
                "p{process} call {number} runs {name:?} {hold:?} {verb:?} -> {outcome:?}"
            ));
        }
        self.scene.referee().served(process, call, &reply, &mut self.server);
        self.carry(process, Way::Reply, || answer(Ok(reply.clone())));
        for news in published {
            let (process, channel) = (news.listener as usize, &news.channel);
            if let Some(message) = Message::decode(&news.payload, &self.lines[process].scope) {
                let event = || Event::Message { channel: channel.clone(), message };
                self.carry(process, Way::News, || Step::Tell { process, event: event() });
            }
        }
    }

    pub(super) fn listen(&mut self, process: usize, channel: String, on: bool) {
        if on {
            self.lines[process].channels.insert(channel, false);
            self.after(self.latency(), Step::Subscribe { process });
        } else {
            self.lines[process].channels.remove(&channel);
            self.server.listen(process, &channel, false);
        }
    }

    pub(super) fn subscribe(&mut self, process: usize) {
        let (now, line) = (self.now(), &mut self.lines[process]);
        if !self.processes.contains_key(&process) || line.channels.values().all(|known| *known) {
            return;
        }
        if now < line.deaf_until || !line.can_connect(now) || !self.server.is_up() {
            return self.after(ms(20) + up_to(ms(500)), Step::Subscribe { process });
        }
        let new = line.channels.iter_mut().filter_map(|(channel, known)| {
            (!std::mem::replace(known, true)).then(|| channel.clone())
        });
        for channel in new.collect::<Vec<_>>() {
            self.server.listen(process, &channel, true);
            self.after(self.latency(), Step::Tell { process, event: Event::Listening(channel) });
        }
    }

    /// Ends the connection for messages. The client finds out after `unnoticed`.
    pub(super) fn deafen(&mut self, process: usize, unnoticed: Duration) {
        let (at, line) =
            (self.now() + self.scene.plan.latency + unnoticed, &mut self.lines[process]);
        line.deaf_until = line.deaf_until.max(at);
        let heard =
            line.channels.iter_mut().filter(|(_, known)| **known).map(|(channel, known)| {
                *known = false;
                channel.clone()
            });
        for channel in heard.collect::<Vec<_>>() {
            self.at(at, Step::Tell { process, event: Event::Deaf(channel) });
        }
        self.server.forget_listener(process);
        self.at(at, Step::Subscribe { process });
    }

    /// Ends the connection for calls. What was sent on it may still run.
    pub(super) fn reset(&mut self, process: usize) {
        self.lines[process].connection = None;
        for call in self.processes[&process].calls_in_flight() {
            self.answer(process, call, Err(failure(Fate::Unknown)));
        }
    }
}

fn failure(fate: Fate) -> Failure {
    fate.because(Error::unreachable("the simulated connection failed"))
}
