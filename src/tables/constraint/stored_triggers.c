/*
 * stored_triggers.c
 *	  Finding the guard's triggers in the catalogs.
 */
#include "postgres.h"

#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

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

bool
table_has_guard(Oid relid)
{
	foreach_ptr (HeapTupleData, tuple, triggers_on(relid))
	{
		Oid function = trigger_form(tuple)->tgfoid;

		if (function == internal_function("guard") || function == internal_function("guard_rows") ||
			function == internal_function("guard_limit"))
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

typedef struct Users
{
	List *callers; /* functions and operators */
	List *triggers;
} Users;

static void find_users(Oid catalog, Oid object, Users *users);

/* The server records nothing of what a body that is given as a string calls, so the name is looked for there. */
static void
find_users_by_name(const char *name, Users *users)
{
	foreach_oid (function, immutable_functions_mentioning(name))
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
		else if ((dependent->classid == ProcedureRelationId || dependent->classid == OperatorRelationId) &&
				 !list_member_oid(users->callers, dependent->objid))
			find_users(dependent->classid, dependent->objid, users);
	}
	if (catalog == OperatorRelationId)
		find_users_by_name(get_opname(object), users);
	else if (func_volatile(object) == PROVOLATILE_IMMUTABLE)
		find_users_by_name(get_func_name(object), users);
}

List *
guard_triggers_using(Oid function)
{
	Users users = {NIL, NIL};

	find_users(ProcedureRelationId, function, &users);
	return users.triggers;
}

List *
guard_triggers_using_name(const char *name)
{
	Users users = {NIL, NIL};

	find_users_by_name(name, &users);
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
