/*
 * call_text.c
 *	  The call of add_constraint() that would make a constraint.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "tables/constraint/call_text.h"
#include "tables/constraint/stored_triggers.h"
#include "util/catalog.h"
#include "util/resources_datum.h"

char *
columns_text(Oid relid, const AttrNumber *columns, int count)
{
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < count && columns[i] != 0; i++)
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "", quote_identifier(get_attname(relid, columns[i], false)));
	return names.len == 0 ? NULL : names.data;
}

const char *
timing_text(const Definition *definition)
{
	return definition->deferred ? "deferred" : definition->deferrable ? "deferrable" : "immediate";
}

static void
add_argument(StringInfo call, const char *prefix, const char *name, const char *value)
{
	if (value != NULL)
		appendStringInfo(call, ", %s%s => %s", prefix, name, quote_literal_cstr(value));
}

static void
add_columns(StringInfo call, const char *prefix, const Definition *definition)
{
	Oid relid = definition->relid;

	add_argument(call, prefix, "key", columns_text(relid, definition->keys, definition->key_count));
	add_argument(call, prefix, "during", columns_text(relid, (AttrNumber[]){definition->starts, definition->ends}, 2));
	if (definition->bounds != NULL && strcmp(definition->bounds, "[)") != 0)
		add_argument(call, prefix, "bounds", definition->bounds);
	add_argument(call, prefix, "amount", columns_text(relid, &definition->amount, 1));
	add_argument(call, prefix, "expires", columns_text(relid, &definition->expires, 1));
}

static void
add_limit(StringInfo call, const Definition *definition, const Definition *limit_trigger)
{
	if (limit_trigger != NULL)
		add_argument(call,
					 "",
					 "capacity_column",
					 psprintf("%s.%s",
							  qualified_name(limit_trigger->relid),
							  columns_text(limit_trigger->relid, &limit_trigger->limit, 1)));
	else if (definition->supply == NULL)
		add_argument(call, "", "capacity", resources_to_cstring(resources_from_datum(definition->capacity)));
	else
	{
		add_argument(call, "", "supply", qualified_name(definition->supply->relid));
		add_columns(call, "supply_", definition->supply);
	}
}

static char *
qualified_predicate(const Definition *definition)
{
	int level = NewGUCNestLevel();
	char *text;

	set_for_now("search_path", "pg_catalog, pg_temp");
	text = predicate_to_cstring(definition->predicate, definition->relid, NULL);
	AtEOXact_GUC(true, level);
	return text;
}

char *
call_text(const Definition *definition)
{
	const Definition *limit_trigger = NULL;
	StringInfoData call;

	if (definition->supply != NULL)
		LockRelationOid(definition->supply->relid, AccessShareLock);
	if (OidIsValid(definition->other_relid))
	{
		LockRelationOid(definition->other_relid, AccessShareLock);
		limit_trigger = definition_partner(definition);
		if (limit_trigger == NULL)
			return NULL;
	}
	initStringInfo(&call);
	appendStringInfo(&call, "SELECT resched.add_constraint(%s", quote_literal_cstr(qualified_name(definition->relid)));
	add_columns(&call, "", definition);
	add_limit(&call, definition, limit_trigger);
	add_argument(&call, "", "predicate", definition->predicate == NULL ? NULL : qualified_predicate(definition));
	add_argument(&call, "", "timing", definition->deferrable ? timing_text(definition) : NULL);
	add_argument(&call, "", "name", quote_identifier(definition->name));
	appendStringInfoString(&call, definition->public_load ? ", public_load => true)" : ")");
	return call.data;
}

/* There is no command that alters a constraint trigger. */
static void
store_arguments(Oid trigger, Datum arguments)
{
	int columns[] = {Anum_pg_trigger_tgnargs, Anum_pg_trigger_tgargs};
	Datum values[] = {Int16GetDatum(2), arguments};
	HeapTuple tuple = trigger_locked(trigger, ShareUpdateExclusiveLock);
	Relation catalog;

	if (tuple == NULL)
		return;
	catalog = table_open(TriggerRelationId, RowExclusiveLock);
	tuple = heap_modify_tuple_by_cols(tuple, RelationGetDescr(catalog), 2, columns, values, (bool[]){false, false});
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	CacheInvalidateRelcacheByRelid(trigger_form(tuple)->tgrelid);
	foreach_oid (clone, trigger_clones(trigger))
		store_arguments(clone, arguments);
}

static const char *
stored_call(HeapTuple trigger)
{
	const char *token = trigger_text(trigger, Anum_pg_trigger_tgargs);

	return trigger_form(trigger)->tgnargs < 2 ? "" : token + strlen(token) + 1;
}

/* A trigger's arguments are stored one after another, each with its terminator. */
static void
refresh_trigger(Oid trigger)
{
	HeapTuple tuple = trigger_by_oid(trigger);
	const Definition *definition = NULL;
	const char *call;
	StringInfoData arguments;

	if (is_original_guard(tuple, false) || is_original_guard(tuple, true))
		definition = definition_if_ours(trigger_locked(trigger, AccessShareLock));
	if (definition != NULL && definition->is_limit_trigger)
	{
		LockRelationOid(definition->other_relid, AccessShareLock);
		definition = definition_partner(definition);
	}
	call = definition == NULL ? NULL : call_text(definition);
	if (call == NULL || strcmp(call, stored_call(trigger_by_oid(definition->trigger))) == 0)
		return;
	initStringInfo(&arguments);
	appendStringInfo(&arguments, "%s%c%s", definition->token, '\0', call);
	store_arguments(definition->trigger, PointerGetDatum(cstring_to_text_with_len(arguments.data, arguments.len + 1)));
	CommandCounterIncrement();
}

void
call_texts_refresh(ObjectAddress object)
{
	if (object.classId == TriggerRelationId)
	{
		refresh_trigger(object.objectId);
		return;
	}
	foreach_ptr (HeapTupleData, tuple, object_dependents(object.classId, object.objectId))
	{
		Form_pg_depend dependent = (Form_pg_depend) GETSTRUCT(tuple);

		if (dependent->classid == TriggerRelationId || object.classId == NamespaceRelationId)
			call_texts_refresh((ObjectAddress){dependent->classid, dependent->objid, 0});
	}
}
