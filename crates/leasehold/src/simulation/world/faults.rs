//! What goes wrong, and whom the referee is told that it touches.

use std::time::Duration;

use super::{Memory, Step, Threads, Weather, World, reaction};
use crate::simulation::scene::{chance, ms, pick, up_to};

/// How long a connection for messages can be dead before its client notices.
const LONGEST_UNNOTICED: Duration = ms(4000);

#[derive(Clone, Copy, Debug)]
pub(in crate::simulation) enum Fault {
    Weather {
        process: usize,
        weather: Weather,
        lasts: Duration,
    },
    /// Ends the connection for calls.
    Reset {
        process: usize,
    },
    /// Ends the connection for messages.
    Deafen {
        process: usize,
        unnoticed: Duration,
    },
    Pause {
        process: usize,
        threads: Threads,
        lasts: Duration,
    },
    Kill {
        process: usize,
    },
    Close {
        process: usize,
    },
    Restart {
        memory: Memory,
        is_silent: bool,
        lasts: Duration,
    },
    Evict,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::simulation) enum FaultKind {
    Delay,
    LateNews,
    Repeat,
    Loss,
    Partition,
    Cut,
    Pause,
    Exit,
    Restart,
    Evict,
}

impl FaultKind {
    pub(in crate::simulation) const ALL: &[Self] = &[
        Self::Delay,
        Self::LateNews,
        Self::Repeat,
        Self::Loss,
        Self::Partition,
        Self::Cut,
        Self::Pause,
        Self::Exit,
        Self::Restart,
        Self::Evict,
    ];

    fn draw(self, process: usize) -> Fault {
        let span = || up_to(ms(pick(&[50, 500, 2000, 5000, 8000])));
        let weather = |weather| Fault::Weather { process, weather, lasts: span() };
        match self {
            Self::Delay => weather(Weather::Slow(span())),
            Self::LateNews => weather(Weather::LateNews(span())),
            Self::Repeat => weather(Weather::Echoing(span())),
            Self::Loss => weather(Weather::Lossy),
            Self::Partition => weather(pick(&[Weather::OneWay, Weather::Parted, Weather::Stalled])),
            Self::Cut if chance(0.6) => Fault::Reset { process },
            Self::Cut => Fault::Deafen { process, unnoticed: span().min(LONGEST_UNNOTICED) },
            Self::Pause => {
                let threads = pick(&[Threads::All, Threads::Driver, Threads::Application]);
                Fault::Pause { process, threads, lasts: span() }
            }
            Self::Exit if chance(0.7) => Fault::Kill { process },
            Self::Exit => Fault::Close { process },
            Self::Restart => Fault::Restart {
                memory: pick(&[Memory::Nothing, Memory::Snapshot, Memory::Everything]),
                is_silent: chance(0.5),
                lasts: ms(10) + span() / 3,
            },
            Self::Evict => Fault::Evict,
        }
    }
}

impl World {
    pub(super) fn misfortune(&mut self) {
        // Without new operations the faults end, so that every waiter can be served.
        if self.scene.operations_left.get() == 0 {
            return;
        }
        let process = pick(&Vec::from_iter(self.processes.keys().copied()));
        let fault = pick(&self.scene.plan.faults).draw(process);
        self.inflict(fault);
        let calm = match fault {
            // Or restarts would follow each other so closely that nothing is ever granted.
            Fault::Restart { .. } => self.scene.plan.restart_grace,
            _ => Duration::ZERO,
        };
        let calm = up_to(self.scene.plan.longest_calm + 3 * calm);
        self.after(calm, Step::Misfortune);
    }

    pub(in crate::simulation) fn inflict(&mut self, fault: Fault) {
        self.scene.note(format_args!("FAULT {fault:?}"));
        let (scene, now) = (self.scene.clone(), self.now());
        scene.referee().tally.faults += 1;
        match fault {
            Fault::Weather { process, weather, lasts } => {
                let stragglers = match weather {
                    Weather::Slow(most) => 2 * most,
                    Weather::LateNews(most) => most,
                    // Nothing bars the copy of a request that was answered.
                    Weather::Echoing(most) => most + scene.plan.longest_lease(),
                    _ => Duration::ZERO,
                };
                scene.referee().disturb(process, lasts + stragglers);
                self.lines[process].weather = Some((weather, now + lasts));
            }
            Fault::Reset { process } => {
                scene.referee().disturb(process, Duration::ZERO);
                self.reset(process);
            }
            Fault::Deafen { process, unnoticed } => {
                scene.referee().disturb(process, unnoticed);
                self.deafen(process, unnoticed);
            }
            Fault::Pause { process, threads, lasts } => {
                scene.referee().pause(process, threads, lasts);
                self.processes.get_mut(&process).unwrap().pause(threads, now + lasts);
            }
            Fault::Kill { process } => {
                scene.referee().retire(process);
                self.end_process(process);
            }
            Fault::Close { process } => {
                scene.referee().retire(process);
                drop(self.processes[&process].client.close());
                self.wake_driver(process, reaction());
            }
            Fault::Restart { .. } if !self.server.is_up() => {}
            Fault::Restart { memory, is_silent, lasts } => self.restart(memory, is_silent, lasts),
            Fault::Evict => {
                if let Some(key) = self.server.evict() {
                    scene.note(format_args!("evicted {key}"));
                    scene.referee().evicted();
                }
            }
        }
    }

    fn restart(&mut self, memory: Memory, is_silent: bool, lasts: Duration) {
        self.scene.referee().restarted(memory, lasts + LONGEST_UNNOTICED);
        self.server.stop(memory, is_silent);
        self.after(lasts, Step::Boot);
        for process in Vec::from_iter(self.processes.keys().copied()) {
            if is_silent {
                self.deafen(process, up_to(LONGEST_UNNOTICED));
            } else {
                self.deafen(process, Duration::ZERO);
            }
        }
    }
}
