/*
 * stored_triggers.h
 *	  Finding the guard's triggers in the catalogs.
 */
#ifndef RESCHED_STORED_TRIGGERS_H
#define RESCHED_STORED_TRIGGERS_H

#include "access/htup_details.h"
#include "catalog/pg_trigger.h"
#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

static inline Form_pg_trigger
trigger_form(HeapTuple tuple)
{
	return (Form_pg_trigger) GETSTRUCT(tuple);
}

/* Rows of pg_trigger, in order of name. */
extern List *triggers_on(Oid relid);

/* NULL if it has been dropped. */
extern HeapTuple trigger_by_oid(Oid trigger);

/* The same, as it is once its table has been locked. */
extern HeapTuple trigger_locked(Oid trigger, LOCKMODE mode);

/* The OIDs of its clones on the table's own partitions. */
extern List *trigger_clones(Oid trigger);

/* Its condition, or its first argument.  NULL if it has none. */
extern char *trigger_text(HeapTuple trigger, AttrNumber column);

/* The first relation that its condition names, or InvalidOid. */
extern Oid trigger_named_relation(HeapTuple trigger);

/* The name itself if no trigger or constraint of the table has it, so that SET CONSTRAINTS finds all by one name. */
extern char *free_trigger_name(Oid relid, char *wanted);

/* Refuses a table with inheritance children. */
extern void require_no_children(Oid relid);

/* Refuses a table that a statement further up is writing to, since that fires only the triggers that it began with. */
extern void require_no_running_write(Oid relid);

/* Is it one of the built-in tables, or a table with a constraint's rows or limits? */
extern bool table_has_guard(Oid relid);

/* Is it a constraint's trigger, or its partner on the limit's table, and not a partition's clone?  It may be NULL. */
extern bool is_original_guard(HeapTuple trigger, bool limit_trigger);

/* The OIDs of the constraints' triggers whose predicates or views may call the function, directly or not. */
extern List *guard_triggers_using(Oid function);
extern List *guard_triggers_using_any(const List *functions);

/* The OIDs of the triggers of the derived constraints that rest on a table or view, directly or through views. */
extern List *derived_triggers_over(Oid relid);

extern Oid view_of_rewrite_rule(Oid rule);

/* The objects of one catalog that depend on the relation. */
extern List *dependents_in(Oid catalog, Oid relid);

/* A table whose writes pass no check.  The name is NULL for an inheritance child, which has no trigger. */
typedef struct IdleTrigger
{
	Oid relid;
	const char *name;
} IdleTrigger;

/* The IdleTriggers among one trigger and its clones on partitions. */
extern List *idle_triggers(Oid trigger);

/* trigger_removal.c */

/* Returns whether it, or a clone of it, fired in replica mode too. */
extern bool trigger_remove(Oid trigger);

#endif
