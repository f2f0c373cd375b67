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
	ADD_SUPPLY_DURING
};

/* Neither is named yet.  *limit_trigger is NULL if the capacity is a constant. */
extern Definition *definition_from_arguments(FunctionCallInfo fcinfo, Oid relid, Definition **limit_trigger);

/* add_drop.c */

/* The table's constraint of that name, or its only one if the name is NULL; otherwise an error. */
extern Definition *constraint_named(Oid relid, const char *name);

/* add_derived.c */

/* Refuses a caller who does not own all the tables beneath it. */
extern void derived_lock_tables(const Definition *definition, LOCKMODE mode);

extern void drop_orphan_base_triggers(Oid relation);

/* The IdleTriggers of a derived constraint.  One that is missing has no name. */
extern List *idle_base_triggers(const Definition *definition);

/* index.c */

/* On the table itself, so for a partitioned table the partitioned index.  InvalidOid if none serves. */
extern Oid constraint_index(const Definition *definition);

/* Does nothing if one serves. */
extern void constraint_index_create(const Definition *definition);

/* Drops the index if we made it and no constraint on the table still uses it. */
extern void constraint_index_release(Oid relid, Oid index);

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
