/*
 * constraint.h
 *	  Constraints on users' own tables.
 */
#ifndef RESCHED_CONSTRAINT_H
#define RESCHED_CONSTRAINT_H

#include "access/attnum.h"
#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

#include "tables/constraint/definition.h"

/* add_args.c */

enum
{
	ADD_RELATION,
	ADD_KEY,
	ADD_DURING,
	ADD_AMOUNT,
	ADD_CAPACITY,
	ADD_CAPACITY_COLUMN,
	ADD_PREDICATE,
	ADD_EXPIRES,
	ADD_BOUNDS,
	ADD_NAME,
	ADD_TIMING,
	ADD_VALIDATE,
	ADD_PUBLIC_LOAD,
	ADD_SUPPLY,
	ADD_SUPPLY_KEY,
	ADD_SUPPLY_AMOUNT,
	ADD_SUPPLY_DURING,
	ADD_REPLACE
};

/* Neither is named yet.  *limit_trigger is NULL if the capacity is a constant. */
extern Definition *definition_from_arguments(FunctionCallInfo fcinfo, Oid relid, Definition **limit_trigger);

/* listing.c */

/* NULL if there is none. */
extern Definition *find_definition(List *definitions, const char *name);

/* The table's constraint of that name, or its only one if the name is NULL; otherwise an error. */
extern Definition *constraint_named(Oid relid, const char *name);

/* triggers.c */

/* Refuses a caller who does not own all the tables beneath it. */
extern void derived_lock_tables(const Definition *definition, LOCKMODE mode);

/* Their OIDs, that which stores it first, without the clones on partitions. */
extern List *constraint_triggers(const Definition *definition);

/* IdleTriggers.  One that is missing has no name. */
extern List *constraint_idle_triggers(const Definition *definition);

extern void constraint_enable(const Definition *definition);

/* Has them fire in replica mode too. */
extern void constraint_enable_always(const Definition *definition);

/* remove.c */

/* Holds back the writers of the tables, other than its relation, that have its triggers. */
extern void constraint_lock_other_tables(const Definition *definition);

/* Leaves its index.  Returns whether any of its triggers fired in replica mode too. */
extern bool constraint_remove(const Definition *definition);

/* Those on other tables outlive the relation's constraint if a column is dropped with CASCADE. */
extern void remove_orphan_triggers(Oid relid);

/* index.c */

/* On the table itself, so for a partitioned table the partitioned index.  InvalidOid if none serves. */
extern Oid constraint_index(const Definition *definition);

/* Does nothing if one serves. */
extern void constraint_index_create(const Definition *definition);

/* Drops the index if we made it and no constraint on the table still uses it. */
extern void constraint_index_release(Oid relid, Oid index);

/* In place of that, where readers must not be locked out. */
extern void constraint_index_notice_if_idle(Oid relid, Oid index);

/* notices.c */

extern void notice_uncounted_rows(const Definition *definition);

/* names.c */

/* The parts between the separators that are outside quotes, without the space around them. */
extern List *names_split(const char *text, char separator);

/* For something new: without its quotes if it has them, and otherwise as it is. */
extern char *name_as_written(const char *written);

extern bool name_matches(const char *written, const char *name);

/* Refuses a column that does not exist, or is not stored. */
extern AttrNumber column_named(Oid relid, const char *written);

/* A list of attribute numbers, from names with commas between them. */
extern List *columns_named(Oid relid, const char *written);

#endif
