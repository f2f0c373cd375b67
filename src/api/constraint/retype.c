/*
 * retype.c
 *	  Letting ALTER TABLE change the type of a column that a constraint uses.
 *
 * The server refuses that for a column that a trigger names.  So the constraint is removed as the command starts,
 * and is added again by its own call, which checks all rows, as the command ends.  Its tables are locked in
 * between.
 *
 * The server may also refuse to add a column with a default, or to retype any, while a trigger depends on the table's
 * row type.  A derived constraint names its columns as fields of a null row, so that dependency is removed.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "lib/ilist.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "api/constraint/constraint.h"
#include "tables/constraint/call_text.h"
#include "tables/constraint/stored_triggers.h"
#include "util/catalog.h"
#include "util/spi.h"
#include "util/trigger.h"

/* Not versioned, since a refusal would stop every ALTER TABLE in the database. */
PG_FUNCTION_INFO_V1(resched_retype);

/* It is unlinked with the memory of its subtransaction, so an error forgets it. */
typedef struct Lifted
{
	const Node *statement; /* NULL once the constraint is back */
	Oid relid;
	char *name;
	char *call;
	bool fires_always;
	dlist_node link;
	MemoryContextCallback on_free;
} Lifted;

static dlist_head all_lifted = DLIST_STATIC_INIT(all_lifted);

static void
forget_lifted(void *lifted)
{
	dlist_delete(&((Lifted *) lifted)->link);
}

static Lifted *
remember(const Node *statement, const Definition *definition, const char *call)
{
	MemoryContext caller = MemoryContextSwitchTo(CurTransactionContext);
	Lifted *lifted = palloc(sizeof(Lifted));

	*lifted = (Lifted){.statement = statement,
					   .relid = definition->relid,
					   .name = pstrdup(definition->name),
					   .call = pstrdup(call),
					   .on_free = {.func = forget_lifted, .arg = lifted}};
	dlist_push_tail(&all_lifted, &lifted->link);
	MemoryContextRegisterResetCallback(CurTransactionContext, &lifted->on_free);
	MemoryContextSwitchTo(caller);
	return lifted;
}

/* The constraint that the trigger is part of, with its relation locked; NULL if there is none. */
static const Definition *
lock_constraint(Oid trigger)
{
	const Definition *definition = definition_if_ours(trigger_by_oid(trigger));

	if (definition == NULL)
		return NULL;
	lock_own_table(definition->is_limit_trigger ? definition->other_relid : definition->relid, ExclusiveLock);
	definition = definition_if_ours(trigger_by_oid(trigger));
	return definition != NULL && definition->is_limit_trigger ? definition_partner(definition) : definition;
}

/* The index goes too, since its expression or operator class may not suit the new type. */
static void
lift(const Node *statement, const Definition *definition, const List *altered)
{
	const char *call = definition == NULL ? NULL : call_text(definition);
	Oid index;

	if (call == NULL)
		return;
	index = constraint_index(definition);
	remember(statement, definition, call)->fires_always = constraint_remove(definition);
	if (list_member_oid(altered, definition->relid))
		constraint_index_release(definition->relid, index);
}

static List *
add_users(List *triggers, Oid relid, AttrNumber column)
{
	foreach_ptr (HeapTupleData, tuple, column > 0 ? object_dependents(RelationRelationId, relid) : NIL)
	{
		Form_pg_depend dependent = (Form_pg_depend) GETSTRUCT(tuple);
		const Definition *user = dependent->classid == TriggerRelationId && dependent->refobjsubid == column
									 ? lock_constraint(dependent->objid)
									 : NULL;

		if (user != NULL)
			triggers = list_append_unique_oid(triggers, user->trigger);
	}
	return triggers;
}

/* The triggers that store the constraints which use a column that the statement treats in this way. */
static List *
users_of_columns(const AlterTableStmt *statement, const List *tables, AlterTableType treatment)
{
	List *triggers = NIL;

	foreach_ptr (const AlterTableCmd, command, statement->cmds)
		foreach_oid (table, command->subtype == treatment ? tables : NIL)
			triggers = add_users(triggers, table, get_attnum(table, command->name));
	return triggers;
}

static bool
changes_row_type(const AlterTableStmt *statement)
{
	foreach_ptr (const AlterTableCmd, command, statement->cmds)
		if (command->subtype == AT_AlterColumnType || command->subtype == AT_AddColumn)
			return true;
	return false;
}

/* A predicate may have a row written out, which a change to its type would make unreadable. */
static bool
has_value_of(Node *node, void *type)
{
	if (node != NULL && IsA(node, Const))
		return exprType(node) == *(Oid *) type && !((const Const *) node)->constisnull;
	return node != NULL && ((IsA(node, RowExpr) && exprType(node) == *(Oid *) type) ||
							expression_tree_walker(node, has_value_of, type));
}

/* The trigger still depends on each column that it names, and on the table. */
static void
release_row_type(Oid relid)
{
	Oid type = get_rel_type_id(relid);

	foreach_oid (trigger, OidIsValid(type) ? dependents_in(TriggerRelationId, relid) : NIL)
	{
		HeapTuple tuple = trigger_by_oid(trigger);
		const Definition *definition = definition_if_ours(tuple);

		if (definition == NULL || !definition->is_derived ||
			has_value_of(stringToNode(trigger_text(tuple, Anum_pg_trigger_tgqual)), &type))
			continue;
		deleteDependencyRecordsForSpecific(TriggerRelationId, trigger, DEPENDENCY_NORMAL, TypeRelationId, type);
		CommandCounterIncrement();
	}
}

/* One that would lose a column is left for the server to protect, since its call could find another of that name. */
static void
lift_constraints(AlterTableStmt *statement)
{
	Oid relid = changes_row_type(statement) ? AlterTableLookupRelation(statement, AccessExclusiveLock) : InvalidOid;
	List *tables = OidIsValid(relid) ? find_all_inheritors(relid, AccessExclusiveLock, NULL) : NIL;
	List *retyped = users_of_columns(statement, tables, AT_AlterColumnType);

	foreach_oid (trigger, list_difference_oid(retyped, users_of_columns(statement, tables, AT_DropColumn)))
		lift((const Node *) statement, definition_of_trigger(trigger), tables);
	foreach_oid (table, tables)
		release_row_type(table);
}

static void
describe_restoring(void *name)
{
	errcontext("while adding constraint \"%s\" to the altered table", (const char *) name);
}

static void
restore(Lifted *lifted)
{
	ErrorContextCallback context = {error_context_stack, describe_restoring, lifted->name};

	lifted->statement = NULL;
	error_context_stack = &context;
	command_run(lifted->call);
	if (lifted->fires_always)
		constraint_enable_always(constraint_named(lifted->relid, lifted->name));
	error_context_stack = context.previous;
}

/* ON ddl_command_start and ON ddl_command_end */
Datum
resched_retype(PG_FUNCTION_ARGS)
{
	const EventTriggerData *event = event_fired(fcinfo);
	dlist_iter at;

	if (!IsA(event->parsetree, AlterTableStmt))
		PG_RETURN_VOID();
	if (strcmp(event->event, "ddl_command_start") == 0)
	{
		lift_constraints((AlterTableStmt *) event->parsetree);
		PG_RETURN_VOID();
	}
	dlist_foreach(at, &all_lifted) if (dlist_container(Lifted, link, at.cur)->statement == event->parsetree)
		restore(dlist_container(Lifted, link, at.cur));
	PG_RETURN_VOID();
}
