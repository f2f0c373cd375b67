/*
 * stored_triggers.c
 *	  Finding the guard's triggers in the catalogs.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "tables/constraint/quoted_bodies.h"
#include "tables/constraint/stored_triggers.h"
#include "util/catalog.h"
#include "util/compat.h"

List *
triggers_on(Oid relid)
{
	return catalog_rows(TriggerRelationId, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, relid);
}

HeapTuple
trigger_by_oid(Oid trigger)
{
	List *tuples = catalog_rows(TriggerRelationId, TriggerOidIndexId, Anum_pg_trigger_oid, trigger);

	return tuples == NIL ? NULL : linitial(tuples);
}

HeapTuple
trigger_locked(Oid trigger, LOCKMODE mode)
{
	HeapTuple tuple = trigger_by_oid(trigger);

	if (tuple == NULL)
		return NULL;
	LockRelationOid(trigger_form(tuple)->tgrelid, mode);
	return trigger_by_oid(trigger);
}

List *
trigger_clones(Oid trigger)
{
	List *clones = NIL;

	foreach_ptr (HeapTupleData, tuple, object_dependents(TriggerRelationId, trigger))
		if (((Form_pg_depend) GETSTRUCT(tuple))->classid == TriggerRelationId)
			clones = lappend_oid(clones, ((Form_pg_depend) GETSTRUCT(tuple))->objid);
	return clones;
}

char *
trigger_text(HeapTuple trigger, AttrNumber column)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	bool isnull;
	Datum value = heap_getattr(trigger, column, RelationGetDescr(catalog), &isnull);

	table_close(catalog, AccessShareLock);
	return isnull ? NULL : TextDatumGetCString(value);
}

static bool
find_regclass(Node *node, void *found)
{
	if (node == NULL || !IsA(node, Const))
		return expression_tree_walker(node, find_regclass, found);
	if (exprType(node) == REGCLASSOID)
		*(Oid *) found = DatumGetObjectId(((Const *) node)->constvalue);
	return exprType(node) == REGCLASSOID;
}

Oid
trigger_named_relation(HeapTuple trigger)
{
	const char *condition = trigger_text(trigger, Anum_pg_trigger_tgqual);
	Oid relation = InvalidOid;

	if (condition != NULL)
		(void) find_regclass(stringToNode(condition), &relation);
	return relation;
}

/* A trigger's clones on partitions have its name. */
static bool
is_name_taken(const List *tables, const char *name)
{
	foreach_oid (relid, tables)
		if (OidIsValid(get_trigger_oid(relid, name, true)) || ConstraintNameIsUsed(CONSTRAINT_RELATION, relid, name))
			return true;
	return false;
}

char *
free_trigger_name(Oid relid, char *wanted)
{
	List *tables = find_all_inheritors(relid, NoLock, NULL);
	char *name = wanted;

	for (int i = 1; is_name_taken(tables, name); i++)
		name = makeObjectName(wanted, NULL, psprintf("%d", i));
	return name;
}

void
require_no_children(Oid relid)
{
	if (get_rel_relkind(relid) == RELKIND_RELATION && find_inheritance_children(relid, NoLock) != NIL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("table \"%s\" has inheritance children", get_rel_name(relid)),
				errdetail("Their rows would pass no trigger of this table."),
				errhint("Use declarative partitioning."));
}

/* CheckTableNotInUse() would refuse a mere reader too, and a table with deferred checks. */
void
require_no_running_write(Oid relid)
{
	foreach_oid (member, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		Relation table = table_open(member, NoLock);

		if (table->rd_refcnt > 1 && CheckRelationLockedByMe(table, RowExclusiveLock, false))
			ereport(ERROR,
					errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("cannot guard table \"%s\" while a statement of this session is writing to it",
						   RelationGetRelationName(table)),
					errdetail("The rows of that statement would pass no check."),
					errhint("Do this in a statement of its own."));
		table_close(table, NoLock);
	}
}

bool
table_has_guard(Oid relid)
{
	foreach_ptr (HeapTupleData, tuple, triggers_on(relid))
	{
		Oid function = trigger_form(tuple)->tgfoid;

		if (function == internal_function("guard") || function == internal_function("guard_rows") ||
			function == internal_function("guard_limit") || function == internal_function("guard_base"))
			return true;
	}
	return false;
}

bool
is_original_guard(HeapTuple trigger, bool limit_trigger)
{
	return trigger != NULL && !OidIsValid(trigger_form(trigger)->tgparentid) &&
		   trigger_form(trigger)->tgfoid == internal_function(limit_trigger ? "guard_limit" : "guard_rows");
}

List *
dependents_in(Oid catalog, Oid relid)
{
	List *objects = NIL;

	foreach_ptr (HeapTupleData, tuple, object_dependents(RelationRelationId, relid))
		if (((Form_pg_depend) GETSTRUCT(tuple))->classid == catalog)
			objects = list_append_unique_oid(objects, ((Form_pg_depend) GETSTRUCT(tuple))->objid);
	return objects;
}

