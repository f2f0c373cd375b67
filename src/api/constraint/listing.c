/*
 * listing.c
 *	  Finding and listing the constraints on users' own tables.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/common/srf.h"
#include "api/constraint/constraint.h"
#include "tables/constraint/call_text.h"
#include "util/catalog.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_constraints_on);
VERSIONED_FUNCTION(resched_refresh_call);

Definition *
find_definition(List *definitions, const char *name)
{
	foreach_ptr (Definition, definition, definitions)
		if (strcmp(definition->name, name) == 0)
			return definition;
	foreach_ptr (Definition, definition, definitions)
	{
		const char *constraint_name = get_constraint_name(definition->constraint);

		if (name_matches(name, definition->name) || (constraint_name != NULL && name_matches(name, constraint_name)))
			return definition;
	}
	return NULL;
}

Definition *
constraint_named(Oid relid, const char *name)
{
	List *definitions = definitions_on(relid, false);
	Definition *found = name != NULL		 ? find_definition(definitions, name)
						: definitions == NIL ? NULL
											 : linitial(definitions);

	if (found == NULL)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				name == NULL ? errmsg("table \"%s\" has no capacity constraint", get_rel_name(relid))
							 : errmsg("table \"%s\" has no capacity constraint \"%s\"", get_rel_name(relid), name),
				errhint("The view resched.constraints lists them."));
	if (name == NULL && list_length(definitions) > 1)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("table \"%s\" has several capacity constraints", get_rel_name(relid)),
				errhint("Say which with \"name\".  The view resched.constraints lists them."));
	return found;
}

static NullableDatum
columns_cell(Oid relid, const AttrNumber *columns, int count)
{
	return text_cell(columns_text(relid, columns, count));
}

static NullableDatum
capacity_column_cell(const Definition *definition)
{
	const Definition *limit_trigger;

	if (!OidIsValid(definition->other_relid))
		return NULL_CELL;
	LockRelationOid(definition->other_relid, AccessShareLock);
	limit_trigger = definition_partner(definition);
	if (limit_trigger == NULL)
		return NULL_CELL;
	return text_cell(psprintf("%s.%s",
							  DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(limit_trigger->relid))),
							  columns_text(limit_trigger->relid, &limit_trigger->limit, 1)));
}

static void
add_row(const Rows *rows, const Definition *definition)
{
	Oid relid = definition->relid;
	Oid index = constraint_index(definition);
	const Definition *supply = definition->supply != NULL ? definition->supply : &(Definition){0};

	ROWS_ADD(rows,
			 text_cell(definition->name),
			 columns_cell(relid, definition->keys, definition->key_count),
			 columns_cell(relid, (AttrNumber[]){definition->starts, definition->ends}, 2),
			 text_cell(definition->bounds),
			 columns_cell(relid, &definition->amount, 1),
			 definition->capacity == 0 ? NULL_CELL : CELL(definition->capacity),
			 capacity_column_cell(definition),
			 text_cell(definition->predicate == NULL ? NULL : predicate_to_cstring(definition->predicate, relid, NULL)),
			 columns_cell(relid, &definition->expires, 1),
			 text_cell(timing_text(definition)),
			 OidIsValid(index) ? CELL(ObjectIdGetDatum(index)) : NULL_CELL,
			 CELL(BoolGetDatum(definition->public_load)),
			 CELL(BoolGetDatum(constraint_idle_triggers(definition) == NIL)),
			 OidIsValid(supply->relid) ? CELL(ObjectIdGetDatum(supply->relid)) : NULL_CELL,
			 columns_cell(supply->relid, supply->keys, supply->key_count),
			 columns_cell(supply->relid, &supply->amount, 1),
			 columns_cell(supply->relid, (AttrNumber[]){supply->starts, supply->ends}, 2),
			 text_cell(call_text(definition)));
}

/* (relation), for the view constraints */
Datum
resched_constraints_on(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);

	LockRelationOid(PG_GETARG_OID(0), AccessShareLock);
	foreach_ptr (const Definition, definition, definitions_on(PG_GETARG_OID(0), false))
		add_row(&rows, definition);
	return (Datum) 0;
}

/* (relation), for an update of the extension */
Datum
resched_refresh_call(PG_FUNCTION_ARGS)
{
	lock_own_table(PG_GETARG_OID(0), AccessShareLock);
	call_texts_refresh((ObjectAddress){RelationRelationId, PG_GETARG_OID(0), 0});
	PG_RETURN_VOID();
}
