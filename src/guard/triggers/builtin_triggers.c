/*
 * builtin_triggers.c
 *	  The triggers on the tables that setup() makes.
 *
 * Each makes sure that it is on its own table.  On anyone else's it would give
 * answers about rows that they may not read.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "guard/booking/assign_devices.h"
#include "guard/booking/block.h"
#include "guard/booking/pinning.h"
#include "guard/change/xact_state.h"
#include "guard/check/check.h"
#include "guard/check/quota_notice.h"
#include "guard/triggers/builtin_triggers.h"
#include "util/palloc_allocator.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_guard);
VERSIONED_FUNCTION(resched_complete_booking);
VERSIONED_FUNCTION(resched_end_turn);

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
is_on(const TriggerData *trigger, const TableDesc *desc)
{
	return RelationGetRelid(trigger->tg_relation) == desc->relid;
}

/* Did the instance have a GPU before this transaction, which no other is removing? */
static bool
had_gpus(const Rule *rule, const Datum *instance)
{
	ReadView view = view_begin_in_flight();
	KeyTimeline *kt = key_timeline_create(rule, &view, dimensions_create(&palloc_allocator), instance);

	view.pins = PINS_OF_GPUS;
	key_timeline_read_devices(kt);
	view_end(&view);
	for (int i = 0; i < kt->timeline.entry_count; i++)
		if (kt->timeline.entries[i].row_state == ROW_COMMITTED)
			return true;
	return false;
}

/* Such a GPU takes any gpu_mem, even if it has no share to supply. */
static bool
takes_any_memory(const RowVersion *device)
{
	return device_is_gpu(device) && !device_is_unhealthy(device) && !device_has_known_memory(device);
}

/* A device can fail whatever is booked on it.  But a healthy one that an import finds missing is as good as deleted. */
static bool
is_failure(const RowVersion *old, const RowVersion *new)
{
	return device_is_unhealthy(new) && (device_is_unhealthy(old) || device_is_lost(old) || !device_is_lost(new));
}

static void
guard_device(Change *change, const Rule *rule)
{
	RowVersion old;
	RowVersion new;
	bool has_old = change_version(change, rule->devices, ROW_OWN_DELETE, &old);
	bool has_new = change_version(change, rule->devices, ROW_OWN_INSERT, &new);
	bool stays = has_old && has_new && key_equal(&rule->devices->key, old.values, new.values);
	bool is_gpu = has_new && device_is_gpu(&new);

	if (is_gpu && !has_old && follows_new_gpu(change->command, new.values))
		return;
	if (has_old && has_new && is_failure(&old, &new))
		change->forced = true;
	else
		change_add_rule(change, rule, rule->devices);
	if (has_old && !change->forced && device_is_unhealthy(&old))
		change_add_recovery(change, rule, &old, stays ? RECOVERY_MENDED : RECOVERY_REMOVED);
	if (is_gpu && !stays && !had_gpus(rule, new.values))
		change_add_unpinned(change, rule, &new);
	if (has_old && !change->forced && takes_any_memory(&old) && !(stays && is_gpu && !device_is_unhealthy(&new)))
		change_add_unpinned(change, rule, &old);
	check_change(change);
	if (is_gpu && (!stays || (device_has_known_memory(&new) && !device_has_known_memory(&old))))
		pin_upcoming_bookings(new.values[0]);
	if (is_gpu && !has_old)
		note_new_gpu(change->command, new.values);
}

/* AFTER each row of bookings, capacities, devices and quotas. */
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
		change_add_rule(&change, &builtin->instances, builtin->instances.loads);
		change_add_rule(&change, &builtin->quotas, builtin->quotas.loads);
	}
	else if (is_on(trigger, builtin->instances.bounds))
		change_add_rule(&change, &builtin->instances, builtin->instances.bounds);
	else if (is_on(trigger, builtin->quotas.bounds))
	{
		notice_unknown_dimensions(&change, builtin);
		change_add_rule(&change, &builtin->quotas, builtin->quotas.bounds);
	}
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