Oid
view_of_rewrite_rule(Oid rule)
{
	return ((Form_pg_rewrite) GETSTRUCT(catalog_row_even_if_deleted(RewriteRelationId, RewriteOidIndexId, rule)))
		->ev_class;
}

List *
derived_triggers_over(Oid relid)
{
	List *relations = list_make1_oid(relid);
	List *triggers = NIL;

	for (int i = 0; i < list_length(relations); i++)
	{
		foreach_oid (rule, dependents_in(RewriteRelationId, list_nth_oid(relations, i)))
			if (get_rel_relkind(view_of_rewrite_rule(rule)) == RELKIND_VIEW)
				relations = list_append_unique_oid(relations, view_of_rewrite_rule(rule));
		foreach_oid (trigger, dependents_in(TriggerRelationId, list_nth_oid(relations, i)))
			if (is_original_guard(trigger_by_oid(trigger), false) &&
				!TRIGGER_FOR_ROW(trigger_form(trigger_by_oid(trigger))->tgtype))
				triggers = list_append_unique_oid(triggers, trigger);
	}
	return triggers;
}

typedef struct Users
{
	List *callers; /* functions and operators */
	List *triggers;
} Users;

static void find_users(Oid catalog, Oid object, Users *users);

static void
find_users_of_all(const List *functions, Users *users)
{
	foreach_oid (function, functions)
		if (!list_member_oid(users->callers, function))
			find_users(ProcedureRelationId, function, users);
}

static void
find_users(Oid catalog, Oid object, Users *users)
{
	List *dependents = object_dependents(catalog, object);

	check_stack_depth();
	users->callers = lappend_oid(users->callers, object);
	foreach_ptr (HeapTupleData, tuple, dependents)
	{
		Form_pg_depend dependent = (Form_pg_depend) GETSTRUCT(tuple);

		if (dependent->classid == TriggerRelationId && is_original_guard(trigger_by_oid(dependent->objid), false))
			users->triggers = list_append_unique_oid(users->triggers, dependent->objid);
		else if (dependent->classid == RewriteRelationId)
			users->triggers =
				list_concat_unique_oid(users->triggers, derived_triggers_over(view_of_rewrite_rule(dependent->objid)));
		else if ((dependent->classid == ProcedureRelationId || dependent->classid == OperatorRelationId) &&
				 !list_member_oid(users->callers, dependent->objid))
			find_users(dependent->classid, dependent->objid, users);
		else if (dependent->classid == CastRelationId)
			find_users_of_all(quoted_bodies_casting(dependent->objid), users);
	}
	if (catalog == OperatorRelationId)
		find_users_of_all(
			quoted_bodies_naming(get_opname(object),
								 GetSysCacheOid1(OPEROID, Anum_pg_operator_oprnamespace, ObjectIdGetDatum(object))),
			users);
	else if (func_volatile(object) == PROVOLATILE_IMMUTABLE)
		find_users_of_all(quoted_bodies_naming(get_func_name(object), get_func_namespace(object)), users);
}

List *
guard_triggers_using(Oid function)
{
	Users users = {NIL, NIL};

	find_users(ProcedureRelationId, function, &users);
	return users.triggers;
}

List *
guard_triggers_using_any(const List *functions)
{
	Users users = {NIL, NIL};

	find_users_of_all(functions, &users);
	return users.triggers;
}

/* NULL if the table has none. */
static Form_pg_trigger
clone_on(Oid relid, Oid parent_trigger)
{
	foreach_ptr (HeapTupleData, tuple, triggers_on(relid))
		if (trigger_form(tuple)->tgparentid == parent_trigger)
			return trigger_form(tuple);
	return NULL;
}

static List *
add_idle_triggers(List *idle, Oid relid, Form_pg_trigger trigger)
{
	List *children = trigger == NULL ? NIL : find_inheritance_children(relid, NoLock);

	if (trigger == NULL || trigger->tgenabled == TRIGGER_DISABLED || trigger->tgenabled == TRIGGER_FIRES_ON_REPLICA)
	{
		IdleTrigger *found = palloc(sizeof(IdleTrigger));

		*found = (IdleTrigger){relid, trigger == NULL ? NULL : NameStr(trigger->tgname)};
		idle = lappend(idle, found);
	}
	foreach_oid (child, children)
		idle = add_idle_triggers(idle, child, clone_on(child, trigger->oid));
	return idle;
}

List *
idle_triggers(Oid trigger)
{
	HeapTuple tuple = trigger_by_oid(trigger);

	return tuple == NULL ? NIL : add_idle_triggers(NIL, trigger_form(tuple)->tgrelid, trigger_form(tuple));
}
