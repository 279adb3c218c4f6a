//! Reports as Markdown, padded so that they read well in a terminal too.

use super::{Cell, Load, Report};
use crate::stats::{Ratio, median};

/// Every figure, a line for each workload and server.
pub fn detailed(report: &Report) -> String {
    type Figure = (&'static str, fn(&Load) -> f64);
    const FIGURES: [Figure; 6] = [
        ("Requests/s", |load| load.per_second),
        ("p50 ms", |load| load.p50_ms),
        ("p99 ms", |load| load.p99_ms),
        ("p99.9 ms", |load| load.p999_ms),
        ("MiB", |load| load.memory_mib),
        ("Generator µs", |load| load.generator_cpu_us),
    ];
    let mut head = vec!["Workload".into(), "Server".into(), "Cost".into(), advantage_title(report)];
    head.extend(FIGURES.map(|(title, _)| title.to_owned()));
    let mut lines = vec![head];
    for row in &report.rows {
        for (server, cell) in report.servers.iter().zip(&row.cells) {
            let mut line = vec![row.name.clone(), server.name.clone(), cost(cell, &row.unit)];
            line.push(cell.advantage.map(ratio).unwrap_or_default());
            line.extend(
                FIGURES.map(|(_, figure)| cell.median_load(figure).map(number).unwrap_or_default()),
            );
            lines.push(line);
        }
    }
    markdown(&lines) + &notes(report)
}

/// A line for each workload, with what a reader needs to repeat the run.
pub fn summary(report: &Report) -> String {
    let compared = report.reference != 0;
    let mut head = vec!["Work".to_owned()];
    head.extend(report.servers.iter().map(|server| server.name.clone()));
    head.extend(compared.then(|| advantage_title(report)));
    let mut lines = vec![head];
    for row in &report.rows {
        let mut line = vec![row.about.clone()];
        line.extend(row.cells.iter().map(|cell| cost(cell, &row.unit)));
        line.extend(compared.then(|| row.cells[0].advantage.map(ratio).unwrap_or_default()));
        lines.push(line);
    }
    let versions: Vec<_> = report
        .servers
        .iter()
        .map(|server| format!("{} ({})", server.name, server.version))
        .collect();
    let about =
        format!("{}; {}. Servers: {}.", report.machine, report.conditions, versions.join(", "));
    format!("{}{}\n{}\n\n    {}\n", markdown(&lines), notes(report), escape(&about), report.command)
}

fn advantage_title(report: &Report) -> String {
    format!("Against {} (95% interval)", report.servers[report.reference].name)
}

fn notes(report: &Report) -> String {
    let mut notes = String::new();
    for (index, server) in report.servers.iter().enumerate() {
        if let Some(overall) = server.overall {
            let (mean, kinds) = (ratio(overall.advantage), overall.kinds);
            let name = escape(&server.name);
            notes += &format!("- {name}: geometric mean {mean} over {kinds} kind(s) of work\n");
        }
        for row in &report.rows {
            if let Some(failure) = &row.cells[index].failure {
                notes += &format!(
                    "- {}\n",
                    escape(&format!("{} failed {}: {failure}", server.name, row.name))
                );
            }
        }
    }
    if notes.is_empty() { notes } else { format!("\n{notes}") }
}

fn cost(cell: &Cell, unit: &str) -> String {
    match (median(cell.costs()), &cell.failure) {
        (Some(cost), _) => format!("{} {unit}", number(cost)),
        (None, Some(_)) => "failed".into(),
        (None, None) => "cannot run".into(),
    }
}

/// At least three significant digits, down to a thousandth.
pub fn number(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().filter(|step| value.abs() < **step).count();
    format!("{value:.decimals$}")
}

pub fn ratio(ratio: Ratio) -> String {
    let interval =
        ratio.interval.map(|(low, high)| format!(" ({} to {})", number(low), number(high)));
    format!("{}x{}", number(ratio.value), interval.unwrap_or_default())
}

fn escape(text: &str) -> String {
    text.replace('|', "\\|").replace('<', "\\<").replace('\n', " ")
}

/// The first line is the head.
pub fn markdown(lines: &[Vec<String>]) -> String {
    let mut lines: Vec<Vec<String>> =
        lines.iter().map(|line| line.iter().map(|text| escape(text)).collect()).collect();
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<usize> = (0..lines[0].len()).filter_map(width).collect();
    lines.insert(1, widths.iter().map(|width| "-".repeat(*width)).collect());
    let render = |line: &Vec<String>| {
        let cells: String =
            line.iter().zip(&widths).map(|(text, width)| format!("| {text:width$} ")).collect();
        cells + "|\n"
    };
    lines.iter().map(render).collect()
}

#[cfg(test)]
mod tests {
    use crate::report::tests::report;

    #[test]
    fn the_summary_shows_medians_ratios_and_what_cannot_run() {
        let text = super::summary(&report(&[("a|b", &[5.0], &[20.0]), ("c", &[0.5], &[])]));
        let words: Vec<_> = text.split_whitespace().collect();
        let text = words.join(" ");
        assert!(text.contains(r"| a\|b | 5.00 µs | 20.0 µs | 4.00x |"), "{text}");
        assert!(text.contains("| c | 0.500 µs | cannot run | |"), "{text}");
    }
}
