/*
 * remove.c
 *	  Removing a constraint from a user's table, without holding up its readers.
 *
 * DROP TRIGGER locks out readers, and a constraint trigger cannot be replaced, so its rows are deleted from the
 * catalogs here.  The lock is that of CREATE OR REPLACE TRIGGER, which waits for everyone who could have an event
 * pending.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_constraint.h"
#include "commands/comment.h"
#include "commands/trigger.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "api/common/args.h"
#include "api/constraint/constraint.h"
#include "tables/constraint/base_triggers.h"
#include "tables/constraint/stored_triggers.h"
#include "util/catalog.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_drop_constraint);

static void
delete_object(Oid catalog, Oid index, Oid object)
{
	Relation table = table_open(catalog, RowExclusiveLock);
	HeapTuple tuple = linitial(catalog_rows(catalog, index, 1, object));

	InvokeObjectDropHook(catalog, object, 0);
	CatalogTupleDelete(table, &tuple->t_self);
	table_close(table, RowExclusiveLock);
	deleteDependencyRecordsFor(catalog, object, false);
	DeleteComments(object, catalog, 0);
}

/* Returns whether it, or a clone of it, fired in replica mode too. */
static bool
remove_trigger(Oid trigger)
{
	HeapTuple tuple = trigger_locked(trigger, ShareRowExclusiveLock);
	Form_pg_trigger form = tuple == NULL ? NULL : trigger_form(tuple);
	bool always = form != NULL && form->tgenabled == TRIGGER_FIRES_ALWAYS;

	if (form == NULL)
		return false;
	if (AfterTriggerPendingOnRel(form->tgrelid))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot change a constraint while table \"%s\" has pending trigger events",
					   get_rel_name(form->tgrelid)),
				errhint("Run SET CONSTRAINTS ALL IMMEDIATE first."));
	foreach_oid (clone, trigger_clones(trigger))
		always |= remove_trigger(clone);
	if (OidIsValid(form->tgconstraint))
		delete_object(ConstraintRelationId, ConstraintOidIndexId, form->tgconstraint);
	delete_object(TriggerRelationId, TriggerOidIndexId, trigger);
	CacheInvalidateRelcacheByRelid(form->tgrelid);
	CommandCounterIncrement();
	return always;
}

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
			(void) remove_trigger(trigger);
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
		always |= remove_trigger(trigger);
	return always;
}

/* (relation, name) */
Datum
resched_drop_constraint(PG_FUNCTION_ARGS)
{
	Oid relid = DatumGetObjectId(required_argument(ARG(0), "relation"));
	const Definition *definition;
	Oid index;

	lock_own_table(relid, AccessExclusiveLock);
	definition = constraint_named(relid, optional_text_argument(ARG(1)));
	index = constraint_index(definition);
	(void) constraint_remove(definition);
	remove_orphan_triggers(relid);
	constraint_index_release(relid, index);
	PG_RETURN_VOID();
}
