//! `doctor`: whether the store is fit for locks.

use anstyle::{AnsiColor, Style};
use leasehold::{Client, Finding, Severity};
use serde_json::{Value, json};

use crate::args::Format;
use crate::exit::{Code, Exit, Failure};
use crate::output;
use crate::text::printable;

pub(crate) async fn doctor(client: &Client, format: Format) -> Result<Exit, Failure> {
    let findings = client.diagnose().await?;
    let printed = if format.json {
        output::print([output::json(&findings.iter().map(as_json).collect())])
    } else {
        output::print(findings.iter().map(as_text))
    };
    // The verdict stands even if the reader has left.
    if findings.iter().any(|finding| finding.severity() == Severity::Problem) {
        return Ok(Exit::Status(Code::Unsafe.into()));
    }
    printed?;
    Ok(Exit::SUCCESS)
}

fn as_text(finding: &Finding) -> String {
    let (severity, topic) = (finding.severity(), finding.topic());
    let style = match severity {
        Severity::Fine => AnsiColor::Green.on_default(),
        Severity::Unverified => Style::new(),
        Severity::Warning => AnsiColor::Yellow.on_default(),
        Severity::Problem => AnsiColor::Red.on_default().bold(),
    };
    let server = finding.server().map(|server| format!("{server}: ")).unwrap_or_default();
    let message = format!("{server}{}", finding.message());
    let mut text = format!("{style}{severity:<12}{style:#}{topic:<13}{}", printable(&message));
    if let Some(fix) = finding.fix() {
        text += &format!("\n{:25}Fix: {}", "", printable(fix));
    }
    text
}

fn as_json(finding: &Finding) -> Value {
    json!({
        "topic": finding.topic(),
        "severity": finding.severity().to_string(),
        "message": finding.message(),
        "fix": finding.fix(),
        "server": finding.server(),
    })
}
