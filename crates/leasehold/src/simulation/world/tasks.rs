//! The applications' executor.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use futures_util::future::LocalBoxFuture;

use super::{Step, World, reaction};
use crate::simulation::workload::Actor;
use crate::sync::lock;

#[derive(Default)]
pub(super) struct Tasks {
    running: BTreeMap<u64, Task>,
    spawned: u64,
    woken: Arc<Mutex<Vec<u64>>>,
}

struct Task {
    process: usize,
    future: LocalBoxFuture<'static, ()>,
    waker: Waker,
    is_scheduled: bool,
}

struct Bell {
    task: u64,
    woken: Arc<Mutex<Vec<u64>>>,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        lock(&self.woken).push(self.task);
    }
}

impl Tasks {
    pub(super) fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub(super) fn drop_all_of(&mut self, process: usize) {
        self.running.retain(|_, task| task.process != process);
    }
}

impl World {
    pub(in crate::simulation) fn spawn<F>(&mut self, process: usize, task: impl FnOnce(Actor) -> F)
    where
        F: Future<Output = ()> + 'static,
    {
        let client = self.processes[&process].client.clone();
        let future = Box::pin(task(Actor { scene: self.scene.clone(), client, process }));
        let Tasks { running, spawned, woken } = &mut self.tasks;
        *spawned += 1;
        let waker = Waker::from(Arc::new(Bell { task: *spawned, woken: woken.clone() }));
        waker.wake_by_ref();
        running.insert(*spawned, Task { process, future, waker, is_scheduled: false });
        self.schedule_tasks();
    }

    pub(super) fn schedule_tasks(&mut self) {
        for (until, waker) in self.scene.sleepers.take() {
            self.at(until, Step::Wake(waker));
        }
        let woken = std::mem::take(&mut *lock(&self.tasks.woken));
        for number in woken {
            if let Some(task) = self.tasks.running.get_mut(&number)
                && !std::mem::replace(&mut task.is_scheduled, true)
            {
                self.after(reaction(), Step::Poll { task: number });
            }
        }
    }

    pub(super) fn poll(&mut self, number: u64) {
        let Some(task) = self.tasks.running.get_mut(&number) else { return };
        let process = task.process;
        let paused_until = self.processes[&process].tasks_paused_until;
        if paused_until > self.scene.now() {
            return self.at(paused_until + reaction(), Step::Poll { task: number });
        }
        task.is_scheduled = false;
        if task.future.as_mut().poll(&mut Context::from_waker(&task.waker)).is_ready() {
            self.tasks.running.remove(&number);
        }
        if self.processes[&process].has_commands() {
            self.wake_driver(process, reaction());
        }
    }
}
