//! The life of the control thread: bring each part up in order, wait, and take them down again.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::{StartOptions, admin_calls, internal};
use crate::actors::control::Control;
use crate::actors::flows::Flows;
use crate::actors::journal_saver::{JournalSaver, Saving};
use crate::actors::perform::Tables;
use crate::actors::proxy::Proxies;
use crate::actors::scripts::ScriptHomes;
use crate::actors::shard::{AdminCall, Bound, Role, Services, Shards};
use crate::admin::{Admin, AdminParts};
use crate::limits::{ADMIN_MAILBOX, BLOCKING_THREADS, CONTROL_STACK_BYTES};
use crate::model::cluster_settings::state_dir;
use crate::model::{Problem, Settings};
use crate::storage::hand_over;

/// What a started node's owner needs of it.
pub(super) struct Running {
    pub admin_addr: SocketAddr,
    pub front_door_addr: Option<SocketAddr>,
    pub metrics_addr: Option<SocketAddr>,
    pub admin: flume::Sender<AdminCall>,
    pub runtime: Handle,
}

/// The parts that have started so far, and so have to be stopped.
#[derive(Default)]
struct Started {
    control: Option<Control>,
    flows: Option<Flows>,
    journals: Option<Saving>,
    /// On a member: what holds its request counts, and its state directory.
    member: Option<(Admin, PathBuf)>,
}

pub(super) fn run(
    settings: Arc<Settings>,
    shards: Shards,
    options: StartOptions,
    report: flume::Sender<Result<Running, Problem>>,
    stop: oneshot::Receiver<()>,
) {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = match builder
        .enable_all()
        .max_blocking_threads(BLOCKING_THREADS)
        .thread_name("worker")
        .thread_stack_size(CONTROL_STACK_BYTES)
        .build()
    {
        Ok(runtime) => runtime,
        Err(error) => {
            shards.stop();
            return drop(
                report
                    .send(Err(internal(format_args!("cannot start the control thread: {error}")))),
            );
        }
    };
    runtime.block_on(async {
        let mut started = Started::default();
        let outcome = start(&settings, &shards, options, &mut started).await;
        let is_serving = outcome.is_ok();
        let _ = report.send(outcome);
        if is_serving && let Some(control) = &started.control {
            let _ = stop.await;
            let has_left = control.leave().await;
            shards.drain().await;
            if let Some((admin, folder)) = started.member.take()
                && admin.hand_over(has_left).await
            {
                hand_over::leave_note(&folder).ok();
            }
        }
        if let Some(saving) = started.journals {
            saving.finish().await;
        }
        // Flow state is saved after the last request that could change it.
        let stopping = shards.clone();
        let _ = tokio::task::spawn_blocking(move || stopping.stop()).await;
        if let Some(flows) = started.flows {
            flows.shutdown().await;
        }
        if let Some(control) = started.control {
            control.shutdown().await;
        }
    });
}

async fn start(
    settings: &Arc<Settings>,
    shards: &Shards,
    options: StartOptions,
    started: &mut Started,
) -> Result<Running, Problem> {
    let (admin_mailbox, admin_calls) = flume::bounded(ADMIN_MAILBOX);
    let (metrics_mailbox, metrics_calls) = flume::bounded(ADMIN_MAILBOX);
    // The node's own ports come first: a clash is found before anything is joined or written, and
    // an early client waits in the backlog for the configuration instead of missing it.
    let bind = |flag: &str, host: Option<&str>, port, role, secure| {
        let explain = |problem: Problem| Problem {
            message: format!("{}; choose another with {flag}", problem.message),
            ..problem
        };
        shards.bind_http(host, port, &role, secure).map_err(explain)
    };
    let host = settings.host.as_deref();
    let admin_port = bind(
        "--port",
        host,
        settings.port,
        Role::Admin(admin_mailbox.clone()),
        settings.admin_tls,
    )?;
    let front_door = settings.front_door.as_ref().map(|(host, port)| {
        bind("--front-door", host.as_deref(), *port, Role::FrontDoor(None), settings.front_door_tls)
    });
    let front_door = front_door.transpose()?;
    let metrics = settings
        .metrics_port
        .map(|port| bind("--metrics-port", host, port, Role::Metrics(metrics_mailbox), false));
    let metrics = metrics.transpose()?;
    let address = |bound: &Option<Bound>| bound.as_ref().map(|bound| bound.address);
    let running = Running {
        admin_addr: admin_port.address,
        front_door_addr: address(&front_door),
        metrics_addr: address(&metrics),
        admin: admin_mailbox,
        runtime: Handle::current(),
    };

    let control = &*started.control.insert(Control::start(settings.clone(), shards.clone()).await?);
    let flows = &*started.flows.insert(Flows::start(settings.clone(), control).await?);
    let histories = options.sources.histories.clone();
    let admin = Admin::new(AdminParts {
        settings: settings.clone(),
        control: control.clone(),
        shards: shards.clone(),
        flows: flows.clone(),
        sources: options.sources,
        logs: options.logs,
        admin_port: running.admin_addr.port(),
    });
    if let Some(folder) = state_dir(settings).filter(|_| settings.cluster.is_some()) {
        let has_handed_over = hand_over::take_note(&folder)
            .map_err(|error| internal(format_args!("cannot use {}: {error}", folder.display())))?;
        admin.follow_departures(has_handed_over);
        started.member = Some((admin.clone(), folder));
    }
    let services = Services {
        settings: settings.clone(),
        control: control.clone(),
        flows: flows.clone(),
        scripts: ScriptHomes::new(shards.count(), control),
        tables: Tables::default(),
        proxies: Proxies::start(settings.clone(), control, shards.default_identity().clone()),
        control_runtime: Handle::current(),
    };
    let (saver, journals) = JournalSaver::open(settings)?;
    shards.begin(services, journals).await;
    crate::admin::fleet::serve_probes(control)?;
    control.join().await?;
    // Only now is an imposter that is not served one that has been deleted.
    started.journals = saver.map(|saver| saver.start(shards.clone()));
    admin.load_at_start().await?;
    let histories = std::mem::take(&mut *histories.lock());
    super::history::resume(histories, control, shards, flows).await?;

    tokio::spawn(admin_calls::serve(metrics_calls, admin.clone(), admin_calls::Port::Metrics));
    tokio::spawn(admin_calls::serve(admin_calls, admin, admin_calls::Port::Admin));
    for port in [Some(admin_port), front_door, metrics].into_iter().flatten() {
        shards.open(port).await;
    }
    control.open();
    Ok(running)
}
