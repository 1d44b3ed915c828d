//! A bar chart of a row's first column, as SVG.

use crate::metric::show;
use crate::report::Outcome;
use crate::row::is_ours;

const WIDTH: f64 = 820.0;
const LEFT: f64 = 190.0;
const LONGEST_BAR: f64 = 380.0;
const TOP: f64 = 64.0;
const STEP: f64 = 24.0;

pub(crate) fn svg(outcome: &Outcome) -> String {
    let metric = outcome.columns[0];
    let mut bars: Vec<_> = outcome.lines.iter().map(|l| (l, l.figures.get(&metric))).collect();
    let sign = if metric.more_is_better() { -1.0 } else { 1.0 };
    let rank = |value: Option<f64>| value.map_or(f64::INFINITY, |value| sign * value);
    bars.sort_by(|(a, _), (b, _)| rank(a.value(metric)).total_cmp(&rank(b.value(metric))));
    let figures = bars.iter().filter_map(|(_, figure)| *figure);
    let ends = figures.map(|figure| figure.max.max(figure.value)).filter(|end| end.is_finite());
    let largest = ends.fold(f64::MIN_POSITIVE, f64::max);
    let x = |value: f64| LEFT + LONGEST_BAR * (value / largest).clamp(0.0, 1.0);

    let height = TOP + STEP * bars.len() as f64 + 4.0;
    let (title, unit, rounds) = (escape(outcome.title), metric.title(), outcome.rounds);
    let better = if metric.more_is_better() { "more" } else { "less" };
    let runs = match rounds {
        1 => "one round".into(),
        _ => format!("median and range of {rounds} rounds"),
    };
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="24" font-size="15" font-weight="bold">{title}</text>
<text x="16" y="43" fill="#59636e">{unit} ({better} is better); {runs}</text>
"##
    );
    for (index, (line, figure)) in bars.into_iter().enumerate() {
        let middle = TOP + STEP * index as f64 + 4.0;
        let (top, baseline, label) = (middle - 8.0, middle + 4.5, line.label);
        let (mut end, mut value) = (LEFT, String::new());
        if let Some(figure) = figure {
            let colour = if is_ours(label) { "#2f81f7" } else { "#afb8c1" };
            let (width, low, high) = (x(figure.value) - LEFT, x(figure.min), x(figure.max));
            svg += &format!(
                r##"<rect x="{LEFT}" y="{top}" width="{width:.1}" height="16" fill="{colour}"/><path d="M{low:.1} {middle}H{high:.1}" stroke="#1f2328"/>"##
            );
            (end, value) = (high.max(LEFT + width), show(figure.value));
        }
        let (label_x, value_x, notes) = (LEFT - 8.0, end + 6.0, escape(&line.notes()));
        svg += &format!(
            r##"<text x="{label_x}" y="{baseline}" text-anchor="end">{label}</text><text x="{value_x:.1}" y="{baseline}">{value}<tspan dx="10" font-size="11" fill="#cf222e">{notes}</tspan></text>
"##
        );
    }
    svg + "</svg>\n"
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
