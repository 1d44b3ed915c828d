//! Makes a test of every case for every primitive.

/// The tests of one store. Each setting is `all`, or says why less applies:
///
/// - `primitives: only([mutex: Mutex], "why")`, which leaves out the cache too
/// - `queue: none("why")`, for a store that does not serve waiters in order
/// - `processes: none("why")`, for a store that processes cannot share
macro_rules! contract {
    ($store:ty, primitives: all, $($groups:tt)*) => {
        contract!(@each $store, [
            mutex: Mutex,
            write: Write,
            read: Read,
            semaphore: Semaphore,
            mutexes: Mutexes,
            election: Election
        ], { $($groups)* });
        #[cfg(feature = "cache")]
        mod cache {
            cache_cases!();
        }
    };
    ($store:ty, primitives: only($primitives:tt, $why:literal), $($groups:tt)*) => {
        contract!(@each $store, $primitives, { $($groups)* });
    };
    (@each $store:ty, [$($module:ident: $primitive:ident),+], $groups:tt) => {
        type StoreUnderTest = $store;
        $(mod $module {
            const PRIMITIVE: $crate::support::Primitive = $crate::support::Primitive::$primitive;
            cases!($groups);
        })+
    };
}

macro_rules! cases {
    ({
        queue: $queue:ident $(($no_queue:literal))?,
        processes: $processes:ident $(($no_processes:literal))? $(,)?
    }) => {
        group!(holding, all, [
            excludes_a_rival_until_released,
            dropping_the_guard_releases,
            tokens_rise_with_every_grant,
            is_renewed_past_its_lease,
            a_fixed_lease_ends_and_its_holder_hears_first,
            max_hold_ends_a_renewed_hold,
            hold_at_least_outlasts_the_release,
            one_owner_shares_one_hold,
            closing_tells_the_holder_and_frees_the_name,
            run_holds_for_as_long_as_the_work_takes,
            odd_names_work_and_do_not_collide,
        ]);
        group!(waiting, all, [
            a_waiter_enters_when_the_holder_leaves,
            a_blocking_waiter_needs_no_runtime,
            a_wait_that_times_out_is_busy,
            a_cancelled_waiter_takes_nothing,
            closing_ends_a_wait,
            contenders_never_overlap,
        ]);
        group!(moving, all, [
            a_handle_outlives_its_client_and_works_in_another,
            a_handle_is_not_renewed_and_spares_its_successor,
        ]);
        group!(repairing, $queue $(($no_queue))?, [
            status_and_list_show_the_holder_and_the_waiters,
            a_revoked_holder_is_told_and_stays_until_it_lets_go,
            a_revoke_at_once_hands_the_name_on,
        ]);
        group!(queue, $queue $(($no_queue))?, [
            waiters_enter_in_order_of_arrival,
            a_holder_that_comes_straight_back_goes_last,
            a_waiter_that_leaves_holds_nobody_up,
        ]);
        group!(processes, $processes $(($no_processes))?, [
            a_killed_holder_frees_the_name,
            a_frozen_holder_wakes_to_its_loss,
        ]);
        group!(processes, $queue $(($no_queue))?, $processes $(($no_processes))?, [
            a_killed_waiter_is_passed_over,
        ]);
    };
}

#[cfg(feature = "cache")]
macro_rules! cache_cases {
    () => {
        const PRIMITIVE: $crate::support::Primitive = $crate::support::Primitive::Mutex;
        group!(
            caching,
            all,
            [
                a_crowd_in_two_clients_makes_one_load,
                an_error_reaches_all_who_wait_and_is_not_kept,
                a_cancelled_loader_is_replaced_once,
                a_loader_that_always_panics_is_not_tried_by_every_waiter,
                a_load_from_before_an_invalidation_reaches_no_later_caller,
                absent_empty_and_unknown_differ,
                absence_ends_by_itself,
                a_stale_value_is_served_only_on_request_and_until_invalidated,
                any_bytes_come_back_under_any_key,
            ]
        );
    };
}

macro_rules! group {
    ($group:ident, $(all,)+ [$($case:ident,)+]) => {
        $(#[test]
        fn $case() {
            use $crate::contract::{$group, run};
            run::<super::StoreUnderTest>(PRIMITIVE, |case| Box::pin($group::$case(case)));
        })+
    };
    ($group:ident, $(all,)* none($why:literal), $($rest:tt)+) => {};
}
