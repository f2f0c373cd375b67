/*
 * ddl_drop.c
 *	  Refusing, or warning of, a DROP that takes part of a constraint with it or changes its predicate.
 *
 * The event trigger fires once the objects are gone, so what they were is read
 * from their deleted catalog rows.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "access/htup_details.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "utils/lsyscache.h"

#include "guard/triggers/triggers.h"
#include "tables/constraint/base_triggers.h"
#include "tables/constraint/stored_triggers.h"
#include "tables/constraint/user_rules.h"
#include "tables/constraint/watch_triggers.h"
#include "util/catalog.h"
#include "util/spi.h"

/* Not versioned, since a refusal would stop every DROP in the database. */
PG_FUNCTION_INFO_V1(resched_check_drop);

static bool
table_exists(Oid relid)
{
	return get_rel_relkind(relid) != '\0';
}

void
check_foreign_keys(Oid relid, Oid parent, int level)
{
	foreach_ptr (const Definition, definition, definitions_on(relid, false))
	{
		const Definition *limit_trigger = OidIsValid(definition->other_relid) ? definition_partner(definition) : NULL;

		if (limit_trigger == NULL || (OidIsValid(parent) && parent != limit_trigger->relid) ||
			has_foreign_key(definition, limit_trigger))
			continue;
		ereport(level,
				errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("constraint \"%s\" of table \"%s\" needs its foreign key to table \"%s\"",
					   definition->name,
					   get_rel_name(relid),
					   get_rel_name(limit_trigger->relid)),
				level == ERROR ? errdetail("A key with no row there would have no limit.")
							   : errdetail("Bookings are refused until it is back."),
				errhint("Add the foreign key anew in the same command, or call resched.drop_constraint() first."));
	}
}

/* A dump made with --clean drops the foreign keys before the triggers. */
static void
check_dropped_constraint(Oid constraint, bool was_named)
{
	HeapTuple tuple = catalog_row_even_if_deleted(ConstraintRelationId, ConstraintOidIndexId, constraint);
	Form_pg_constraint form = tuple == NULL ? NULL : (Form_pg_constraint) GETSTRUCT(tuple);

	if (form != NULL && form->contype == CONSTRAINT_FOREIGN && table_exists(form->conrelid))
		check_foreign_keys(form->conrelid, form->confrelid, was_named && !may_be_restoring() ? ERROR : WARNING);
}

static void
report_lost_constraint(const Definition *definition, const Node *statement)
{
	const char *table = get_rel_name(definition->relid);

	/* With no foreign key in the way, the server lets the trigger go quietly with the table in its FROM. */
	if (IsA(statement, DropStmt) && ((const DropStmt *) statement)->behavior == DROP_RESTRICT)
		ereport(ERROR,
				errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("constraint \"%s\" of table \"%s\" needs the table that has its limit", definition->name, table),
				errhint("Call resched.drop_constraint() first, or use CASCADE to drop the constraint too."));
	ereport(WARNING,
			errmsg("drop cascades to capacity constraint \"%s\" of table \"%s\"", definition->name, table),
			errdetail("Its rows are no longer held to a limit."),
			errhint("Call resched.add_constraint() to guard them again."));
}

static void
report_lost_limit(const Definition *limit_trigger)
{
	const Definition *definition = table_exists(limit_trigger->other_relid) ? definition_partner(limit_trigger) : NULL;

	if (definition != NULL)
		ereport(WARNING,
				errmsg("constraint \"%s\" of table \"%s\" has lost its limit",
					   definition->name,
					   get_rel_name(definition->relid)),
				errdetail("Writes to the table are refused."),
				errhint("Call resched.drop_constraint(), and then resched.add_constraint() if it is still wanted."));
}

static void
check_cascaded_trigger(HeapTuple trigger, const Node *statement)
{
	const Definition *definition = definition_if_ours(trigger);

	if (definition == NULL || !table_exists(definition->relid))
		return;
	if (definition->is_limit_trigger)
		report_lost_limit(definition);
	else
		report_lost_constraint(definition, statement);
}

/* A dump made with --clean drops each trigger by name. */
static void
check_dropped_trigger(Oid trigger, bool was_named, const Node *statement)
{
	HeapTuple tuple = catalog_row_even_if_deleted(TriggerRelationId, TriggerOidIndexId, trigger);

	if (!was_named)
		check_cascaded_trigger(tuple, statement);
	if (tuple != NULL && !(was_named && may_be_restoring()))
		watch_triggers_release(trigger_form(tuple)->tgrelid);
}

/* A body in quotes that called it may now call a namesake. */
static void
check_dropped_callee(Oid catalog, Oid object)
{
	bool is_function = catalog == ProcedureRelationId;
	HeapTuple tuple =
		catalog_row_even_if_deleted(catalog, is_function ? ProcedureOidIndexId : OperatorOidIndexId, object);

	if (tuple == NULL || (is_function && ((Form_pg_proc) GETSTRUCT(tuple))->provolatile != PROVOLATILE_IMMUTABLE))
		return;
	if (is_function)
		check_name(NameStr(((Form_pg_proc) GETSTRUCT(tuple))->proname),
				   ((Form_pg_proc) GETSTRUCT(tuple))->pronamespace);
	else
		check_name(NameStr(((Form_pg_operator) GETSTRUCT(tuple))->oprname),
				   ((Form_pg_operator) GETSTRUCT(tuple))->oprnamespace);
}

/* Rows are often loaded with the indexes dropped, and with a dump's settings. */
static void
check_dropped_relation(Oid relid)
{
	HeapTuple index = catalog_row_even_if_deleted(IndexRelationId, IndexRelidIndexId, relid);
	Oid table = index == NULL ? InvalidOid : ((Form_pg_index) GETSTRUCT(index))->indrelid;

	if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE || !table_has_guard(table) || has_valid_index(table))
		return;
	ensure_index(table);
	ereport(NOTICE,
			errmsg("table \"%s\" is given an empty index in place of its last", get_rel_name(table)),
			errdetail("By that its capacity constraint tells a load of rows from the restore of a dump."));
}

/* ON sql_drop */
Datum
resched_check_drop(PG_FUNCTION_ARGS)
{
	static Statement dropped = {
		.sql = "SELECT classid, objid, original, objsubid FROM pg_catalog.pg_event_trigger_dropped_objects()",
		.keep = true};
	const Node *statement = event_fired(fcinfo)->parsetree;
	QueryResult objects = query_run(&dropped, NULL, 0);
	List *validated = NIL;

	for (int i = 0; i < objects.count; i++)
	{
		Oid catalog = DatumGetObjectId(result_cell(&objects, i, 0).value);
		Oid object = DatumGetObjectId(result_cell(&objects, i, 1).value);
		bool was_named = DatumGetBool(result_cell(&objects, i, 2).value);

		if (catalog == ConstraintRelationId)
			check_dropped_constraint(object, was_named);
		else if (catalog == TriggerRelationId)
			check_dropped_trigger(object, was_named, statement);
		else if (catalog == ProcedureRelationId || catalog == OperatorRelationId)
			check_dropped_callee(catalog, object);
		else if (catalog == RelationRelationId && DatumGetInt32(result_cell(&objects, i, 3).value) > 0)
			check_row_type(object, &validated);
		else if (catalog == RelationRelationId)
			check_dropped_relation(object);
		else if (catalog == CastRelationId && was_named)
			check_cast(object);
		else
			check_dropped_name(catalog, object);
	}
	PG_RETURN_VOID();
}
