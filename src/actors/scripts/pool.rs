//! The engines of one shard for scripts that share nothing, and so may run in any of them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::worker::{Worker, Workshop};
use crate::limits::{MAX_PAUSED_RUNS_OF_SCRIPT, MAX_SCRIPT_ENGINES};
use crate::script::Script;

#[derive(Default)]
pub struct Pool {
    workers: RefCell<Vec<Rc<Worker>>>,
    rotation: Cell<usize>,
}

impl Pool {
    /// A free worker where there may be one. A slow script queues behind its own earlier runs, so
    /// that it cannot take every engine from the other scripts.
    pub fn pick(&self, workshop: &Rc<Workshop>, script: &Script) -> Rc<Worker> {
        let mut workers = self.workers.borrow_mut();
        let is_slow_here = |worker: &&Rc<Worker>| worker.slow_script() == Some(script.id());
        let slow: Vec<&Rc<Worker>> = workers.iter().filter(is_slow_here).collect();
        if slow.len() >= MAX_PAUSED_RUNS_OF_SCRIPT {
            return slow[self.rotate() % slow.len()].clone();
        }
        if let Some(free) = workers.iter().find(|worker| !worker.is_busy()) {
            return free.clone();
        }
        if workers.len() >= MAX_SCRIPT_ENGINES {
            return workers[self.rotate() % workers.len()].clone();
        }
        let worker = Worker::new(workshop);
        workers.push(worker.clone());
        worker
    }

    fn rotate(&self) -> usize {
        self.rotation.replace(self.rotation.get().wrapping_add(1))
    }
}
