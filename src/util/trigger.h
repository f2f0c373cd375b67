/*
 * trigger.h
 *	  Making sure of how a trigger function was called.
 */
#ifndef RESCHED_TRIGGER_H
#define RESCHED_TRIGGER_H

#include "commands/event_trigger.h"
#include "commands/trigger.h"
#include "fmgr.h"

/* "when" is TRIGGER_EVENT_BEFORE or TRIGGER_EVENT_AFTER, plus TRIGGER_EVENT_ROW for a row trigger. */
extern TriggerData *trigger_fired(FunctionCallInfo fcinfo, TriggerEvent when);

/* Does not return. */
extern void refuse_misplaced_trigger(const TriggerData *trigger);

/* For a BEFORE trigger that must see the row as it will be stored.  An event trigger sees to that, where it fires. */
extern void require_last_trigger(const TriggerData *trigger);

extern const EventTriggerData *event_fired(FunctionCallInfo fcinfo);

#endif
