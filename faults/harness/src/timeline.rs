//! A picture of some forty seconds of a run: holders, waiters and faults, as SVG.

use std::ops::Range;

use leasehold_faults_workload::protocol::{Hold, SECOND};

use crate::check::Verdict;
use crate::history::History;
use crate::tasks::{HOSTS, JOB};

const SPAN: i64 = 40 * SECOND;
const NAMES: [&str; 7] =
    ["slow:1", "slow:2", "slow:rwlock", "slow:semaphore", JOB, "account:1", "{busy}:1"];

const WIDTH: f64 = 1040.0;
const LEFT: f64 = 124.0;
const RIGHT: f64 = WIDTH - 56.0;
const TOP: f64 = 140.0;
/// Each name has a lane for each host.
const LANE: f64 = 11.0;
const ROW: f64 = LANE * HOSTS as f64 + 13.0;

const HOST_COLOURS: [&str; HOSTS] = ["#0969da", "#1a7f37", "#8250df"];
const FAULT: &str = "#bf8700";
const ALARM: &str = "#cf222e";
const QUIET: &str = "#59636e";

struct Picture<'a> {
    history: &'a History,
    window: Range<i64>,
    bottom: f64,
    svg: String,
}

/// It shows the first violation, or else the start of the run.
pub(crate) fn svg(title: &str, history: &History, verdict: &Verdict) -> String {
    let places = || verdict.violations.iter().filter_map(|violation| violation.place.as_ref());
    let first = places().min_by_key(|(_, time)| *time);
    let start = first.map_or(0, |(_, time)| time - SPAN / 2).max(history.began);
    let mut names: Vec<_> =
        NAMES.into_iter().filter(|name| history.holds.contains_key(*name)).collect();
    names.extend(first.map(|(name, _)| name.as_str()).filter(|name| !NAMES.contains(name)));

    let bottom = TOP + ROW * names.len() as f64;
    let mut picture = Picture { history, window: start..start + SPAN, bottom, svg: String::new() };
    picture.frame(title);
    picture.faults();
    for (row, name) in names.into_iter().enumerate() {
        let top = TOP + ROW * row as f64;
        picture.holds(name, top);
        for (_, time) in places().filter(|(other, _)| other == name) {
            if picture.window.contains(time) {
                picture.alarm(picture.x(*time), top + 1.0, ROW - 2.0);
            }
        }
    }
    picture.svg + "</svg>\n"
}

impl Picture<'_> {
    fn x(&self, time: i64) -> f64 {
        let part = (time - self.window.start) as f64 / SPAN as f64;
        LEFT + (RIGHT - LEFT) * part.clamp(0.0, 1.0)
    }

    fn frame(&mut self, title: &str) {
        let height = self.bottom + 30.0;
        self.svg += &format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
"##
        );
        self.text(16.0, 26.0, r#"font-size="15" font-weight="bold""#, title);
        let mut x = 430.0;
        let hosts = (0..HOSTS).map(|host| (format!("host {host}"), HOST_COLOURS[host], 9.0, 1.0));
        let others = [("waits".into(), QUIET, 1.5, 0.6), ("fault".into(), FAULT, 14.0, 0.2)];
        for (label, colour, height, opacity) in hosts.chain(others) {
            self.bars([(x, x + 20.0)], 22.0, height, colour, opacity);
            self.text(x + 26.0, 26.0, "", &label);
            x += 90.0;
        }
        self.alarm(x + 12.0, 14.0, 16.0);
        self.text(x + 22.0, 26.0, "", "violation");

        let first = self.history.seconds(self.window.start) as i64;
        for second in (first..=first + SPAN / SECOND).filter(|second| second % 5 == 0) {
            let x = self.x(self.history.began + second * SECOND);
            let style = format!(r#"text-anchor="middle" fill="{QUIET}""#);
            self.text(x, self.bottom + 18.0, &style, &format!("{second} s"));
        }
    }

    fn faults(&mut self) {
        for fault in &self.history.faults {
            if fault.healed < self.window.start || fault.began > self.window.end {
                continue;
            }
            let (from, to) = (self.x(fault.began), self.x(fault.healed));
            let (middle, height) = ((TOP + self.bottom) / 2.0, self.bottom - TOP);
            self.bars([(from, to.max(from + 2.0))], middle, height, FAULT, 0.2);
            let (x, y) = (from + 4.0, TOP - 5.0);
            let slant = format!(r#"transform="rotate(-50 {x:.1} {y})""#);
            self.text(x, y, &slant, &fault.kind.label());
        }
    }

    fn holds(&mut self, name: &str, top: f64) {
        self.bars([(16.0, RIGHT)], top + ROW, 1.0, QUIET, 0.25);
        self.text(16.0, top + ROW / 2.0 + 4.0, "", name);
        for (host, colour) in HOST_COLOURS.into_iter().enumerate() {
            let middle = top + 12.0 + LANE * host as f64;
            let waits = self.stretches(name, host, |hold| hold.asked..hold.granted);
            self.bars(waits, middle, 1.5, colour, 0.5);
            let held =
                self.stretches(name, host, |hold| hold.granted..hold.valid_until.unwrap_or(0));
            self.bars(held, middle, 9.0, colour, 1.0);
        }
    }

    /// Stretches that the eye could not tell apart are joined.
    fn stretches(&self, name: &str, host: usize, span: fn(&Hold) -> Range<i64>) -> Vec<(f64, f64)> {
        let holds = self.history.holds.get(name).into_iter().flatten();
        let mut spans: Vec<_> = holds.filter(|hold| hold.host == host).map(span).collect();
        spans.retain(|span| span.end > self.window.start && span.start < self.window.end);
        spans.sort_by_key(|span| span.start);
        let mut joined: Vec<(f64, f64)> = Vec::new();
        for span in spans {
            let from = self.x(span.start);
            let to = self.x(span.end).max(from + 0.4);
            match joined.last_mut() {
                Some((_, end)) if from < *end + 0.4 => *end = end.max(to),
                _ => joined.push((from, to)),
            }
        }
        joined
    }

    fn bars(
        &mut self,
        bars: impl IntoIterator<Item = (f64, f64)>,
        middle: f64,
        height: f64,
        colour: &str,
        opacity: f64,
    ) {
        let path: String =
            bars.into_iter().map(|(from, to)| format!("M{from:.1} {middle}H{to:.1}")).collect();
        self.svg += &format!(
            "<path d=\"{path}\" stroke=\"{colour}\" stroke-width=\"{height}\" opacity=\"{opacity}\"/>\n"
        );
    }

    fn alarm(&mut self, x: f64, top: f64, height: f64) {
        self.svg += &format!(
            "<path d=\"M{x:.1} {top}v{height}\" stroke=\"{ALARM}\" stroke-width=\"2\"/>\n"
        );
    }

    fn text(&mut self, x: f64, y: f64, style: &str, text: &str) {
        self.svg += &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {style}>{text}</text>\n");
    }
}
