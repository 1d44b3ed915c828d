//! A request from its first sending to its grant.

use std::time::Duration;

use super::validity::usable;
use super::{Ask, Sent, View};
use crate::clock::Time;
use crate::error::{Error, ErrorKind};
use crate::protocol::{Blocked, ENTRY_LIFE, Name, Obstacle, Verb};
use crate::telemetry;

pub(super) const REFRESH: Duration = Duration::from_secs(1);
const REFRESH_GRID: Duration = Duration::from_millis(250);
/// A reply that is this late shows that the server is not answering.
pub(super) const OVERDUE: Duration = Duration::from_secs(1);
/// By then a subscription that works is in place.
const SUBSCRIBING: Duration = Duration::from_millis(200);
const LONG_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Waiting {
    pub(super) started: Time,
    /// When the server last answered.
    heard: Time,
    /// Since when an answer has been wanted. The pause between two refreshes is no silence.
    silent_since: Time,
    /// When the operation in flight was sent.
    unanswered_since: Option<Time>,
    /// Why the last operation failed.
    trouble: Option<Error>,
    obstacle: Option<Obstacle>,
    ask_at: Time,
    /// Send the whole request, and not only a refresh.
    in_full: bool,
    heard_release: bool,
    place: u64,
    /// The last call that was answered "queued".
    entry: Option<Sent>,
    /// The token and the place in a grant message that has not been judged yet.
    offer: Option<(u64, u64)>,
    was_told: bool,
    /// A release of this client may have been what blocked the last attempt.
    behind_own_release: bool,
}

pub(super) struct Grant {
    pub(super) token: u64,
    pub(super) sent: Time,
    /// How long the server keeps it, at least, from `sent`.
    pub(super) span: Duration,
    /// It should be renewed without delay.
    pub(super) provisional: bool,
}

impl Waiting {
    pub(super) fn new(now: Time) -> Self {
        Self {
            started: now,
            heard: now,
            silent_since: now,
            unanswered_since: None,
            trouble: None,
            obstacle: None,
            ask_at: now,
            in_full: true,
            heard_release: false,
            place: 0,
            entry: None,
            offer: None,
            was_told: false,
            behind_own_release: false,
        }
    }

    pub(super) fn is_queued(&self) -> bool {
        self.place > 0
    }

    /// Whether it could have had a grant message, and has had none.
    pub(super) fn is_untold(&self, now: Time) -> bool {
        self.is_queued() && !self.was_told && now.since(self.started) >= SUBSCRIBING
    }

    pub(super) fn asks_in_full(&self) -> bool {
        self.in_full
    }

    pub(super) fn due(&self) -> Time {
        self.ask_at
    }

    pub(super) fn deadline(&self, ask: &Ask) -> Time {
        ask.wait.deadline.min(self.silent_since + ask.wait.patience)
    }

    /// Why the wait must end now, if it must.
    pub(super) fn review(&mut self, ask: &Ask, view: &View) -> Option<Error> {
        if !ask.allow_eviction
            && let Some(refusal) = view.facts.eviction.refusal()
        {
            return Some(refusal);
        }
        if view.now >= self.ask_at {
            self.silent_since = self.silent_since.min(view.now);
        }
        if self.trouble.is_none() {
            // It may be behind other requests of this client, and their answers count.
            self.silent_since = self.silent_since.max(view.last_reply);
        }
        (view.now >= self.deadline(ask)).then(|| self.verdict(ask, view.now))
    }

    fn verdict(&self, ask: &Ask, now: Time) -> Error {
        let timed_out = now >= ask.wait.deadline;
        let overdue = self.unanswered_since.is_some_and(|sent| now.since(sent) >= OVERDUE);
        match (&self.trouble, self.obstacle) {
            (Some(trouble), _) => trouble.clone(),
            (None, Some(Obstacle::Starting)) => Error::unreachable(Obstacle::Starting.to_string()),
            (None, Some(obstacle)) if timed_out && !overdue => busy(obstacle),
            (None, None) if timed_out && !overdue && ask.wait.was_kept_out => busy(Obstacle::Ours),
            (None, _) => Error::no_answer(now.since(self.heard)),
        }
    }

    /// Makes the request ask how it stands.
    pub(super) fn look(&mut self, now: Time, heard_release: bool) {
        self.ask_at = self.ask_at.min(now);
        self.in_full = true;
        self.heard_release |= heard_release;
    }

    /// The server may have come back with an older entry, or with none.
    pub(super) fn doubt(&mut self, now: Time) {
        self.entry = None;
        self.look(now, false);
    }

