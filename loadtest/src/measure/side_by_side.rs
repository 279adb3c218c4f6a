//! One workload against every server, in interleaved rounds.

use std::time::Duration;

use super::{CPU_PER_REQUEST, burst, loaded, turns};
use crate::report::{Load, Row};
use crate::servers::process::Cores;
use crate::servers::site::Site;
use crate::servers::{Kind, Running, Server};
use crate::traffic::generator::Generator;
use crate::workloads::own::Own;
use crate::workloads::{Plan, Workload};
use crate::{Result, limits};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rate {
    PerSecond(f64),
    /// Of what the reference reaches in a closed loop.
    Percent(f64),
}

pub struct Bench {
    pub servers: Vec<Server>,
    pub reference: usize,
    pub cores: Cores,
    pub rounds: usize,
    pub duration: Duration,
    pub warmup: Duration,
    pub rate: Option<Rate>,
    pub connections: Option<usize>,
}

struct Contender {
    running: Running,
    plan: Plan,
    positions: Vec<usize>,
}

impl Contender {
    /// Connections last one round, since two servers' 10,000 may not fit in the descriptor limit.
    fn round(&mut self, duration: Duration, rate: Option<f64>) -> Result<(f64, Load)> {
        let mut generator = Generator::connect(&self.plan.traffic, &self.positions)?;
        if self.plan.traffic.connections > limits::CONNECT_BATCH {
            generator.prime()?;
        }
        // Accepting them is not part of the cost of a request.
        self.running.process.wait_until_quiet()?;
        let measured = burst(&mut generator, &[&self.running.process], duration, rate)?;
        self.positions = generator.positions();
        drop(generator);
        // Closing them is work on the core that the next server is about to be measured on.
        self.running.process.wait_until_quiet()?;
        Ok(measured)
    }
}

impl Bench {
    pub fn workload(&self, workload: &Workload) -> Row {
        let row = Row::new(workload.name, workload.about, CPU_PER_REQUEST, self.servers.len());
        let row = Row { kind: workload.kind.map(String::from), ..row };
        self.fill(row, workload.servers, &workload.plan, false)
    }

    pub fn own(&self, own: &Own) -> Row {
        let row = Row::new("own", "Your config and requests", CPU_PER_REQUEST, self.servers.len());
        let kinds: &[Kind] = match own.needs_front_door() {
            true => &[Kind::Fissure, Kind::Rift],
            false => &[Kind::Fissure, Kind::Rift, Kind::Mountebank],
        };
        self.fill(row, kinds, &|site| own.plan(site), true)
    }

    /// With `fixed_ports` only one server can be up at a time, so each round starts its own.
    fn fill(&self, mut row: Row, kinds: &[Kind], plan: &Planner, fixed_ports: bool) -> Row {
        eprintln!("{}", row.name);
        let able = |index: &usize| kinds.contains(&self.servers[*index].kind);
        let rate = match self.offered_rate(able(&self.reference), plan) {
            Ok(rate) => rate,
            Err(error) => {
                for index in (0..self.servers.len()).filter(able) {
                    row.cells[index].record(Err(error.to_string().into()));
                }
                return row;
            }
        };
        let mut contenders: Vec<Option<Contender>> = self.servers.iter().map(|_| None).collect();
        for round in 0..self.rounds {
            for index in turns(round, self.servers.len()).filter(able) {
                if row.cells[index].failure.is_some() {
                    continue;
                }
                let contender =
                    contenders[index].take().map_or_else(|| self.start(index, plan), Ok);
                row.cells[index].record(contender.and_then(|mut contender| {
                    let measured = contender.round(self.duration, rate)?;
                    contenders[index] = (!fixed_ports).then_some(contender);
                    Ok(loaded(measured))
                }));
            }
        }
        row
    }

    fn offered_rate(&self, reference_can_run: bool, plan: &Planner) -> Result<Option<f64>> {
        match self.rate {
            None => Ok(None),
            Some(Rate::PerSecond(rate)) => Ok(Some(rate)),
            Some(Rate::Percent(_)) if !reference_can_run => {
                Err("the reference cannot run this, so give --rate in requests a second".into())
            }
            Some(Rate::Percent(percent)) => {
                let (_, load) = self.start(self.reference, plan)?.round(self.duration, None)?;
                Ok(Some(load.per_second * percent / 100.0))
            }
        }
    }

    fn start(&self, index: usize, plan: &Planner) -> Result<Contender> {
        let server = &self.servers[index];
        let mut site = Site::new(server.kind)?;
        let mut plan = plan(&mut site)?;
        if let Some(connections) = self.connections {
            plan.traffic.set_connections(connections)?;
        }
        let running = server.start(site, &plan, &self.cores)?;
        let mut contender = Contender { running, plan, positions: Vec::new() };
        contender.round(self.warmup, None)?;
        Ok(contender)
    }
}

type Planner<'a> = dyn Fn(&mut Site) -> Result<Plan> + 'a;
