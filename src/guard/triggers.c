/*
 * triggers.c
 *	  The triggers on the tables that setup() makes.
 *
 * Each makes sure that it is on its own table.  On anyone else's it would give
 * answers about rows that they may not read.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "guard/check.h"
#include "guard/choose.h"
#include "guard/rename.h"
#include "guard/triggers.h"
#include "ledger/version.h"

VERSIONED_FUNCTION(resched_guard);
VERSIONED_FUNCTION(resched_complete_booking);
VERSIONED_FUNCTION(resched_end_turn);
VERSIONED_FUNCTION(resched_track_rename);

TriggerData *
trigger_fired(FunctionCallInfo fcinfo, TriggerEvent when)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function was not called by the trigger manager"));
	if ((trigger->tg_event & (TRIGGER_EVENT_TIMINGMASK | TRIGGER_EVENT_ROW)) != when)
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("trigger \"%s\" must be fired %s for each %s",
					   trigger->tg_trigger->tgname,
					   (when & TRIGGER_EVENT_BEFORE) ? "BEFORE" : "AFTER",
					   (when & TRIGGER_EVENT_ROW) ? "row" : "statement"));
	return trigger;
}

void
refuse_misplaced_trigger(const TriggerData *trigger)
{
	ereport(ERROR,
			errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg("trigger \"%s\" does not belong on table \"%s\"",
				   trigger->tg_trigger->tgname,
				   RelationGetRelationName(trigger->tg_relation)),
			errhint("Drop the trigger.  To guard a table of your own, call resched.add_constraint()."));
}

static bool
is_on(const TriggerData *trigger, const Source *source)
{
	return RelationGetRelid(trigger->tg_relation) == source->relid;
}

/* A device can fail whatever is booked on it. */
static void
add_device_rule(Change *change, const Rule *rule)
{
	Version device;

	if (change->old_row != NULL && change_version(change, rule->devices, STANDING_ADDED, &device) &&
		device_is_unhealthy(&device))
		change->forced = true;
	else
		change_add_rule(change, rule, rule->devices);
}

/* AFTER each row of bookings, capacities, devices and quotas. */
Datum
resched_guard(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_fired(fcinfo, TRIGGER_EVENT_AFTER | TRIGGER_EVENT_ROW);
	const Builtin *builtin = builtin_rules();
	Change change = change_begin(trigger);

	if (is_on(trigger, builtin->instances.loads))
	{
		change_add_rule(&change, &builtin->instances, builtin->instances.loads);
		change_add_rule(&change, &builtin->quotas, builtin->quotas.loads);
	}
	else if (is_on(trigger, builtin->instances.bounds))
		change_add_rule(&change, &builtin->instances, builtin->instances.bounds);
	else if (is_on(trigger, builtin->instances.devices))
		add_device_rule(&change, &builtin->instances);
	else if (is_on(trigger, builtin->quotas.bounds))
		change_add_rule(&change, &builtin->quotas, builtin->quotas.bounds);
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
	booking = booking_from_slot(builtin, updated ? trigger->tg_newslot : trigger->tg_trigslot);
	if (!booking.has_demand && !booking.exclusive)
		ereport(ERROR,
				errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("a booking's demand must not be null"),
				errhint("Give a demand such as 'cpu=4', or set \"exclusive\" to take the whole instance."));
	if (updated)
		old = booking_from_slot(builtin, trigger->tg_trigslot);
	if (complete_booking(builtin, &booking, updated ? &old : NULL, updated ? &trigger->tg_trigslot->tts_tid : NULL))
		tuple = booking_store(builtin, &booking, tuple, RelationGetDescr(trigger->tg_relation));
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

/* AFTER each update of instances.  Its name makes it fire after those of the foreign keys. */
Datum
resched_track_rename(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_fired(fcinfo, TRIGGER_EVENT_AFTER | TRIGGER_EVENT_ROW);
	const Rule *rule = &builtin_rules()->instances;
	Change change = change_begin(trigger);

	if (!is_on(trigger, rule->parent))
		refuse_misplaced_trigger(trigger);
	rename_accept(&change, rule);
	return PointerGetDatum(NULL);
}
