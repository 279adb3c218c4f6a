//! What a shard's tasks may wait for: sockets, timers and each other.
//!
//! The executor owns the task queue. One root task takes socket events from a single readiness set
//! in batches, wakes their tasks and steps aside; when a shard falls idle it parks the executor on
//! that set's descriptor.

mod executor;
mod readiness;
mod spin;
mod tasks;
mod timers;

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::os::fd::AsFd;
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::future::{Either, FutureExt, select};
use mio::unix::SourceFd;
use mio::{Events, Interest, Token};

pub use self::executor::glommio_obstacle;
pub(super) use self::readiness::{Direction, Readiness};
pub use self::tasks::Scope;
pub use self::timers::Sleep;
use crate::limits::{DEADLINE_SWEEP, EVENT_BATCH, TASK_GROUP};
use crate::model::settings::RuntimeKind;

const DOORBELL: Token = Token(usize::MAX);
const ALARM: Token = Token(usize::MAX - 1);

/// Rounds of tasks waking tasks before the sockets are looked at again.
const ROUNDS_PER_BATCH: usize = 4;

struct Reactor {
    kind: RuntimeKind,
    registry: mio::Registry,
    sources: readiness::Sources,
    tasks: tasks::Tasks,
    timers: timers::Timers,
    woke_at: Cell<Instant>,
    idle: Cell<Duration>,
    /// A task has stepped aside so that the sockets get a turn.
    turn_offered: Cell<bool>,
    stopping: Cell<bool>,
    last_scope: Cell<u64>,
}

thread_local! {
    static REACTOR: RefCell<Option<Reactor>> = const { RefCell::new(None) };
}

fn try_with_reactor<T>(use_reactor: impl FnOnce(&Reactor) -> T) -> Option<T> {
    REACTOR.try_with(|reactor| reactor.borrow().as_ref().map(use_reactor)).ok().flatten()
}

fn with_reactor<T>(use_reactor: impl FnOnce(&Reactor) -> T) -> T {
    try_with_reactor(use_reactor).expect("only a shard's thread may wait on its runtime")
}

/// Makes this thread a shard until `main` ends, then drops every task that is left.
pub fn run(kind: RuntimeKind, main: impl Future<Output = ()> + 'static) -> io::Result<()> {
    let poll = mio::Poll::new()?;
    let timers = timers::Timers::new()?;
    poll.registry().register(&mut SourceFd(&timers.descriptor()), ALARM, Interest::READABLE)?;
    REACTOR.set(Some(Reactor {
        kind,
        registry: poll.registry().try_clone()?,
        sources: readiness::Sources::default(),
        tasks: tasks::Tasks::new(mio::Waker::new(poll.registry(), DOORBELL)?),
        timers,
        woke_at: Cell::new(Instant::now()),
        idle: Cell::default(),
        turn_offered: Cell::new(false),
        stopping: Cell::new(false),
        last_scope: Cell::new(0),
    }));
    let root = async move {
        spawn(async {
            let _stop = StopOnDrop;
            select(pin!(main), pin!(sweep_deadlines())).await;
        });
        drive(kind, poll).await
    };
    let ended = executor::block_on(kind, Box::pin(root));
    drop(REACTOR.take());
    ended
}

/// Runs `work` to its end on this thread, which must not be a shard or inside tokio.
pub fn block_on<T: 'static>(work: impl Future<Output = T> + 'static) -> io::Result<T> {
    let (sender, result) = flume::bounded(1);
    run(RuntimeKind::Portable, async move { drop(sender.send(work.await)) })?;
    result.try_recv().map_err(|_| io::Error::other("the task panicked"))
}

struct StopOnDrop;

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        try_with_reactor(|reactor| reactor.stopping.set(true));
    }
}

async fn sweep_deadlines() {
    loop {
        sleep(DEADLINE_SWEEP).await;
        with_reactor(|reactor| reactor.sources.expire(Instant::now()));
    }
}

