/*
 * triggers.h
 *	  What the guard's triggers and event triggers share.
 */
#ifndef RESCHED_TRIGGERS_H
#define RESCHED_TRIGGERS_H

#include "guard/change/change.h"
#include "tables/builtin/builtin_rules.h"
#include "util/trigger.h"

/* devices.c: checks the change of a row of resched.devices. */
extern void guard_device(Change *change, const Rule *rule);

/* ddl_drop.c and ddl_alter.c */

/*
 * Reports each constraint of the table that has no foreign key to its limit.
 * Unless "parent" is InvalidOid, only those whose limit is in that table.
 */
extern void check_foreign_keys(Oid relid, Oid parent, int level);

/* Validates the constraints of these triggers, once a command has changed which of their rows count. */
extern void validate_predicates(const List *triggers);

/* Validates the constraints that call a body in quotes which has the name, once that may mean something else. */
extern void check_name(const char *name, Oid schema);

/* The same for a cast that has been made or dropped. */
extern void check_cast(Oid cast);

/*
 * Validates the constraints that read values of the relation's row type, once that has gained or lost a field.
 * "validated" lists the triggers done so far.
 */
extern void check_row_type(Oid relid, List **validated);

/* restore.c */

/* Could the session be running a dump?  Anyone can make it seem so, so this alone must never let a row in. */
extern bool may_be_restoring(void);

/* Is a restore still loading the partitions of this table, whose rows are then to be taken as they are? */
extern bool is_being_restored(Oid relid);

/* quotas.c: the first for a row of quotas, and the second for one of owners. */

extern void change_add_quota(Change *change, const Builtin *builtin);
extern void change_add_owner(Change *change, const Builtin *builtin);

#endif
