//! What an examination of a store reports.

use std::fmt;

/// One thing that [`Client::diagnose`](crate::Client::diagnose) found. Its text may quote the server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    topic: &'static str,
    severity: Severity,
    message: String,
    fix: Option<String>,
    server: Option<String>,
}

/// How much a [`Finding`] matters, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// Nothing needs doing.
    Fine,
    /// The server does not say, so somebody has to check.
    Unverified,
    /// Locks work, but something is lost.
    Warning,
    /// Locks fail, are refused, or can be granted twice.
    Problem,
}

impl Finding {
    /// What it is about, in a word or two, such as `eviction`.
    pub fn topic(&self) -> &str {
        self.topic
    }

    /// How much it matters.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// What was found, in whole sentences.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it. Every finding that is not [`Fine`](Severity::Fine) says.
    pub fn fix(&self) -> Option<&str> {
        self.fix.as_deref()
    }

    /// The address of the server that it is about, in a store that has several.
    pub fn server(&self) -> Option<&str> {
        self.server.as_deref()
    }

    pub(crate) fn new(topic: &'static str, severity: Severity, message: impl Into<String>) -> Self {
        Self { topic, severity, message: message.into(), fix: None, server: None }
    }

    pub(crate) fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub(crate) fn on(self, server: &str) -> Self {
        Self { server: Some(server.to_owned()), ..self }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fine => "fine",
            Self::Unverified => "unverified",
            Self::Warning => "warning",
            Self::Problem => "problem",
        })
    }
}
