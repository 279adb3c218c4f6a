//! The experiments: what runs when, and what is read before and after.

pub mod fleet;
pub mod gate;
pub mod lifecycle;
pub mod side_by_side;
pub mod soak;

use std::time::Duration;

use nix::time::ClockId;

use crate::Result;
use crate::report::{Load, Round, Row};
use crate::servers::process::Process;
use crate::traffic::generator::Generator;

const CPU_PER_REQUEST: &str = "µs";

/// One burst of load. Its cost is the CPU that `processes` spent together, per request.
fn burst(
    generator: &mut Generator,
    processes: &[&Process],
    duration: Duration,
    rate: Option<f64>,
) -> Result<(f64, Load)> {
    let server_cpu = || processes.iter().map(|process| process.cpu()).sum::<Result<Duration>>();
    let own_cpu = || ClockId::CLOCK_PROCESS_CPUTIME_ID.now().map(Duration::from);
    let (server_before, own_before) = (server_cpu()?, own_cpu()?);
    let burst = generator.run(duration, rate)?;
    let own = own_cpu()? - own_before;
    // The kernel adds a running thread's time only at a tick, so let the server go to sleep.
    std::thread::sleep(Duration::from_millis(1));
    let server = server_cpu()? - server_before;
    let per_request = |cpu: Duration| cpu.as_secs_f64() * 1e6 / burst.requests as f64;
    let quantile_ms = |quantile| burst.latency_ns.value_at_quantile(quantile) as f64 / 1e6;
    let load = Load {
        requests: burst.requests,
        per_second: burst.requests as f64 / burst.elapsed.as_secs_f64(),
        offered_per_second: rate,
        generator_cpu_us: per_request(own),
        memory_mib: processes.iter().map(|process| process.resident_mib()).sum::<Result<f64>>()?,
        p50_ms: quantile_ms(0.5),
        p99_ms: quantile_ms(0.99),
        p999_ms: quantile_ms(0.999),
        max_ms: quantile_ms(1.0),
    };
    Ok((per_request(server), load))
}

fn loaded((cost, load): (f64, Load)) -> Round {
    Round { cost, load: Some(load) }
}

/// Forwards in even rounds and backwards in odd ones, so that a steady drift favours nobody.
fn turns(round: usize, count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |turn| if round.is_multiple_of(2) { turn } else { count - 1 - turn })
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

/// Records an experiment that yields a round for each of several rows, or fails them all.
fn record_each<const N: usize>(rows: &mut [Row; N], server: usize, rounds: Result<[Round; N]>) {
    for (index, row) in rows.iter_mut().enumerate() {
        let round = rounds.as_ref().map(|rounds| rounds[index]);
        row.cells[server].record(round.map_err(|error| error.to_string().into()));
    }
}