async fn drive(kind: RuntimeKind, mut poll: mio::Poll) -> io::Result<()> {
    let mut events = Events::with_capacity(EVENT_BATCH);
    let mut spin = spin::Spin::default();
    let any_runnable = || with_reactor(|reactor| reactor.tasks.any_runnable());
    while !with_reactor(|reactor| reactor.stopping.get()) {
        let busy = any_runnable();
        let resting_since = Instant::now();
        with_reactor(|reactor| reactor.timers.arm(resting_since))?;
        let polled = match busy {
            true => poll.poll(&mut events, Some(Duration::ZERO)),
            false => spin.wait(&mut poll, &mut events, resting_since),
        };
        match polled {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(()) if events.is_empty() && !busy => {
                executor::park(kind, poll.registry().as_fd()).await?
            }
            polled => polled?,
        }
        spin.note(&events);
        with_reactor(|reactor| reactor.wake_tasks(&events, resting_since));

        while with_reactor(Reactor::release_group) {
            requeue().await;
        }
        for _ in 0..ROUNDS_PER_BATCH {
            requeue().await;
            if with_reactor(|reactor| reactor.turn_offered.take()) || !any_runnable() {
                break;
            }
        }
    }
    while !with_reactor(|reactor| reactor.tasks.is_empty()) {
        with_reactor(|reactor| reactor.tasks.cancel(|_| true));
        requeue().await;
    }
    Ok(())
}

impl Reactor {
    fn wake_tasks(&self, events: &Events, resting_since: Instant) {
        let now = Instant::now();
        self.woke_at.set(now);
        // A full batch was there for the taking: fetching it was work, not rest.
        let rested = now - resting_since;
        if rested > Duration::from_nanos(1_500 + 150 * events.iter().count() as u64) {
            self.idle.set(self.idle.get() + rested);
        }
        self.timers.wake_due(now);
        let of_sockets = events.iter().filter(|event| ![DOORBELL, ALARM].contains(&event.token()));
        self.tasks.hold(|| of_sockets.for_each(|event| self.sources.note(event)));
    }

    /// Queues the next few tasks of a batch, behind any that another thread has woken. Those have
    /// waited for a turn once already, and an admin call or a fleet's reply may need several.
    /// Returns whether the batch has more.
    fn release_group(&self) -> bool {
        self.tasks.answer_doorbell();
        // A task that has stepped aside would otherwise run again after every group.
        self.tasks.release(if self.turn_offered.get() { usize::MAX } else { TASK_GROUP })
    }
}

