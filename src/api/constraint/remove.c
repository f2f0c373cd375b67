/*
 * remove.c
 *	  Removing a constraint from a user's table, without holding up its readers.
 */
#include "postgres.h"

#include "api/common/args.h"
#include "api/constraint/constraint.h"
#include "tables/constraint/base_triggers.h"
#include "tables/constraint/stored_triggers.h"
#include "tables/constraint/watch_triggers.h"
#include "util/catalog.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_drop_constraint);

static bool
is_orphan(Oid trigger, Oid relid)
{
	const BaseTrigger *base = base_trigger_by_oid(trigger);
	const Definition *limit_trigger;

	if (base != NULL)
		return base->relation == relid && base_trigger_definition(base) == NULL;
	limit_trigger = is_original_guard(trigger_by_oid(trigger), true) ? definition_of_trigger(trigger) : NULL;
	return limit_trigger != NULL && limit_trigger->other_relid == relid && definition_partner(limit_trigger) == NULL;
}

/* As with the triggers of a foreign key, this does not take owning the tables that they are on. */
void
remove_orphan_triggers(Oid relid)
{
	foreach_oid (trigger, dependents_in(TriggerRelationId, relid))
	{
		HeapTuple tuple = trigger_by_oid(trigger);

		if (tuple != NULL && !OidIsValid(trigger_form(tuple)->tgparentid) && is_orphan(trigger, relid))
			(void) trigger_remove(trigger);
	}
}

void
constraint_lock_other_tables(const Definition *definition)
{
	foreach_oid (trigger, constraint_triggers(definition))
	{
		HeapTuple tuple = trigger_by_oid(trigger);

		if (tuple != NULL && trigger_form(tuple)->tgrelid != definition->relid)
			(void) trigger_locked(trigger, ShareRowExclusiveLock);
	}
}

bool
constraint_remove(const Definition *definition)
{
	bool always = false;

	foreach_oid (trigger, constraint_triggers(definition))
		always |= trigger_remove(trigger);
	return always;
}

/* The tables that have a trigger of one of the relation's constraints. */
static List *
tables_guarded_for(Oid relid)
{
	List *tables = list_make1_oid(relid);

	foreach_ptr (const BaseTrigger, base, base_triggers_of(relid))
		tables = list_append_unique_oid(tables, base->relid);
	return tables;
}

/* (relation, name) */
Datum
resched_drop_constraint(PG_FUNCTION_ARGS)
{
	Oid relid = DatumGetObjectId(required_argument(ARG(0), "relation"));
	const Definition *definition;
	Oid index;
	List *tables;

	lock_own_table(relid, AccessExclusiveLock);
	definition = constraint_named(relid, optional_text_argument(ARG(1)));
	index = constraint_index(definition);
	tables = tables_guarded_for(relid);
	(void) constraint_remove(definition);
	remove_orphan_triggers(relid);
	foreach_oid (table, tables)
		watch_triggers_release(table);
	constraint_index_release(relid, index);
	PG_RETURN_VOID();
}
