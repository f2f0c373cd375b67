/*
 * authorize.c
 *	  What only an admin may do to bookings: maintenance, and changing history.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "guard/booking/booking.h"
#include "tables/builtin/acl.h"
#include "util/trigger.h"
#include "util/version_check.h"

/* How long a transaction may go on treating its now() as the present. */
#define HISTORY_GRACE USECS_PER_MINUTE

VERSIONED_FUNCTION(resched_authorize);

static bool is_writing_back;
static bool is_waived;
static int64 waived_id;

Instant
history_end(void)
{
	return Max(GetCurrentTransactionStartTimestamp(), GetCurrentTimestamp() - HISTORY_GRACE);
}

void
history_waive(int64 id)
{
	is_writing_back = is_waived = true;
	waived_id = id;
}

void
history_restore(void)
{
	is_writing_back = is_waived = false;
}

bool
history_is_written_back(Span span)
{
	return is_writing_back && span.end <= history_end();
}

static bool
uses_waiver(const Booking *old)
{
	if (!is_waived || old->id != waived_id)
		return false;
	is_waived = false;
	return true;
}

static bool
same_text(const Builtin *builtin, Datum a, Datum b)
{
	return a != (Datum) 0 && b != (Datum) 0 && key_equal(rule_key(&builtin->instances), &a, &b);
}

/* "new" is NULL for a delete. */
static bool
changes_history(const Builtin *builtin, const Booking *old, const Booking *new)
{
	Span past = {INSTANT_MIN, history_end()};
	Span elapsed = span_intersect(old->span, past);

	if (old->state != STATE_CONFIRMED || span_is_empty(elapsed))
		return false;
	return new == NULL || new->state != STATE_CONFIRMED || new->span.start != elapsed.start ||
		   span_intersect(new->span, past).end != elapsed.end || new->exclusive != old->exclusive ||
		   new->preemptible > old->preemptible || !resources_equal(new->demand, old->demand) ||
		   !resources_equal(new->pins, old->pins) || !same_text(builtin, new->instance, old->instance) ||
		   !same_text(builtin, new->owner, old->owner);
}

static void
authorize_row(const Builtin *builtin, const Booking *old, const Booking *new)
{
	if ((old != NULL && old->state == STATE_BLOCKED) || (new != NULL &&new->state == STATE_BLOCKED))
		require_admin("write a blocked booking");
	if (old != NULL && !uses_waiver(old) && changes_history(builtin, old, new) && !is_admin())
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("only an admin can change the elapsed time of a confirmed booking"),
				errhint("Call resched.release() to end it now, or resched.reschedule() to resize it from now on."));
}

/* BEFORE each write to a row of bookings, and BEFORE TRUNCATE. */
Datum
resched_authorize(PG_FUNCTION_ARGS)
{
	bool for_row = CALLED_AS_TRIGGER(fcinfo) && TRIGGER_FIRED_FOR_ROW(((TriggerData *) fcinfo->context)->tg_event);
	TriggerData *trigger = trigger_fired(fcinfo, TRIGGER_EVENT_BEFORE | (for_row ? TRIGGER_EVENT_ROW : 0));
	const Builtin *builtin = builtin_rules();
	Booking row;
	Booking new;

	if (RelationGetRelid(trigger->tg_relation) != builtin->instances.loads->relid)
		refuse_misplaced_trigger(trigger);
	if (!for_row)
	{
		require_admin("truncate the bookings");
		return PointerGetDatum(NULL);
	}

	row = booking_from_slot(builtin, trigger->tg_trigslot);
	if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
	{
		new = booking_from_slot(builtin, trigger->tg_newslot);
		authorize_row(builtin, &row, &new);
		return PointerGetDatum(trigger->tg_newtuple);
	}
	if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		authorize_row(builtin, NULL, &row);
	else
		authorize_row(builtin, &row, NULL);
	return PointerGetDatum(trigger->tg_trigtuple);
}
