/*
 * ddl.h
 *	  What the two event triggers share.
 */
#ifndef RESCHED_GUARD_TRIGGERS_DDL_H
#define RESCHED_GUARD_TRIGGERS_DDL_H

#include "commands/event_trigger.h"
#include "fmgr.h"

#include "guard/change/locks.h"

extern const EventTriggerData *event_fired(FunctionCallInfo fcinfo);

/*
 * Reports each constraint of the table that has no foreign key to its limit.
 * Unless "parent" is InvalidOid, only those whose limit is in that table.
 */
extern void check_foreign_keys(Oid relid, Oid parent, int level);

/* Validates the constraints of these triggers, once a command has changed which of their rows count. */
extern void validate_predicates(const List *triggers);

#endif
