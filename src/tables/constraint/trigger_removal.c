/*
 * trigger_removal.c
 *	  Removing a trigger without holding up its table's readers.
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

#include "tables/constraint/stored_triggers.h"
#include "util/catalog.h"
#include "util/compat.h"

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

bool
trigger_remove(Oid trigger)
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
		always |= trigger_remove(clone);
	if (OidIsValid(form->tgconstraint))
		delete_object(ConstraintRelationId, ConstraintOidIndexId, form->tgconstraint);
	delete_object(TriggerRelationId, TriggerOidIndexId, trigger);
	CacheInvalidateRelcacheByRelid(form->tgrelid);
	CommandCounterIncrement();
	return always;
}