    pub(super) fn next_verb(&mut self, ask: &Ask, now: Time, behind_own_release: bool) -> Verb {
        self.ask_at = Time::NEVER;
        self.unanswered_since = Some(now);
        self.silent_since = self.silent_since.min(now);
        self.behind_own_release = behind_own_release;
        if !std::mem::take(&mut self.in_full) {
            return Verb::Refresh;
        }
        Verb::Acquire {
            terms: ask.terms.clone(),
            place: ask.wait.queues.then_some(self.place),
            heard_release: std::mem::take(&mut self.heard_release),
        }
    }

    pub(super) fn failed(&mut self, error: Error, now: Time) {
        self.unanswered_since = None;
        self.trouble = Some(error);
        self.look(now, false);
    }

    /// The server answered the whole request with a token.
    pub(super) fn granted(
        &mut self,
        token: u64,
        ask: &Ask,
        sent: Sent,
        now: Time,
    ) -> Option<Grant> {
        let span = ask.terms.ttl;
        if (sent.at + usable(span)).since(now) < span / 4 {
            self.failed(Error::unreachable("the server's replies take most of the lease"), now);
            return None;
        }
        // Whatever asked for another look meanwhile may have been a restart.
        Some(Grant { token, sent: sent.at, span, provisional: self.ask_at != Time::NEVER })
    }

    /// Returns an error if the request does not wait.
    pub(super) fn blocked(
        &mut self,
        blocked: Blocked,
        ask: &Ask,
        name: &Name,
        sent: Sent,
        now: Time,
    ) -> Option<Error> {
        self.report_wait(name, blocked.obstacle, now);
        self.obstacle = Some(blocked.obstacle);
        if ask.wait.queues {
            self.place = blocked.place;
            self.still_queued(sent, now);
            return None;
        }
        let pause = match blocked.obstacle {
            Obstacle::Starting | Obstacle::Unsettled => blocked.retry_in.min(REFRESH),
            Obstacle::Ours if self.behind_own_release => Duration::from_millis(1),
            obstacle => return Some(busy(obstacle)),
        };
        self.answered(now);
        self.look(now + pause, false);
        None
    }

    fn report_wait(&self, name: &Name, obstacle: Obstacle, now: Time) {
        if self.obstacle != Some(obstacle) {
            telemetry::waiting(name, obstacle);
        }
        let long = self.started + LONG_WAIT;
        if obstacle == Obstacle::String && (self.heard..now).contains(&long) {
            telemetry::waiting_long_for_string(name, now.since(self.started));
        }
    }

    /// The refresh found the entry, and a holder.
    pub(super) fn refreshed(&mut self, sent: Sent, now: Time) {
        if self.obstacle == Some(Obstacle::Starting) {
            self.obstacle = Some(Obstacle::Ours);
        }
        self.still_queued(sent, now);
    }

    fn still_queued(&mut self, sent: Sent, now: Time) {
        self.answered(now);
        self.entry = Some(sent);
        self.ask_at = self.ask_at.min((sent.at + REFRESH).round_down(REFRESH_GRID));
    }

    /// The refresh found no entry or no holder: the request was granted, or has lapsed.
    pub(super) fn entry_missing(&mut self, now: Time) {
        self.answered(now);
        self.look(now, false);
    }

    fn answered(&mut self, now: Time) {
        (self.heard, self.silent_since) = (now, Time::NEVER);
        (self.unanswered_since, self.trouble) = (None, None);
    }

    pub(super) fn offer(&mut self, token: u64, place: u64) {
        self.was_told = true;
        self.offer = self.offer.max(Some((token, place)));
    }

    /// Judges a grant message, which can overtake the reply that queued the request.
    pub(super) fn take_offer(&mut self, ask: &Ask, view: &View) -> Option<Grant> {
        let entry = self.entry?;
        // An older token belongs to a grant that had lapsed by the time of that call.
        let (token, place) = self.offer.take().filter(|(token, _)| *token > entry.token_floor)?;
        let span = ask.terms.ttl.min(ENTRY_LIFE);
        let needs_full_lease = ask.limit.fixed_lease || !ask.terms.at_least.is_zero();
        let left = (entry.at + usable(span)).since(view.now);
        if place != self.place || needs_full_lease || view.facts.replicated || left < span / 2 {
            self.look(view.now, false);
            return None;
        }
        Some(Grant { token, sent: entry.at, span, provisional: true })
    }
}

fn busy(obstacle: Obstacle) -> Error {
    Error::new(ErrorKind::Busy, obstacle.to_string())
}
