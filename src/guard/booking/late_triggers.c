/*
 * late_triggers.c
 *	  Checking a booking's place again if a user's trigger may have changed it after the chooser's.
 *
 * Triggers fire in order of name.  The chooser's is the last in ASCII, but no name is the last in every encoding.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "utils/rel.h"

#include "guard/booking/assign_state.h"
#include "guard/booking/booking.h"
#include "guard/change/change.h"

#define CHOOSER_TRIGGER "~resched_complete"

static bool
has_late_trigger(Relation bookings)
{
	const TriggerDesc *triggers = bookings->trigdesc;

	for (int i = triggers->numtriggers - 1; i >= 0 && strcmp(triggers->triggers[i].tgname, CHOOSER_TRIGGER) > 0; i--)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (TRIGGER_FOR_ROW(trigger->tgtype) && TRIGGER_FOR_BEFORE(trigger->tgtype) &&
			trigger->tgenabled != TRIGGER_DISABLED)
			return true;
	}
	return false;
}

/* Of the instance that had the name at that command, or NULL if it is gone.  The check may have been deferred. */
static const Datum *
present_name(const Rule *rule, const Datum *name, CommandId command)
{
	const Rename *first = NULL;

	foreach_ptr (const Rename, rename, key_renames(rule, name))
		if (rename->command >= command && (first == NULL || rename->command < first->command))
			first = rename;
	return first == NULL ? name : rename_present_key(rule, first);
}

/* From here on the old name serves only to tell whether the booking has moved, so it must differ if it has. */
static void
compare_instances(const Rule *rule, Booking *booking, Booking *old, const Datum *name, CommandId command)
{
	if (key_equal(rule_key(rule), &old->instance, &booking->instance))
		old->instance = *name;
	else if (key_is_now_named(rule, &old->instance, name, command, FirstCommandId))
		booking->follows_rename = true;
	else if (key_equal(rule_key(rule), &old->instance, name))
		old->instance = booking->instance;
}

static bool
keeps_its_gpus_and_models(const Choice *choice)
{
	return choice->old != NULL && (choice->stays || choice->booking->follows_rename) && same_models(choice);
}

static void
object_to_other_models(Choice *choice, const ReadView *view)
{
	const Booking *booking = choice->booking;

	if (booking->models.count == 0 || booking->expiry <= view->clock || keeps_its_gpus_and_models(choice))
		return;
	choice->kt = key_timeline_create(choice->rule, view, NULL, &booking->instance);
	key_timeline_read_timeless(choice->kt);
	if (choice->gpu_pins.size > 0)
		(void) accept_brought_gpus(choice);
	else if ((booking->exclusive || asks_for_gpus(booking)) &&
			 !gpus_have_model(&devices_of(choice->kt)->gpus, &booking->models))
		choice->objection = NO_SUCH_MODEL;
}

static void
require_suitable_place(const Builtin *builtin, Booking *booking, const Booking *old)
{
	ReadView view = view_begin_in_flight();
	Choice choice = begin_choice(builtin, booking, old, view.clock);

	view.as_committed = view.as_after = true;
	view.pins = PINS_OF_GPUS;
	if (instance_suits(&choice, old, view.clock, &view))
		object_to_other_models(&choice, &view);
	if (choice.objection.detail != NULL)
		refuse_choice(&choice);
	view_end(&view);
}

/* A row that is all in the past may be the elapsed part of a booking that was split, which is stored as it is. */
void
check_after_late_triggers(const Builtin *builtin, const Change *change)
{
	const Rule *rule = &builtin->instances;
	const Datum *name;
	Booking booking;
	Booking old;

	if (change->new_row == NULL || !has_late_trigger(change->table))
		return;
	booking = booking_from_slot(builtin, change->new_row);
	name = present_name(rule, &booking.instance, change->command);
	if (booking.span.end <= history_end() || name == NULL)
		return;
	if (change->old_row != NULL)
	{
		old = booking_from_slot(builtin, change->old_row);
		compare_instances(rule, &booking, &old, name, change->command);
	}
	booking.instance = *name;
	require_suitable_place(builtin, &booking, change->old_row != NULL ? &old : NULL);
}
