//! Replicas, Sentinel and Cluster, and the faults that strike them.
//!
//! The cases of `faults.rs` run on each of the three. The other files hold what only one has.

/// Makes a test of every case in `faults.rs`.
macro_rules! faults {
    ($deployment:ty) => {
        faults!($deployment:
            holds_and_turns_survive_a_crash_of_the_primary
            holds_and_turns_survive_a_frozen_primary
            holds_and_turns_survive_a_planned_failover
            contenders_take_turns_through_a_failover
            a_primary_that_is_cut_off_confirms_nothing
            a_client_that_is_cut_off_with_the_primary_gets_nothing
            a_crashed_replica_costs_no_holder_its_lock
            a_frozen_replica_costs_no_holder_its_lock
            a_release_that_the_failover_lost_is_repeated
            a_grant_whose_reply_is_lost_makes_one_hold
            a_waiter_enters_though_every_message_is_lost
            after_a_restart_holders_hear_before_anyone_else_enters
        );
    };
    ($deployment:ty: $($case:ident)+) => {
        $(#[tokio::test]
        async fn $case() {
            let _deadline = $crate::support::Deadline::start();
            super::faults::$case::<$deployment>().await;
        })+
    };
}

#[cfg(feature = "cluster")]
mod cluster;
mod deployment;
mod faults;
mod gateway;
#[cfg(feature = "cluster")]
mod hidden_shards;
mod replicas;
#[cfg(feature = "cluster")]
mod resharding;
mod scene;
#[cfg(feature = "sentinel")]
mod sentinel;

#[cfg(feature = "cluster")]
pub(crate) use hidden_shards::HiddenShards;
