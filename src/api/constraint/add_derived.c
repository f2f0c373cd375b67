/*
 * add_derived.c
 *	  Adding and dropping what a derived constraint has on the tables beneath it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "storage/lmgr.h"

#include "api/constraint/constraint.h"
#include "tables/constraint/base_triggers.h"
#include "tables/constraint/stored_triggers.h"
#include "tables/constraint/user_rules.h"
#include "util/catalog.h"

static List *
tables_beneath(const Definition *definition)
{
	return definition == NULL ? NIL : describe_definition(NULL, definition)->base_tables;
}

/* In the order in which a writer takes its locks: first the table that it writes, and then the relation. */
void
derived_lock_tables(const Definition *definition, LOCKMODE mode)
{
	foreach_oid (relid, list_concat_copy(tables_beneath(definition), tables_beneath(definition->supply)))
		lock_own_table(relid, mode);
}

/* They outlive their constraint if a column is dropped with CASCADE. */
void
drop_orphan_base_triggers(Oid relation)
{
	foreach_ptr (const BaseTrigger, base, base_triggers_of(relation))
	{
		ObjectAddress trigger = {TriggerRelationId, base->trigger, 0};

		if (base_trigger_definition(base) != NULL)
			continue;
		LockRelationOid(base->relid, AccessExclusiveLock);
		performDeletion(&trigger, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
		CommandCounterIncrement();
	}
}

static List *
add_idle(List *idle, const Definition *definition, const List *tables, bool on_truncate)
{
	foreach_oid (relid, tables)
	{
		const BaseTrigger *base = base_trigger_on(definition, relid, on_truncate);
		IdleTrigger *missing = palloc(sizeof(IdleTrigger));

		*missing = (IdleTrigger){relid, NULL};
		idle = base == NULL ? lappend(idle, missing) : list_concat(idle, idle_triggers(base->trigger));
	}
	return idle;
}

List *
idle_base_triggers(const Definition *definition)
{
	List *supply = tables_beneath(definition->supply);
	List *idle = add_idle(NIL, definition, list_union_oid(tables_beneath(definition), supply), false);

	return add_idle(idle, definition, supply, true);
}
