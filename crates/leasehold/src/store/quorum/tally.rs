//! What the members' answers to one operation add up to.

use std::time::Duration;

use super::majority;
use crate::error::Error;
use crate::protocol::{Blocked, Obstacle, Outcome, Verb};

pub(super) struct Tally<'a> {
    pub(super) verb: &'a Verb,
    /// From at least a majority.
    pub(super) votes: Vec<&'a Outcome>,
    pub(super) size: usize,
}

impl Tally<'_> {
    /// The outcome, if no further vote can change it.
    pub(super) fn certain(&self) -> Option<Outcome> {
        let majority = majority(self.size);
        let rule_out = |count| count > self.size - majority;
        let error = self.votes.iter().find(|vote| is_error(vote));
        if rule_out(self.count(is_error)) {
            return error.map(|error| (*error).clone());
        }
        let (leader, backers) = self.leader().unzip();
        if backers.is_some_and(|backers| backers >= majority) {
            return leader.cloned();
        }
        let against = self.count(|vote| !self.is_for(vote) && !is_error(vote));
        rule_out(against).then(|| self.refusal())
    }

    /// The outcome when no more votes are waited for.
    pub(super) fn presumed(&self) -> Outcome {
        if let Some(outcome) = self.certain() {
            return outcome;
        }
        let is_opposed = self.count(|vote| !self.is_for(vote) && !is_error(vote)) > 0;
        let answered = self.count(|vote| !is_error(vote)) >= majority(self.size);
        match (self.verb, self.leader()) {
            (Verb::Vote { .. } | Verb::Adopt { .. }, _) if is_opposed => self.refusal(),
            (Verb::Release(_) | Verb::Revoke { .. } | Verb::Look { .. }, Some((leader, _)))
                if answered =>
            {
                leader.clone()
            }
            _ if self.votes.iter().any(|vote| matches!(vote, Outcome::Revoked)) => Outcome::Revoked,
            _ => self.votes.iter().find(|vote| is_error(vote)).map_or_else(
                || Outcome::Failed(Error::unreachable("no majority of the quorum confirms it")),
                |error| (*error).clone(),
            ),
        }
    }

    fn count(&self, test: impl Fn(&Outcome) -> bool) -> usize {
        self.votes.iter().filter(|vote| test(vote)).count()
    }

    fn is_for(&self, vote: &Outcome) -> bool {
        match (self.verb, vote) {
            (Verb::Adopt { token, .. }, Outcome::Done(adopted)) => adopted == token,
            (_, Outcome::Done(_)) => true,
            (_, Outcome::Report(report)) => report.held_by.is_some(),
            _ => false,
        }
    }

    /// The vote in favour that most members share, and how many do. Of equals, the highest token.
    fn leader(&self) -> Option<(&Outcome, usize)> {
        let agree = |a: &Outcome, b: &Outcome| match (a, b) {
            (Outcome::Done(a), Outcome::Done(b)) => {
                a == b || matches!(self.verb, Verb::Vote { .. })
            }
            (Outcome::Report(a), Outcome::Report(b)) => {
                a.held_by == b.held_by
                    && a.holds.first().map(|hold| &hold.id) == b.holds.first().map(|hold| &hold.id)
            }
            _ => false,
        };
        let in_favour = self.votes.iter().filter(|vote| self.is_for(vote));
        let backed = in_favour.map(|vote| (*vote, self.count(|other| agree(vote, other))));
        backed.max_by_key(|(vote, backers)| match vote {
            Outcome::Done(token) => (*backers, *token),
            _ => (*backers, 0),
        })
    }

    fn refusal(&self) -> Outcome {
        let against = || self.votes.iter().filter(|vote| !self.is_for(vote) && !is_error(vote));
        if let Some(revoked) = against().find(|vote| matches!(vote, Outcome::Revoked)) {
            return (*revoked).clone();
        }
        match self.verb {
            Verb::Vote { .. } => blocked(self.obstacle()),
            Verb::Adopt { .. } => blocked(Obstacle::Unsettled),
            _ => against().next().map_or(Outcome::Gone, |vote| (*vote).clone()),
        }
    }

    /// A holder outweighs a grace or an undecided vote only if it alone rules a majority out.
    fn obstacle(&self) -> Obstacle {
        let obstacles = self.votes.iter().filter_map(|vote| match vote {
            Outcome::Blocked(blocked) => Some(blocked.obstacle),
            _ => None,
        });
        let (passing, holders): (Vec<_>, Vec<_>) = obstacles
            .partition(|obstacle| matches!(obstacle, Obstacle::Starting | Obstacle::Unsettled));
        let could_win = self.count(|vote| self.is_for(vote)) + passing.len();
        match holders.first() {
            Some(holder) if could_win < majority(self.size) => *holder,
            _ => passing.first().copied().unwrap_or(Obstacle::Ours),
        }
    }
}

fn is_error(vote: &Outcome) -> bool {
    matches!(vote, Outcome::Failed(_))
}

/// Rivals that split the vote must not try again in step.
fn blocked(obstacle: Obstacle) -> Outcome {
    let retry_in = Duration::from_millis(fastrand::u64(5..100));
    Outcome::Blocked(Blocked { obstacle, retry_in, place: 0 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Mode, Terms};

    const TTL: Duration = Duration::from_secs(1);

    fn outcomes(verb: &Verb, size: usize, votes: &[Outcome]) -> (Option<Outcome>, Outcome) {
        let tally = Tally { verb, votes: votes.iter().collect(), size };
        (tally.certain(), tally.presumed())
    }

    #[test]
    fn a_grant_takes_a_majority_and_carries_its_highest_token() {
        use Outcome::{Blocked, Done};
        let verb = Verb::Vote { terms: Terms::new(Mode::Write, TTL) };
        let no = || blocked(Obstacle::Ours);
        assert!(matches!(outcomes(&verb, 3, &[Done(9), Done(4)]), (Some(Done(9)), _)));
        assert!(matches!(outcomes(&verb, 3, &[Done(9), no()]), (None, Blocked(_))));
        let even_split = [Done(1), Done(2), no(), no()];
        assert!(matches!(outcomes(&verb, 4, &even_split), (Some(Blocked(_)), _)));
    }

    #[test]
    fn a_renewal_is_neither_confirmed_nor_lost_without_a_majority() {
        use Outcome::{Done, Failed, Gone};
        let verb = Verb::Renew { ttl: TTL, mode: Mode::Write, bar: Duration::ZERO };
        assert!(matches!(outcomes(&verb, 3, &[Done(7), Gone, Done(7)]), (Some(Done(7)), _)));
        assert!(matches!(outcomes(&verb, 3, &[Done(7), Gone, Gone]), (Some(Gone), _)));
        assert!(matches!(outcomes(&verb, 3, &[Done(7), Gone]), (None, Failed(_))));
        assert!(matches!(outcomes(&verb, 3, &[Done(7), Done(8)]), (None, Failed(_))));
    }
}
