"""Takes each rule out of the guard in turn, and checks that the test written for it then fails.

    mutants.py [NAME...]

It works on a copy of the checkout, objects included, so each mutant compiles one file and runs only its tests.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ["Makefile", "resched.control", "pyproject.toml", "src", "sql", "scripts", "test/python"]
BUILT = ["build/obj", "build/settings"]


class Mutant(NamedTuple):
    """Replaces `old`, which must occur once in the file, with `new`."""

    path: str
    old: str
    new: str
    tests: list[str]


def interleavings(*names: str) -> list[str]:
    return [f"guard/test_interleavings.py::test_{name}" for name in names]


def choosers(*names: str) -> list[str]:
    return [f"guard/test_choosers.py::test_{name}" for name in names]


def locks(*names: str) -> list[str]:
    return [f"guard/test_guard_locks.py::test_{name}" for name in names]


def past(*names: str) -> list[str]:
    return [f"guard/test_past.py::test_{name}" for name in names]


def own_races(*names: str) -> list[str]:
    return [f"constraint/test_own_races.py::test_{name}" for name in names]


def view_races(*names: str) -> list[str]:
    return [f"constraint/test_view_races.py::test_{name}" for name in names]


def failed_cursors(*names: str) -> list[str]:
    return [f"constraint/test_failed_cursors.py::test_{name}" for name in names]


def schema_races(*names: str) -> list[str]:
    return [f"guard/test_schema_races.py::test_{name}" for name in names]


def ways_in(*names: str) -> list[str]:
    return [f"guard/test_ways_in.py::test_{name}" for name in names]


def tallies(*names: str) -> list[str]:
    return [f"guard/test_tallies.py::test_{name}" for name in names]


def undebited(*ways: str) -> list[str]:
    return tallies(*(f"rows_that_were_not_debited_count_at_the_next_check[{way}]" for way in ways))


MUTANTS = {
    "look-again-at-one-rule": Mutant(
        "src/guard/check/check.c",
        "wait_for_xid(result.finding.xid);",
        "wait_for_xid(result.finding.xid); change->checks = list_make1((void *) result.check);",
        interleavings("after_a_wait_for_a_quota_the_instance_is_looked_at_again"),
    ),
    "ignore-deletes-in-flight": Mutant(
        "src/tables/read/visibility.c",
        "TransactionIdIsValid(version->xmax) && has_not_aborted(version->xmax)",
        "false",
        interleavings("a_lowering_and_a_growing_update_see_each_other[lowering]"),
    ),
    "ignore-inserts-in-flight": Mutant(
        "src/tables/read/visibility.c",
        "has_not_aborted(version->xmin) &&",
        "false &&",
        interleavings(
            "a_lowering_and_a_growing_update_see_each_other[growth]",
            "of_ten_that_book_three_at_once_two_commit",
            "a_quota_holds_across_instances",
        ),
    ),
    "skip-replaced-versions": Mutant(
        "src/guard/change/change.c",
        "change.new_row = inserted ? trigger->tg_trigslot : trigger->tg_newslot;",
        "change.new_row = !inserted ? trigger->tg_newslot"
        " : (trigger->tg_trigtuple->t_data->t_infomask & HEAP_XMAX_INVALID) ? trigger->tg_trigslot : NULL;",
        interleavings("a_deferred_check_is_made_though_its_version_was_replaced"),
    ),
    "clock-of-the-transaction": Mutant(
        "src/tables/read/visibility.c",
        "GetCurrentTimestamp(), .in_flight = true};",
        "GetCurrentTransactionStartTimestamp(), .in_flight = true};",
        interleavings("a_confirmation_that_publishes_after_the_room_was_resold_is_refused"),
    ),
    "confirming-is-not-growth": Mutant(
        "src/algo/timeline/growth.c",
        "expires[ROW_OWN_INSERT] > expires[ROW_OWN_DELETE]",
        "false",
        interleavings("a_confirmation_in_flight_keeps_the_room_past_the_expiry"),
    ),
    "one-mark-for-both-versions": Mutant(
        "src/guard/change/locks.c",
        "(replaced ? TAG_MARK_REPLACED : TAG_MARK_ADDED)",
        "TAG_MARK_ADDED",
        interleavings("a_row_counts_while_its_marked_update_can_be_rolled_back"),
    ),
    "ignore-rows-deleted-again": Mutant(
        "src/tables/read/visibility.c",
        "has_not_aborted(version->xmin) &&",
        "has_not_aborted(version->xmin) && !TransactionIdIsValid(version->xmax) &&",
        interleavings("a_row_counts_while_its_marked_update_can_be_rolled_back"),
    ),
    "count-both-versions": Mutant(
        "src/tables/read/key_timeline.c",
        "if (count < 2)",
        "if (true)",
        interleavings("an_updated_row_counts_as_the_larger_of_its_versions"),
    ),
    "count-own-replaced-version": Mutant(
        "src/tables/read/visibility.c",
        ": set_state(version, ROW_OWN_DELETE, NO_XID)",
        ": set_state(version, ROW_IN_FLIGHT, version->xmax)",
        interleavings("an_update_does_not_wait_for_its_own_replaced_version"),
    ),
    "ignore-raises-in-flight": Mutant(
        "src/tables/read/visibility.c",
        "!(desc->supplies && !view->strict ? probes->is_command_marked(",
        "!(false ? probes->is_command_marked(",
        interleavings("a_booking_waits_for_a_raise_in_flight[COMMIT-done]"),
    ),
    "wait-without-probing": Mutant(
        "src/guard/check/check.c",
        "look_with_excuses(change, &probes)",
        "look_with_excuses(change, change == NULL ? &probes : NULL)",
        interleavings("inserts_that_race_for_the_last_unit_do_not_deadlock", "updates_that_grow_do_not_deadlock"),
    ),
    "no-marks": Mutant(
        "src/guard/change/locks.c",
        "return held_by_another(mark_tag(",
        "return false && held_by_another(mark_tag(",
        interleavings("nor_do_they_after_bookings_elsewhere", "updates_that_move_across_each_other_do_not_deadlock"),
    ),
    "no-claims": Mutant(
        "src/guard/change/locks.c",
        "return !held_by_another(claim_tag(",
        "return false && !held_by_another(claim_tag(",
        interleavings("a_row_stuck_behind_our_request_key_is_not_waited_for"),
    ),
    "no-net-change": Mutant(
        "src/algo/timeline/verdict.c",
        "!sweep_tightened(sweep, dimension)",
        "false",
        interleavings("bookings_swap_inside_an_overbooked_window")
        + ways_in("where_capacity_is_exceeded_only_added_load_is_refused"),
    ),
    "detoast-in-flight": Mutant(
        "src/tables/read/heap_scan.c",
        "return !version->uncommitted ||",
        "return true ||",
        interleavings("a_value_in_flight_that_is_out_of_line_is_waited_for"),
    ),
    "lock-each-instance": Mutant(
        "src/guard/check/check.c",
        "first_check = claim_take()",
        "gates_enter(change->gates, change->gate_count); first_check = claim_take()",
        locks("one_transaction_books_on_fifty_thousand_instances"),
    ),
    "one-claim-for-all": Mutant(
        "src/guard/change/locks.c",
        "make_tag(MyDatabaseId, 0, top, TAG_CLAIM)",
        "make_tag(MyDatabaseId, 0, 0, TAG_CLAIM)",
        interleavings("two_that_fit_an_empty_instance_both_commit_without_waiting"),
    ),
    "insert-takes-no-turn": Mutant(
        "src/guard/booking/assign_devices.c",
        "view_end(&choice->view);\n\t\tturn_take(gate_for(choice->rule->loads, &booking->instance));",
        "view_end(&choice->view);",
        choosers("eight_at_once_get_eight_cards[insert]"),
    ),
    "pins-take-no-turn": Mutant(
        "src/guard/booking/assign_devices.c",
        "/* A chooser may have picked these GPUs, and not yet published. */",
        "if (false)",
        choosers("pins_that_are_given_do_not_spoil_a_choice"),
    ),
    "book-takes-no-turn": Mutant(
        "src/api/booking/book_loop.c",
        "#define MAX_LOST_RACES",
        "#define turn_take (void)\n#define fleet_turn_take (void)\n#define MAX_LOST_RACES",
        choosers("eight_at_once_get_eight_cores"),
    ),
    "choose-only-once": Mutant(
        "src/guard/booking/assign_devices.c",
        "while ((is_insert &&",
        "if ((is_insert &&",
        choosers("after_a_wait_the_card_is_chosen_again[insert]"),
    ),
    "book-gives-up": Mutant(
        "src/api/booking/book_loop.c",
        "++state->lost_races <= MAX_LOST_RACES",
        "false",
        choosers("book_chooses_again_when_it_loses_the_room_that_it_chose"),
    ),
    "turn-outlives-statement": Mutant(
        "src/guard/triggers/builtin_triggers.c",
        "turn_end();",
        "",
        locks("nothing_outlives_a_transaction[deferred]", "nothing_outlives_a_transaction[nothing written]"),
    ),
    "baseline-ignores-checks-across-it": Mutant(
        "src/guard/change/baseline.c",
        "if (command >= after_last_check)",
        "if (command > latest.command)",
        past("a_check_inside_a_statement_uses_up_what_that_removed[constant]"),
    ),
    "removals-pay-two-keys": Mutant(
        "src/guard/change/history.c",
        "\tbaseline_hand_over(baseline, rule, old_key, key);\n",
        "",
        past("one_excess_does_not_become_two"),
    ),
    "old-name-keeps-removals": Mutant(
        "src/guard/change/change.c",
        " || has_removals_of_renamed_key(check, kt, span)",
        "",
        past("rows_that_stay_behind_are_judged_by_the_next_parent"),
    ),
    "unused-key-takes-spent-removals": Mutant(
        "src/guard/change/history.c",
        "!may_fit(past, judge_past(past, old_key))",
        "!may_fit(past, judge_past(past, old_key)) && false",
        past("an_excess_does_not_stay_under_an_old_name_that_is_checked_first[constant]"),
    ),
    "one-quota-excuses-under-all": Mutant(
        "src/tables/builtin/gauges.c",
        "if (was_there_before(quotas, quota->id))",
        "if (was_there_before(quotas, quota->id) && false)",
        past("a_quota_that_comes_along_excuses_nothing_under_another[own]"),
    ),
    "turn-outlives-error": Mutant(
        "src/guard/change/xact_state.c",
        "alterations = NIL;\n\tturn_end();",
        "alterations = NIL;",
        locks("nothing_outlives_a_transaction[error before the check]"),
    ),
    "turn-outlives-savepoint": Mutant(
        "src/guard/change/xact_state.c",
        "(forcings);\n\tturn_end();",
        "(forcings);",
        locks("nothing_outlives_a_transaction[error in a savepoint]"),
    ),
    "partitions-stay-as-fetched": Mutant(
        "src/guard/change/change.c",
        "rule_current(check->rule)",
        "check->rule",
        schema_races("a_waiting_writer_searches_a_partition_that_is_attached_meanwhile"),
    ),
    "new-partition-filled-unseen": Mutant(
        "src/guard/triggers/user_triggers.c",
        "checks_lock_out(duty->rule);",
        "checks_lock(duty->rule);",
        schema_races("a_writer_waits_for_a_transaction_that_attaches_a_partition_and_fills_it"),
    ),
    "attach-waits-for-nobody": Mutant(
        "src/guard/check/validate.c",
        "checks_lock_out(rule);",
        "",
        schema_races("a_partition_with_rows_waits_for_those_who_were_checked_without_it"),
    ),
    "predicate-runs-on-any-row": Mutant(
        "src/tables/read/heap_scan.c",
        "version->uncommitted && !scan->leaf->predicate->is_leakproof",
        "false",
        schema_races("a_predicate_is_not_run_on_a_row_in_flight_if_it_could_fail"),
    ),
    "cards-in-flight-are-used": Mutant(
        "src/tables/builtin/devices.c",
        "kt->blocking_xid = version->xid;",
        "(void) kt;",
        schema_races("no_booking_is_charged_by_a_card_that_is_not_committed"),
    ),
    "unpinned-refused-at-once": Mutant(
        "src/tables/builtin/instance_rule.c",
        "kt->blocking_xid = key_timeline_any_xid(kt);",
        "(void) kt;",
        schema_races("first_cards_and_a_booking_that_would_not_fit_on_them_wait_for_each_other"),
    ),
    "merge-only-two-versions": Mutant(
        "src/tables/read/key_timeline.c",
        "entries, length);",
        "entries, 2);",
        interleavings("a_row_updated_twice_counts_as_its_largest_version"),
    ),
    "no-mark-of-the-command": Mutant(
        "src/guard/change/locks.c",
        "return held_by_another(on_key",
        "return false && held_by_another(on_key",
        interleavings("a_waiting_lowering_is_not_waited_for"),
    ),
    "judge-only-what-was-lowered": Mutant(
        "src/guard/check/check.c",
        "change_widen(change);",
        "",
        interleavings("a_waiting_lowering_judges_what_its_trigger_lowered_too"),
    ),
    "retry-chooses-at-once": Mutant(
        "src/guard/booking/assign_devices.c",
        "is_insert && booking->member <= 1",
        "false",
        interleavings("a_retry_chooses_its_card_after_its_twin_has_ended"),
    ),
    "capacity-pays-for-load": Mutant(
        "src/algo/timeline/sweep.h",
        "if (level_gains_load(level) ||",
        "if ((level_gains_load(level) && sweep->timeline->bounding != BOUNDED_BY_SUPPLY) ||",
        ways_in("capacity_that_makes_good_an_excess_pays_for_no_new_load"),
    ),
    "swap-takes-other-cards": Mutant(
        "src/guard/booking/assign_gpus.c",
        "request.must_keep = true;",
        "request.must_keep = choice->stays;",
        ways_in("bookings_on_the_same_card_of_two_instances_can_swap"),
    ),
    "rename-chooses-again": Mutant(
        "src/guard/booking/assign_devices.c",
        "return booking->follows_rename;",
        "return false;",
        ways_in("a_chain_of_renames_moves_no_booking_to_another_card"),
    ),
    "cascades-never-end": Mutant(
        "src/guard/booking/cascade.c",
        " && !list_member_int(done, (int) rename->command)",
        " && (done != NIL || true)",
        ways_in("a_chain_of_renames_moves_no_booking_to_another_card"),
    ),
    "views-miss-rows-in-flight": Mutant(
        "src/tables/derived/derived_scan.c",
        "query->estate->es_snapshot = &not_dead;",
        "query->estate->es_snapshot = registered;",
        view_races("the_second_waits_and_takes_what_the_first_leaves"),
    ),
    "joined-change-is-not-ours": Mutant(
        "src/tables/read/key_timeline.c",
        "kt->hangs_on = version->hangs_on;",
        "kt->hangs_on = NO_XID;",
        view_races("the_second_waits_and_takes_what_the_first_leaves"),
    ),
    "lost-supply-is-not-checked": Mutant(
        "src/guard/change/derivation.c",
        "if (change->old_row != NULL && desc->supplies)",
        "if (false)",
        view_races("the_second_waits_and_takes_what_the_first_leaves"),
    ),
    "unread-column-is-checked": Mutant(
        "src/guard/change/derivation.c",
        "= keeps_columns(change, derived_table(desc, table))",
        "= false",
        view_races("an_update_of_a_column_that_no_view_reads_waits_for_nobody"),
    ),
    "views-have-no-gate": Mutant(
        "src/guard/change/derivation.c",
        "change_add_gate(change, (Gate) rule->id << 32);",
        "",
        view_races("only_one_of_two_undecided_checks_looks_at_a_time"),
    ),
    "batch-checks-one-row": Mutant(
        "src/guard/change/derivation.c",
        "derivation->anchors.count = batch->count;",
        "",
        view_races("every_row_and_key_of_a_batch_is_judged"),
    ),
    "batch-outlives-savepoint": Mutant(
        "src/guard/change/batch.c",
        "batch_forget(batch);\n\tderivation_forget_batches();",
        "batch_forget(batch);",
        view_races("a_batch_that_failed_in_a_savepoint_clears_nothing"),
    ),
    "bad-amount-in-flight-is-let-in": Mutant(
        "src/guard/change/derivation.c",
        " || hangs_with_bad_amount(found, desc, version)",
        "",
        view_races("a_bad_amount_does_not_get_in_beside_an_update_that_has_no_check"),
    ),
    "lost-supply-is-judged-in-the-past": Mutant(
        "src/guard/change/derivation.c",
        "{rule_present(rule, view->clock), INSTANT_MAX}",
        "SPAN_ALWAYS",
        view_races("an_excess_in_the_past_does_not_block_a_lowering"),
    ),
    "new-supply-is-not-read": Mutant(
        "src/guard/change/derivation.c",
        "if (change->new_row != NULL && !is_kept)",
        "if (change->new_row != NULL && !is_kept && !desc->supplies)",
        view_races("new_supply_that_could_not_be_read_is_refused"),
    ),
    "unknown-supply-has-no-keys": Mutant(
        "src/guard/change/derivation.c",
        "if (supplies.is_incomplete)",
        "if (false)",
        view_races("removing_supply_that_cannot_be_computed_checks_every_key"),
    ),
    "keys-are-found-once": Mutant(
        "src/guard/check/check.c",
        "derivation_checks(derivation, &look->view, look->consults, &blocking_xid);",
        "({ static List *kept; blocking_xid = NO_XID;"
        " look->probes ? kept : (kept = derivation_checks(derivation, &look->view, true, &blocking_xid)); });",
        view_races("after_a_wait_the_keys_are_found_again"),
    ),
    "batch-clears-in-the-gates": Mutant(
        "src/guard/check/check.c",
        "look->probes == NULL && derivation_is_cleared",
        "derivation_is_cleared",
        view_races("after_a_wait_under_another_constraint_the_view_is_looked_at_again[batch]"),
    ),
    "unknown-keys-fit": Mutant(
        "src/guard/check/check.c",
        "if (blocking_xid != NO_XID)",
        "if (false)",
        view_races("a_value_in_flight_that_is_out_of_line_is_waited_for[move]"),
    ),
    "batch-judges-one-key": Mutant(
        "src/guard/check/check.c",
        "i < list_length(timelines);",
        "i < Min(1, list_length(timelines));",
        view_races("every_row_and_key_of_a_batch_is_judged"),
    ),
    "replaced-anchor-is-dropped": Mutant(
        "src/tables/derived/derived_scan.c",
        "(is_removal || TransactionIdIsCurrentTransactionId(version->xmin))",
        "(is_removal || counts)",
        view_races("a_deferred_line_is_judged_though_it_or_its_loan_was_replaced[line]"),
    ),
    "row-that-never-was-counts": Mutant(
        "src/tables/derived/derived_scan.c",
        "!(has[ROW_OWN_INSERT] && has[ROW_OWN_DELETE])",
        "true",
        view_races("a_deferred_line_is_judged_though_it_or_its_loan_was_replaced[loan]"),
    ),
    "no-tuple-is-the-last-to-go": Mutant(
        "src/tables/derived/derived_scan.c",
        "HeapTupleHeaderGetCmax(tuple->t_data) <=",
        "HeapTupleHeaderGetCmax(tuple->t_data) <",
        view_races("supply_that_loses_both_its_tuples_at_once_is_checked"),
    ),
    "every-tuple-is-the-last-to-go": Mutant(
        "src/tables/derived/derived_scan.c",
        " && HeapTupleHeaderGetCmax(tuple->t_data) <= anchors->removed_by",
        "",
        view_races("supply_is_judged_after_the_cascade_that_removes_its_load"),
    ),
    "members-are-not-probed": Mutant(
        "src/tables/derived/derived_scan.c",
        "!probe_member(scan, member, has[ROW_OWN_DELETE])",
        "false",
        view_races("a_line_and_its_loans_move_that_are_published_together_do_not_deadlock"),
    ),
    "removed-supply-is-probed-away": Mutant(
        "src/tables/derived/derived_scan.c",
        "is_removed && scan->query.desc->supplies",
        "false",
        view_races("supply_that_a_waiting_command_has_counted_on_is_not_taken_away"),
    ),
    "removed-supply-waits-for-the-unclaimed": Mutant(
        "src/tables/derived/derived_scan.c",
        "probes == NULL || !probes->is_unclaimed(member->xid)",
        "true",
        view_races("lowerings_on_both_sides_of_a_supplys_join_do_not_deadlock"),
    ),
    "a-marked-command-hides-negative-supply": Mutant(
        "src/tables/read/visibility.c",
        "desc->supplies && !view->strict",
        "desc->supplies",
        view_races("negative_supply_does_not_get_in_beside_a_command_that_waits_over_a_later_row"),
    ),
    "freed-room-is-used-twice": Mutant(
        "src/tables/derived/derived_scan.c",
        "is_removed && member->row_state == ROW_IN_FLIGHT",
        "false",
        view_races("room_that_a_waiting_command_has_freed_and_used_is_not_used_again"),
    ),
    "marked-supply-hides-a-later-lowering": Mutant(
        "src/guard/change/derivation.c",
        "is_kept && !change->is_superseded",
        "is_kept",
        view_races("supply_that_a_trigger_lowered_is_looked_at_again_after_a_wait_under_another_constraint"),
    ),
    "partition-is-checked-apart-from-its-table": Mutant(
        "src/guard/triggers/user_triggers.c",
        "!trigger->tgdeferrable || !table->rd_rel->relispartition",
        "true",
        view_races("a_deferred_row_that_waits_is_looked_at_again_as_a_row_of_its_partition_and_of_its_table"),
    ),
    "plan-keeps-a-detached-partition": Mutant(
        "src/tables/derived/branch_plan.c",
        " && is_being_detached(entry->relid)",
        " && false",
        view_races("a_partition_that_is_being_detached_has_no_room_to_give_back[view]"),
    ),
    "table-keeps-a-detached-partition": Mutant(
        "src/tables/read/table_desc.c",
        "!child->is_being_detached",
        "true",
        view_races("a_partition_that_is_being_detached_has_no_room_to_give_back[table]"),
    ),
    "claim-goes-with-its-cursor": Mutant(
        "src/util/xact_lock.h",
        "CurrentResourceOwner = CurTransactionResourceOwner;",
        "",
        view_races("a_line_that_a_cursor_wrote_is_waited_for_though_the_cursor_has_failed"),
    ),
    "writers-lock-goes-with-its-cursor": Mutant(
        "src/guard/change/locks.c",
        "lock_relation(RelationGetRelid(table), RowExclusiveLock);",
        "",
        failed_cursors("an_index_that_is_built_concurrently_has_the_row"),
    ),
    "lost-lock-goes-unnoticed": Mutant(
        "src/guard/change/locks.c",
        "!CheckRelationLockedByMe(table, RowExclusiveLock, true)",
        "false",
        failed_cursors("a_deferred_row_that_lost_its_lock_does_not_commit"),
    ),
    "schema-locks-go-with-their-cursor": Mutant(
        "src/guard/change/locks.c",
        "take_in_mode(tag, mode);",
        "",
        failed_cursors("a_new_constraint_waits_for_a_schema_change"),
    ),
    "validation-trusts-its-locks": Mutant(
        "src/guard/check/validate.c",
        "wait_for_xid(xid);",
        "break;",
        failed_cursors("a_write_and_a_schema_change_do_not_pass_each_other"),
    ),
    "no-cautious-run": Mutant(
        "src/tables/derived/derived_scan.c",
        "scan->is_cautious = true;",
        "",
        view_races("a_row_that_fails_in_the_view_troubles_only_its_writer[in flight]"),
    ),
    "dead-tuples-are-computed": Mutant(
        "src/tables/derived/derived_scan.c",
        "if (!read_member(scan, member, relid, tid, &version))\n\t\treturn false;",
        "if (!read_member(scan, member, relid, tid, &version))\n\t\treturn true;",
        view_races("a_deleted_row_that_an_old_snapshot_keeps_is_not_computed"),
    ),
    "views-detoast-in-flight": Mutant(
        "src/tables/derived/derived_scan.c",
        "counts && version->uncommitted &&",
        "false &&",
        view_races("a_value_in_flight_that_is_out_of_line_is_waited_for[spare]"),
    ),
    "unread-tuple-is-forgotten": Mutant(
        "src/tables/derived/derived_scan.c",
        "scan->unread_xid = version.xid;",
        "(void) scan;",
        view_races("a_value_in_flight_that_is_out_of_line_is_waited_for[last]"),
    ),
    "unread-removal-is-forgotten": Mutant(
        "src/tables/derived/derived_scan.c",
        "scan->lacks_removed = true;",
        "",
        view_races("removing_supply_that_cannot_be_computed_checks_every_key"),
    ),
    "no-run-for-endless-rows": Mutant(
        "src/tables/derived/derived_scan.c",
        "if (scan.query.endless)",
        "if (false)",
        view_races("a_row_with_no_end_is_counted"),
    ),
    "table-is-anchored-once": Mutant(
        "src/tables/derived/derived_scan.c",
        "branch->members, i)->relid == anchors->table",
        "branch->members, i)->relid == anchors->table && i == 0",
        view_races("a_table_that_occurs_twice_is_checked_in_both_places[parent]"),
    ),
    "joins-trust-unique-indexes": Mutant(
        "src/tables/derived/branch_plan.c",
        "index->immediate = ",
        "",
        view_races("every_plan_joins_each_line_to_each_version_of_its_loan[nested loop]"),
    ),
    "views-use-bitmap-scans": Mutant(
        "src/tables/derived/branch_plan.c",
        "index->amhasgetbitmap = ",
        "",
        view_races("every_plan_joins_each_line_to_each_version_of_its_loan[bitmap scan]"),
    ),
    "merge-joins-rewind-indexes": Mutant(
        "src/tables/derived/branch_plan.c",
        "index->amcanmarkpos = ",
        "",
        view_races("every_plan_joins_each_line_to_each_version_of_its_loan[merge join]"),
    ),
    "plans-outlive-their-tables": Mutant(
        "src/tables/derived/branch_plan.c",
        "CacheRegisterRelcacheCallback(invalidate_table, (Datum) 0);",
        "",
        view_races("a_check_outlives_the_index_of_a_partition"),
    ),
    "view-is-checked-apart": Mutant(
        "src/guard/triggers/user_triggers.c",
        ": is_guard(trigger));",
        ": false);",
        view_races("after_a_wait_under_another_constraint_the_view_is_looked_at_again[one]"),
    ),
    "delete-is-left-to-another-guard": Mutant(
        "src/guard/triggers/user_triggers.c",
        "? TRIGGER_FOR_DELETE(trigger->tgtype) :",
        "? true :",
        view_races("a_delete_of_supply_is_not_left_to_a_guard_that_deletes_do_not_fire"),
    ),
    "views-partition-filled-unseen": Mutant(
        "src/guard/triggers/user_triggers.c",
        "if (is_newly_attached(table))",
        "if (false)",
        view_races("a_writer_waits_for_a_transaction_that_attaches_a_partition_and_fills_it"),
    ),
    "truncated-supply-is-not-checked": Mutant(
        "src/guard/triggers/user_triggers.c",
        "list_member_oid(rule->bounds->base_tables, table)",
        "false",
        view_races("a_change_that_checks_all_rows_waits_for_a_line_in_flight[truncate]"),
    ),
    "hanging-row-has-a-baseline": Mutant(
        "src/guard/change/change.c",
        "strict.lacks_baseline = true;",
        "",
        view_races("the_second_waits_and_takes_what_the_first_leaves"),
    ),
    "hanging-row-always-waits": Mutant(
        "src/guard/change/change.c",
        "judge(&strict, growth).verdict == VERDICT_FITS",
        "false",
        view_races("a_line_and_its_loans_move_that_both_fit_do_not_wait"),
    ),
    "hanging-row-is-judged-at-once": Mutant(
        "src/guard/change/change.c",
        "return (Finding){.verdict = VERDICT_UNDECIDED, .xid = kt->hangs_on};",
        "return judge(&strict, growth);",
        view_races("a_change_that_adds_nothing_to_an_excess_is_not_refused_beside_a_line_in_flight"),
    ),
    "constraints-checked-apart": Mutant(
        "src/guard/triggers/user_triggers.c",
        "if (fired->tg_trigger->tgdeferrable)",
        "if (true)",
        own_races("after_a_wait_under_one_constraint_the_other_is_looked_at_again[plain]"),
    ),
    "tally-is-not-debited": Mutant(
        "src/guard/tally/consult.c",
        "with_debits ? count : 0",
        "0",
        tallies("a_debit_counts_for_others_before_it_commits", "a_row_that_is_published_and_not_yet_debited_gives_way"),
    ),
    "refill-misses-rows-in-flight": Mutant(
        "src/algo/timeline/tally.c",
        " + level->load[ROW_IN_FLIGHT]",
        "",
        tallies("a_refill_counts_rows_that_were_debited_before_it"),
    ),
    "scanner-does-not-debit": Mutant(
        "src/guard/tally/consult.c",
        "consultation_open(&consultation, view, true)",
        "consultation_open(&consultation, view, check->pins == PINS_NONE)",
        tallies("a_writer_that_goes_on_to_scan_debits_too"),
    ),
    "debit-goes-by-spelling": Mutant(
        "src/guard/tally/store.c",
        "if (!hashes_match(slot, name))",
        "if (slot != own)",
        tallies("a_debit_reaches_the_tally_of_an_equal_key_that_is_spelled_otherwise"),
    ),
    "tally-goes-by-hash": Mutant(
        "src/guard/tally/store.c",
        "name->spelling.len) == 0)",
        "name->spelling.len) != 12345)",
        tallies("keys_that_hash_alike_do_not_share_a_tally"),
    ),
    "refill-forgets-debits": Mutant(
        "src/guard/tally/store.c",
        "slot->taken - before->taken",
        "0",
        tallies("a_refill_keeps_what_was_debited_while_it_scanned"),
    ),
    "refill-trusts-own-transaction": Mutant(
        "src/guard/tally/refill.c", "view.as_another = true;", "", tallies("a_refill_distrusts_its_own_transaction")
    ),
    "voided-refill-is-kept": Mutant(
        "src/guard/tally/store.c",
        " || slot->birth != before->birth",
        "",
        tallies("a_refill_is_discarded_if_the_tally_was_voided_meanwhile"),
    ),
    "tally-misses-lowering-in-flight": Mutant(
        "src/guard/tally/consult.c",
        "view->unlimited_loads = true;",
        "view->unlimited_loads = view->as_committed = true;",
        tallies("a_lowering_in_flight_holds_up_a_row_that_the_tally_has_room_for[COMMIT]"),
    ),
    "tally-accepts-without-a-claim": Mutant(
        "src/guard/check/check.c",
        "\tif (result.finding.verdict == VERDICT_FULL)\n\t\trefuse",
        "\tif (admission == MUST_CONSULT && first_check)\n\t\tclaim_drop();\n\tif (false)\n\t\trefuse",
        tallies("a_lowering_waits_for_a_row_that_a_tally_accepted"),
    ),
    "replica-voids-nothing": Mutant(
        "src/guard/tally/era.c",
        "is_unchecked ? &counters->arrivals",
        "false ? &counters->arrivals",
        undebited("replica", "replica update"),
    ),
    "disabled-trigger-leaves-no-trace": Mutant(
        "src/tables/constraint/watch_triggers.c",
        "add_to_stamp(watch, trigger->oid, tuple);",
        "",
        undebited("disabled", "all disabled"),
    ),
    "forced-write-voids-nothing": Mutant(
        "src/guard/tally/admit.c", "rule, change->forced_rules)", "rule, NIL)", undebited("forced")
    ),
    "late-row-voids-nothing": Mutant(
        "src/guard/tally/admit.c", "\t\ttallies_void_change(change);\n", "", undebited("many")
    ),
    "undebited-row-voids-nothing": Mutant(
        "src/guard/tally/consult.c",
        "\t\tvoid_key(check);",
        ";",
        undebited("no tallies") + tallies("all_the_rows_that_a_header_brings_into_a_view_count[300]"),
    ),
    "validation-voids-nothing": Mutant("src/guard/check/validate.c", "tallies_void(rule);", "", undebited("function")),
    "function-has-tallies": Mutant(
        "src/guard/tally/era.c",
        " || rule->loads->can_go_stale",
        "",
        tallies("rows_that_an_unchecked_command_brings_in_count_at_the_next_check[function-disabled]"),
    ),
    "settings-are-not-fixed": Mutant(
        "src/tables/read/predicate.c",
        "if (!keeps_settings)",
        "if (!keeps_settings && false)",
        ["constraint/test_own_tables.py::test_a_setting_made_on_connecting_does_not_change_which_rows_count"],
    ),
    "view-is-not-stamped": Mutant(
        "src/guard/tally/era.c",
        "era->stamp = hash_combine64(era->stamp, xmin);",
        "",
        tallies("rows_that_an_unchecked_command_brings_in_count_at_the_next_check[inner view-disabled]"),
    ),
    "replaced-view-has-tallies": Mutant(
        "src/guard/tally/era.c",
        "!TransactionIdIsCurrentTransactionId(xmin)",
        "true",
        tallies("a_transaction_that_replaces_a_view_uses_no_tally"),
    ),
    "unwatched-table-has-tallies": Mutant(
        "src/tables/constraint/watch_triggers.c",
        "fires_in(find_watcher(&replica, triggers, root), replica.mode)",
        "true",
        tallies("a_table_that_is_not_watched_is_scanned[origin]"),
    ),
    "idle-guard-has-tallies": Mutant(
        "src/tables/constraint/watch_triggers.c",
        "!is_guard_of_loads(trigger) || fires_in",
        "true || fires_in",
        tallies("a_partition_whose_guard_is_off_counts_for_the_others"),
    ),
    "altering-transaction-has-tallies": Mutant(
        "src/tables/constraint/watch_triggers.c",
        " || watch->altered_by == GetTopTransactionId()",
        "",
        tallies("a_transaction_that_alters_the_table_uses_no_tally"),
    ),
    "lost-base-trigger-has-tallies": Mutant(
        "src/tables/constraint/watch_triggers.c",
        "definition == NULL || !definition->is_derived",
        "true",
        tallies("a_view_whose_table_has_lost_its_trigger_is_scanned"),
    ),
    "full-after-a-removal": Mutant(
        "src/guard/tally/store.c",
        "GetCurrentTimestamp())\n\t\ttally_forget_least(&copy.tally);",
        "GetCurrentTimestamp())\n\t\t;",
        tallies(
            "a_removal_in_flight_is_waited_for[COMMIT]",
            "a_removal_during_a_refill_is_not_forgotten",
            "a_key_is_full_only_until_a_hold_lapses",
        ),
    ),
    "refill-revives-what-is-full": Mutant(
        "src/guard/tally/store.c",
        "tally_forget_least(&old);",
        "",
        tallies("what_a_refill_did_not_read_is_not_taken_as_full_after_a_removal"),
    ),
    "own-removal-is-refused": Mutant(
        "src/guard/tally/consult.c",
        "if (era_saw_own_removal() ||",
        "if (",
        tallies("a_row_that_only_replaces_another_is_let_be_in_an_excess"),
    ),
    "negative-supply-has-tallies": Mutant(
        "src/tables/constraint/user_rules.c",
        "kt->defies_tally = true;",
        "",
        tallies("a_negative_supply_counts_once"),
    ),
    "devices-go-by-tallies": Mutant(
        "src/guard/tally/consult.c",
        " && tallies_suit(consultation.kt)",
        "",
        tallies("a_device_is_not_taken_twice_where_the_total_has_room"),
    ),
    "quota-outlives-its-context": Mutant(
        "src/guard/tally/era.c",
        "is_context ? &era->arrivals",
        "false ? &era->arrivals",
        tallies("an_owner_that_joins_an_account_brings_its_load"),
    ),
    "refill-beside-a-changing-context": Mutant(
        "src/guard/tally/refill.c",
        " || !era_is_quiet(consultation->check->rule)",
        "",
        tallies("no_refill_rests_on_a_capacity_that_is_being_changed"),
    ),
    "context-is-not-marked": Mutant(
        "src/guard/tally/era.c",
        "context_mark(relid);",
        ";",
        tallies("no_refill_rests_on_a_capacity_that_a_cursor_changed_before_it_failed"),
    ),
    "lowering-clears-load": Mutant(
        "src/guard/change/batch.c",
        " && known->desc == desc",
        "",
        tallies("a_look_for_a_lowering_clears_no_load_of_its_command"),
    ),
    "queued-check-heeds-the-mode": Mutant(
        "src/guard/triggers/user_triggers.c",
        "if (was_queued_too(trigger, fired))",
        "if (false)",
        tallies("a_row_is_checked_though_replica_mode_begins_before_its_trigger_fires"),
    ),
    "check-is-left-to-any-earlier-trigger": Mutant(
        "src/guard/triggers/user_triggers.c",
        "is_earlier && was_queued_too(trigger, fired)",
        "is_earlier",
        tallies("every_constraint_is_checked_though_the_mode_changes_among_the_triggers[ENABLE ALWAYS-replica]"),
    ),
    "check-has-old-functions": Mutant(
        "src/guard/change/change.c",
        "AcceptInvalidationMessages();",
        "",
        tallies("a_running_statement_counts_what_an_unchecked_command_has_brought_in"),
    ),
    "wait-keeps-old-functions": Mutant(
        "src/guard/check/check.c",
        "AcceptInvalidationMessages();",
        "",
        tallies("a_waiting_check_counts_what_an_unchecked_command_has_brought_in"),
    ),
    "full-beside-a-schema-change": Mutant(
        "src/guard/tally/era.c",
        "if (table_is_closed(table))",
        "if (table_is_closed(table) && false)",
        tallies("an_unwatched_removal_in_flight_is_waited_for[table-truncate]"),
    ),
    "full-beside-an-altered-context": Mutant(
        "src/guard/tally/era.c",
        "list_concat(context_tables(rule), rule->loads->base_tables)",
        "rule->loads->base_tables",
        tallies("an_owner_that_leaves_an_account_unwatched_is_waited_for"),
    ),
    "full-of-a-detached-partition": Mutant(
        "src/tables/constraint/watch_triggers.c",
        "if (!is_being_detached(child))",
        "if (true)",
        tallies("a_partition_that_is_being_detached_fills_no_key[table]"),
    ),
    "tally-outlives-its-database": Mutant(
        "src/guard/tally/era.c",
        ".stamp = database_stamp()",
        ".stamp = 0 * database_stamp()",
        tallies("a_database_does_not_inherit_the_tallies_of_one_that_had_its_oid"),
    ),
    "repeated-load-refuses": Mutant(
        "src/guard/tally/consult.c",
        " || consultation->check->may_repeat",
        "",
        tallies("a_row_of_a_view_that_is_joined_to_itself_counts_once"),
    ),
    "excused-past-voids-nothing": Mutant(
        "src/guard/check/check.c",
        "tallies_void_change(change);",
        "",
        tallies("a_past_that_a_rename_carries_along_is_counted"),
    ),
    "breaches-are-tallied": Mutant(
        "src/guard/tally/consult.c",
        " && !bms_is_member(line->dimension, offer.kt->untallied)",
        "",
        tallies("no_tally_is_kept_of_how_far_bookings_break_a_rule"),
    ),
    "excuse-waits-for-nobody": Mutant(
        "src/guard/check/check.c",
        "xid == NO_XID ? result",
        "true ? result",
        own_races("a_past_excess_waits_for_a_row_under_its_new_name"),
    ),
    "move-to-a-partition-is-not-marked": Mutant(
        "src/tables/read/visibility.c",
        "version_left_partition(version)",
        "false",
        own_races("rows_that_swap_partitions_do_not_deadlock"),
    ),
    "function-is-not-compiled-again": Mutant(
        "src/guard/triggers/ddl_meaning.c",
        "function_renew(function);",
        "continue;",
        schema_races("a_session_that_has_compiled_a_function_counts_by_its_new_types"),
    ),
    "instance-name-is-not-locked": Mutant(
        "src/tables/builtin/keepers.c",
        "!inquiry.is_own && ",
        "false && ",
        ["guard/test_owner_races.py::test_a_name_does_not_pass_to_a_kept_instance_under_a_booking"],
    ),
    "own-booking-locks-no-name": Mutant(
        "src/guard/booking/assign_instance.c",
        " || booking->replaces_own",
        "",
        [
            "guard/test_owner_races.py::test_a_booking_that_is_confirmed_before_its_foreign_key_is_checked_holds_its_name"
        ],
    ),
    "excuse-without-probing": Mutant(
        "src/guard/change/history.c",
        "past.view.probes = probes;",
        "",
        own_races("a_past_excess_passes_a_row_that_is_not_yet_checked"),
    ),
}


def copy_checkout(copy: Path) -> None:
    """Keeps the files' times, so that make finds the objects up to date."""
    for name in SOURCES + BUILT:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, copy / name)
        else:
            shutil.copy2(ROOT / name, copy / name)