/// Goes to the back of the executor's queue.
async fn requeue() {
    let mut queued = false;
    poll_fn(|context| {
        if std::mem::replace(&mut queued, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Lets every other task and every ready socket have a turn.
pub async fn yield_now() {
    offer_turn();
    requeue().await;
}

pub(super) fn offer_turn() {
    with_reactor(|reactor| reactor.turn_offered.set(true));
}

/// Starts a task that runs until it ends or the shard does. A panic ends only that task.
pub fn spawn(task: impl Future<Output = ()> + 'static) {
    Scope::SHARD.spawn(task);
}

impl Scope {
    pub fn open() -> Self {
        with_reactor(|reactor| {
            reactor.last_scope.set(reactor.last_scope.get() + 1);
            Self(reactor.last_scope.get())
        })
    }

    /// Whatever the task ends with, such as a connection's last error, is dropped.
    pub fn spawn(self, task: impl Future + 'static) {
        tasks::spawn(self, Box::pin(task.map(drop)));
    }

    /// Returns once every task of these scopes has been dropped.
    pub async fn close_all(scopes: &[Scope]) {
        let mut numbers: Vec<u64> = scopes.iter().map(|scope| scope.0).collect();
        numbers.sort_unstable();
        let chosen = |scope: Scope| numbers.binary_search(&scope.0).is_ok();
        while !numbers.is_empty() && with_reactor(|reactor| reactor.tasks.cancel(chosen)) {
            requeue().await;
        }
    }
}

pub fn sleep_until(due: Instant) -> Sleep {
    Sleep::until(due)
}

pub fn sleep(duration: Duration) -> Sleep {
    const FOREVER: Duration = Duration::from_secs(u32::MAX as u64);
    sleep_until(Instant::now() + duration.min(FOREVER))
}

/// The result of `work`, or `None` if it takes longer than `limit`, in which case it is dropped.
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    match select(pin!(work), sleep(limit)).await {
        Either::Left((result, _)) => Some(result),
        Either::Right(_) => None,
    }
}

/// When the current batch of events was taken: the arrival time of the requests in it.
pub fn woke_at() -> Instant {
    with_reactor(|reactor| reactor.woke_at.get())
}

/// How long this shard has spent with nothing to do.
pub fn idle_time() -> Duration {
    with_reactor(|reactor| reactor.idle.get())
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;
    use std::os::unix::net::UnixStream;
    use std::rc::Rc;

    use super::*;

    fn on_each_runtime<F: Future<Output = Vec<&'static str>> + 'static>(
        expected: &[&str],
        main: fn() -> F,
    ) {
        let glommio = glommio_obstacle().is_none().then_some(RuntimeKind::Glommio);
        for kind in [RuntimeKind::Portable].into_iter().chain(glommio) {
            let seen = Rc::new(RefCell::new(Vec::new()));
            let result = seen.clone();
            run(kind, async move { *result.borrow_mut() = main().await }).unwrap();
            assert_eq!(*seen.borrow(), expected, "on {}", kind.name());
        }
    }

    #[test]
    fn sleepers_wake_in_order_and_a_panic_ends_only_its_task() {
        on_each_runtime(&["sooner", "later"], || async {
            let (sender, receiver) = flume::bounded(2);
            let start = Instant::now() + Duration::from_millis(200);
            for (name, micros) in [("later", 900), ("sooner", 300)] {
                let sender = sender.clone();
                spawn(async move {
                    sleep_until(start + Duration::from_micros(micros)).await;
                    sender.send(name).unwrap();
                });
            }
            spawn(async { panic!("on purpose") });
            vec![receiver.recv_async().await.unwrap(), receiver.recv_async().await.unwrap()]
        });
    }

    #[test]
    fn another_thread_wakes_a_shard_that_never_rests() {
        on_each_runtime(&["woken"], || async {
            spawn(async {
                loop {
                    yield_now().await;
                }
            });
            let (sender, receiver) = flume::bounded(0);
            spawn(async move { drop(std::thread::spawn(move || sender.send("woken"))) });
            vec![receiver.recv_async().await.unwrap()]
        });
    }

    #[test]
    fn a_wake_from_another_thread_overtakes_most_of_a_batch() {
        on_each_runtime(&["before half"], || async {
            const SOCKETS: usize = 8 * TASK_GROUP;
            let (served, (sender, receiver)) = (Rc::new(Cell::new(0)), flume::bounded(SOCKETS));
            let mut clients = Vec::new();
            for _ in 0..SOCKETS {
                let (client, socket) = UnixStream::pair().unwrap();
                let (served, sender) = (served.clone(), sender.clone());
                clients.push(client);
                spawn(async move {
                    let readiness = Readiness::new(socket.as_raw_fd(), false);
                    poll_fn(|context| readiness.poll_closing(context)).await.unwrap();
                    served.set(served.get() + 1);
                    std::thread::spawn(move || sender.send(())).join().unwrap().ok();
                });
            }
            yield_now().await;
            drop(clients);
            receiver.recv_async().await.unwrap();
            vec![if served.get() < SOCKETS / 2 { "before half" } else { "after half" }]
        });
    }

    #[test]
    fn closing_a_scope_drops_its_tasks_and_no_others() {
        on_each_runtime(&["dropped", "alive"], || async {
            let scopes = [Scope::open(), Scope::open()];
            let held = scopes.map(|scope| {
                let held = Rc::new(());
                let watched = Rc::downgrade(&held);
                scope.spawn(async move {
                    let _held = held;
                    std::future::pending::<()>().await
                });
                watched
            });
            Scope::close_all(&scopes[..1]).await;
            held.iter()
                .map(|held| if held.strong_count() == 0 { "dropped" } else { "alive" })
                .collect()
        });
    }
}
