/*
 * trigger.c
 *	  Making sure of how a trigger function was called.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "utils/rel.h"

#include "util/trigger.h"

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

void
require_last_trigger(const TriggerData *trigger)
{
	const TriggerDesc *all = trigger->tg_relation->trigdesc;

	/* The running statement may have dropped them all. */
	if (all == NULL)
		return;
	for (int i = all->numtriggers - 1; i >= 0 && all->triggers[i].tgoid != trigger->tg_trigger->tgoid; i--)
		if (TRIGGER_FOR_ROW(all->triggers[i].tgtype) && TRIGGER_FOR_BEFORE(all->triggers[i].tgtype))
			ereport(ERROR,
					errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("trigger \"%s\" on table \"%s\" must fire after trigger \"%s\"",
						   trigger->tg_trigger->tgname,
						   RelationGetRelationName(trigger->tg_relation),
						   all->triggers[i].tgname),
					errhint("Run resched.setup()."));
}

const EventTriggerData *
event_fired(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function was not called by the event trigger manager"));
	return (const EventTriggerData *) fcinfo->context;
}
