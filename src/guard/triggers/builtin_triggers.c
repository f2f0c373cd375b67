/*
 * builtin_triggers.c
 *	  The triggers on the tables that setup() makes.
 *
 * Each makes sure that it is on its own table.  On anyone else's it would give
 * answers about rows that they may not read.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/rel.h"

#include "guard/booking/booking.h"
#include "guard/check/check.h"
#include "guard/triggers/triggers.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_guard);
VERSIONED_FUNCTION(resched_complete_booking);
VERSIONED_FUNCTION(resched_end_turn);
VERSIONED_FUNCTION(resched_track_rename);

static bool
is_on(const TriggerData *trigger, const TableDesc *desc)
{
	return desc != NULL && RelationGetRelid(trigger->tg_relation) == desc->relid;
}

/* AFTER each row of bookings, capacities, devices, quotas and owners. */
Datum
resched_guard(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_fired(fcinfo, TRIGGER_EVENT_AFTER | TRIGGER_EVENT_ROW);
	const Builtin *builtin = builtin_rules();
	Change change = change_begin(trigger);

	if (is_on(trigger, builtin->instances.devices))
	{
		guard_device(&change, &builtin->instances);
		return PointerGetDatum(NULL);
	}
	if (is_on(trigger, builtin->instances.loads))
	{
		change.takes_the_same = is_pinning_change(&change, builtin->quotas.loads);
		change_add_rule(&change, &builtin->instances, builtin->instances.loads);
		change_add_rule(&change, &builtin->quotas, builtin->quotas.loads);
	}
	else if (is_on(trigger, builtin->instances.bounds))
		change_add_rule(&change, &builtin->instances, builtin->instances.bounds);
	else if (is_on(trigger, builtin->quotas.bounds))
	{
		notice_unknown_dimensions(&change, builtin);
		change_add_quota(&change, builtin);
	}
	else if (is_on(trigger, builtin->quotas.owners))
		change_add_owner(&change, builtin);
	else
		refuse_misplaced_trigger(trigger);
	check_change(&change);
	return PointerGetDatum(NULL);
}

/* BEFORE each insert or update of bookings. */
Datum
resched_complete_booking(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_fired(fcinfo, TRIGGER_EVENT_BEFORE | TRIGGER_EVENT_ROW);
	const Builtin *builtin = builtin_rules();
	bool updated = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event);
	HeapTuple tuple = updated ? trigger->tg_newtuple : trigger->tg_trigtuple;
	Booking booking;
	Booking old;

	if (!is_on(trigger, builtin->instances.loads) || TRIGGER_FIRED_BY_DELETE(trigger->tg_event))
		refuse_misplaced_trigger(trigger);

	/* A restored dump of 1.0.0 has its triggers in another order until setup() adds the owners. */
	if (builtin->quotas.owners != NULL)
		require_last_trigger(trigger);
	booking = booking_from_slot(builtin, updated ? trigger->tg_newslot : trigger->tg_trigslot);
	if (!booking.has_demand && !booking.exclusive)
		ereport(ERROR,
				errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("a booking's demand must not be null"),
				errhint("Give a demand such as 'cpu=4', or set \"exclusive\" to take the whole instance."));
	require_settled_name(&builtin->instances, &booking.instance);
	if (updated)
	{
		old = booking_from_slot(builtin, trigger->tg_trigslot);
		booking.follows_rename = booking_follows_rename(&builtin->instances, &old.instance, &booking.instance);
		booking.replaces_own =
			TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmin(trigger->tg_trigtuple->t_data));
	}
	if (complete_booking(builtin, &booking, updated ? &old : NULL, updated ? &trigger->tg_trigslot->tts_tid : NULL))
		tuple = booking_store(builtin, &booking, tuple, RelationGetDescr(trigger->tg_relation));
	require_block_to_fit(&builtin->instances, &booking, updated ? &old : NULL);
	return PointerGetDatum(tuple);
}

/* AFTER each statement on bookings, since the guard may be deferred, or no row written. */
Datum
resched_end_turn(PG_FUNCTION_ARGS)
{
	trigger_fired(fcinfo, TRIGGER_EVENT_AFTER);
	turn_end();
	return PointerGetDatum(NULL);
}

/* AFTER each update of instances.  Its name sorts after those of the foreign keys' triggers, so they have fired. */
Datum
resched_track_rename(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_fired(fcinfo, TRIGGER_EVENT_AFTER | TRIGGER_EVENT_ROW);
	const Rule *rule = &builtin_rules()->instances;
	RowVersion old = {.row_state = ROW_OWN_DELETE};
	RowVersion new = {.row_state = ROW_OWN_INSERT};

	if (!is_on(trigger, rule->parent) || !TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
		refuse_misplaced_trigger(trigger);
	if (version_of_row(rule->parent, rule->parent->relid, trigger->tg_trigslot, &old) &&
		version_of_row(rule->parent, rule->parent->relid, trigger->tg_newslot, &new) &&
		!key_equal(rule_key(rule), old.values, new.values))
		cascade_end(rule, old.values, HeapTupleHeaderGetCmax(trigger->tg_trigtuple->t_data));
	return PointerGetDatum(NULL);
}
