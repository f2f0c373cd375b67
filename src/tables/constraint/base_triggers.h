/*
 * base_triggers.h
 *	  The triggers on the tables beneath a derived constraint.
 *
 * Each names the constraint's relation, and the constraint by its function's argument.  It names the supply too, only
 * so that it is dropped with either:
 *
 *	CREATE CONSTRAINT TRIGGER name AFTER INSERT OR UPDATE OR DELETE ON loans FOR EACH ROW
 *	WHEN (true OR resched_internal.rule('of supply', 'gear_out'::regclass, 'gear_stock'::regclass))
 *	EXECUTE FUNCTION resched_internal.guard_base('name');
 *
 * A table beneath the supply has a second one, for TRUNCATE.
 */
#ifndef RESCHED_BASE_TRIGGERS_H
#define RESCHED_BASE_TRIGGERS_H

#include "tables/constraint/definition.h"

typedef struct BaseTrigger
{
	Oid trigger; /* for a partition's clone, the original */
	Oid relid;
	Oid relation; /* the constraint's */
	char *name;
	char *token;
	bool on_truncate;
} BaseTrigger;

/* NULL if it has been dropped, or is not one. */
extern BaseTrigger *base_trigger_by_oid(Oid trigger);

/* Those of all the relation's constraints, including any that have outlived theirs. */
extern List *base_triggers_of(Oid relation);

/* Those that fire for the table or partition.  They stay when a view is replaced by one that does not use it. */
extern List *base_triggers_on(Oid relid);

/* NULL if the constraint has none on that table. */
extern const BaseTrigger *base_trigger_on(const Definition *definition, Oid relid, bool on_truncate);

/* NULL if the constraint is gone. */
extern Definition *base_trigger_definition(const BaseTrigger *base);

/* Makes whichever are missing on these tables, which the caller must own. */
extern void base_triggers_create(const Definition *definition, const List *tables, bool on_truncate);

/* A partitioned table with no valid index is taken for one that a restore is still loading, so it gets an empty one. */
extern void ensure_index(Oid relid);

#endif
