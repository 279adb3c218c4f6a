//! The first server's advantage over the reference, as an SVG bar chart on a logarithmic axis.

use super::Report;
use super::table::number;
use crate::Result;

const LABEL_WIDTH: f64 = 340.0;
const PLOT_WIDTH: f64 = 480.0;
const MARGIN: f64 = 60.0;
const LINE_HEIGHT: f64 = 20.0;

pub fn svg(report: &Report) -> Result<String> {
    let mut bars: Vec<_> =
        report.rows.iter().filter_map(|row| Some((&row.about, row.cells[0].advantage?))).collect();
    bars.sort_by(|(_, a), (_, b)| b.value.total_cmp(&a.value));
    let (Some((_, best)), Some((_, worst))) = (bars.first(), bars.last()) else {
        return Err(
            "a chart needs a workload that the first server and the reference both ran".into()
        );
    };
    // The axis runs between powers of two, and always includes 1x.
    let first = worst.value.log2().floor().min(0.0);
    let last = best.value.log2().ceil().max(1.0);
    let x = |ratio: f64| {
        LABEL_WIDTH + (ratio.log2().clamp(first, last) - first) / (last - first) * PLOT_WIDTH
    };
    let bottom = MARGIN + bars.len() as f64 * LINE_HEIGHT;
    let (width, height) = (LABEL_WIDTH + PLOT_WIDTH + MARGIN, bottom + LINE_HEIGHT);
    let title = escape(&format!(
        "{} against {}: times cheaper, with 95% intervals",
        report.servers[0].name, report.servers[report.reference].name
    ));
    let mut parts = vec![format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">
<title>{title}</title><rect width="100%" height="100%" fill="white"/>
<text x="10" y="24" font-size="15" font-weight="bold">{title}</text>"#
    )];
    for power in first as i32..=last as i32 {
        let tick = 2f64.powi(power);
        let (at, top) = (x(tick), MARGIN - 8.0);
        parts.push(format!(
            r#"<path d="M{at:.1} {MARGIN}V{bottom}" stroke="lightgray"/><text x="{at:.1}" y="{top}" text-anchor="middle">{tick}x</text>"#
        ));
    }
    for (line, (about, advantage)) in bars.iter().enumerate() {
        let y = MARGIN + (line as f64 + 0.5) * LINE_HEIGHT;
        let (low, high) = advantage.interval.unwrap_or((advantage.value, advantage.value));
        let colour = if advantage.value >= 1.0 { "steelblue" } else { "darkorange" };
        let (from, to, low, high) = (x(1.0), x(advantage.value), x(low), x(high));
        let (about, value) = (escape(about), number(advantage.value));
        let (left, right) = (LABEL_WIDTH - 10.0, width - 10.0);
        parts.push(format!(
            r#"<path d="M{from:.1} {y}H{to:.1}" stroke="{colour}" stroke-width="14"/><path d="M{low:.1} {y}H{high:.1}" stroke="black"/>
<text x="{left}" y="{y}" dy="4" text-anchor="end">{about}</text><text x="{right}" y="{y}" dy="4" text-anchor="end">{value}x</text>"#
        ));
    }
    Ok(parts.join("\n") + "\n</svg>\n")
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use crate::report::tests::report;

    #[test]
    fn wins_go_right_losses_go_left_and_names_stay_text() {
        let svg =
            super::svg(&report(&[("<win>", &[1.0], &[2.0]), ("loss", &[2.0], &[1.0])])).unwrap();
        assert!(svg.contains(r#"d="M580.0 70H820.0" stroke="steelblue""#), "{svg}");
        assert!(svg.contains(r#"d="M580.0 90H340.0" stroke="darkorange""#), "{svg}");
        assert!(svg.contains("&lt;win&gt;"));
    }
}