def failures(copy: Path, tests: list[str]) -> list[str]:
    """The tests that fail.  Anything else that goes wrong, such as a mutant that does not compile, ends the run."""
    command = ["scripts/with-cluster", "scripts/python", "-m", "pytest", "-q", "-rf", "--tb=short"]
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    run = subprocess.run(
        command + [f"test/python/{test}" for test in tests], cwd=copy, env=environment, capture_output=True, text=True
    )
    failed = [test for test in tests if f"FAILED test/python/{test}" in run.stdout]
    if run.returncode != (1 if failed else 0):
        sys.exit(run.stdout + run.stderr)
    return failed


def is_caught(copy: Path, name: str) -> bool:
    mutant = MUTANTS[name]
    path = copy / mutant.path
    source = path.read_text()
    if source.count(mutant.old) != 1:
        print(f"STALE     {name}: {mutant.path} does not have {mutant.old!r} exactly once", flush=True)
        return False
    path.write_text(source.replace(mutant.old, mutant.new))
    failed = failures(copy, mutant.tests)
    path.write_text(source)
    for test in mutant.tests:
        print(f"{'caught' if test in failed else 'SURVIVED':9} {name}: {test}", flush=True)
    return failed == mutant.tests


def main() -> None:
    names = sys.argv[1:] or list(MUTANTS)
    if unknown := [name for name in names if name not in MUTANTS]:
        sys.exit(f"there is no mutant {unknown[0]}; there are: {', '.join(MUTANTS)}")
    with tempfile.TemporaryDirectory(prefix="resched-mutants.") as directory:
        copy = Path(directory)
        copy_checkout(copy)
        if failed := failures(copy, sorted({test for name in names for test in MUTANTS[name].tests})):
            sys.exit(f"these fail with nothing taken out: {', '.join(failed)}")
        caught = sum(is_caught(copy, name) for name in names)
    print(f"{caught} of {len(names)} mutants were caught.")
    sys.exit(caught != len(names))


if __name__ == "__main__":
    main()
