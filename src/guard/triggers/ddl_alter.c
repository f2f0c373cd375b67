/*
 * ddl_alter.c
 *	  Checking the schema changes that bring a rule rows which no trigger has seen.
 *
 * The event trigger fires once the command is done, and its error undoes it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "commands/event_trigger.h"
#include "optimizer/optimizer.h"
#include "storage/bufmgr.h"
#include "tcop/deparse_utility.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "guard/change/xact_state.h"
#include "guard/check/check.h"
#include "guard/triggers/triggers.h"
#include "tables/constraint/base_triggers.h"
#include "tables/constraint/call_text.h"
#include "tables/constraint/stored_triggers.h"
#include "tables/constraint/user_rules.h"
#include "tables/constraint/watch_triggers.h"
#include "tables/derived/derived.h"
#include "util/catalog.h"
#include "util/spi.h"

/* Not versioned, since a refusal would stop every schema change in the database. */
PG_FUNCTION_INFO_V1(resched_check_alter);

/* The Definitions, of limit triggers too, whose rows include the table's. */
static List *
definitions_over(Oid relid)
{
	List *definitions = NIL;

	foreach_oid (table, lcons_oid(relid, table_ancestors(relid)))
	{
		definitions = list_concat(definitions, definitions_on(table, false));
		definitions = list_concat(definitions, definitions_on(table, true));
	}
	return definitions;
}

List *
derived_over(Oid relid)
{
	List *triggers = NIL;

	foreach_oid (table, lcons_oid(relid, table_ancestors(relid)))
		triggers = list_concat_unique_oid(triggers, derived_triggers_over(table));
	return triggers;
}

/* Also where there is no constraint yet, since one that is being added must wait for the command's transaction. */
static void
keep_locks_around(Oid relid)
{
	foreach_oid (member, list_concat(table_ancestors(relid), find_all_inheritors(relid, NoLock, NULL)))
		(void) table_locks_keep(member);
}

static void
validate_constraint(Oid trigger, List *new_tables, const char *hint)
{
	const Rule *rule = rule_of_trigger(trigger);

	if (rule != NULL)
		validate_rule(rule, new_tables, hint);
}

static bool
are_all_empty(const List *relids)
{
	bool empty = true;

	foreach_oid (member, relids)
	{
		Relation table = table_open(member, AccessShareLock);

		empty &= !RELKIND_HAS_STORAGE(table->rd_rel->relkind) || RelationGetNumberOfBlocks(table) == 0;
		table_close(table, NoLock);
	}
	return empty;
}

/*
 * The name is not looked up again, since its schema may have been renamed while the command waited.  It only spares
 * what the transaction attached earlier, unless another event trigger has renamed the table.
 */
static List *
attached_tables(Oid parent, const RangeVar *name)
{
	List *named = NIL;
	List *all = NIL;

	foreach_oid (partition, find_inheritance_children(parent, NoLock))
	{
		List *tables = is_newly_attached(partition) ? find_all_inheritors(partition, NoLock, NULL) : NIL;

		all = list_concat(all, tables);
		if (tables != NIL && strcmp(get_rel_name(partition), name->relname) == 0)
			named = list_concat(named, tables);
	}
	return named != NIL ? named : all;
}

/*
 * An empty partition holds nobody up, since each check looks for new partitions.  A view that once used the table may
 * be about to use it again, and takes no lock for that which would keep us out.
 */
static void
check_attach(Oid parent, const PartitionCmd *command)
{
	List *triggers = NIL;
	List *tables;

	foreach_ptr (const BaseTrigger, base, base_triggers_on(parent))
	{
		Oid table;
		const Rule *rule = rule_of_base_trigger(base->trigger, &table);

		if (rule != NULL)
			triggers = list_append_unique_oid(triggers, rule->id);
	}
	foreach_ptr (Definition, definition, definitions_over(parent))
		triggers = list_append_unique_oid(triggers, definition->trigger);
	tables = triggers == NIL ? NIL : attached_tables(parent, command->name);
	foreach_oid (table, tables)
		require_no_running_write(table);
	foreach_oid (trigger, are_all_empty(tables) ? NIL : triggers)
		validate_constraint(trigger, tables, "Move or cancel the rows in the way, and then attach the partition.");
}

static void
check_inheritance(Oid child)
{
	List *ancestors = get_rel_relispartition(child) ? NIL : table_ancestors(child);

	foreach_oid (ancestor, ancestors)
		if (table_has_guard(ancestor))
			ereport(ERROR,
					errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot inherit from table \"%s\", which resched guards", get_rel_name(ancestor)),
					errdetail("The rows of \"%s\" would pass none of its triggers.", get_rel_name(child)),
					errhint("Use declarative partitioning, or make the table with LIKE."));
}

static bool
definition_reads(const Definition *definition, AttrNumber column)
{
	Bitmapset *in_predicate = NULL;

	for (int i = 0; i < definition->key_count; i++)
		if (definition->keys[i] == column)
			return true;
	pull_varattnos(definition->predicate, 1, &in_predicate);
	return column == definition->starts || column == definition->ends || column == definition->amount ||
		   column == definition->expires || column == definition->limit ||
		   bms_is_member(column - FirstLowInvalidHeapAttributeNumber, in_predicate);
}

static bool
derived_reads(const TableDesc *desc, Oid relid, char *column)
{
	foreach_oid (table, desc == NULL ? NIL : lcons_oid(relid, table_ancestors(relid)))
		if (derived_table(desc, table) != NULL && list_member(derived_table(desc, table)->columns, makeString(column)))
			return true;
	return false;
}

static void
describe_builtin(void *builtin)
{
	*(const Builtin **) builtin = builtin_rules();
}

/* NULL while a table or column is missing or of the wrong type, as every guarded write is refused then. */
static const Builtin *
builtin_if_whole(void)
{
	const Builtin *builtin = NULL;
	ErrorData *error = attempt(describe_builtin, &builtin, true);

	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
		ReThrowError(error);
	return builtin;
}

/* Tables that all lack it are waiting for setup(). */
static void
require_guard(const Rule *rule, Oid relid)
{
	if (relid != rule->parent->relid && !table_has_guard(relid) &&
		(table_has_guard(rule->loads->relid) || table_has_guard(rule->bounds->relid)))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("table resched.%s cannot be replaced by one that has no guard", get_rel_name(relid)),
				errhint("Have resched.setup() make the table, and copy the rows into it."));
}

/*
 * The built-in tables and their columns are found by name, so a rename can
 * bring other rows too.  Anything may have changed while one was missing.
 */
static void
check_builtin(Oid relid, const char *column)
{
	const Builtin *builtin = is_in_our_schema(relid) ? builtin_if_whole() : NULL;

	if (builtin == NULL || !builtin_needs(builtin, relid, column))
		return;

	/* setup() adds the columns of a new table before its guard, and those that come with owners before that one's. */
	if (column != NULL &&
		(!table_has_guard(relid == builtin->instances.parent->relid ? builtin->instances.loads->relid : relid) ||
		 (builtin->quotas.owners != NULL && !table_has_guard(builtin->quotas.owners->relid))))
		return;
	validate_rule(&builtin->instances, NIL, REWRITE_HINT);
	validate_rule(&builtin->accounts, NIL, REWRITE_HINT);
	require_guard(&builtin->instances, relid);
}

/* The server reports only the table that was named, though its children changed too. */
static void
check_builtin_column(ObjectAddress column)
{
	List *tables = column.objectSubId > 0 ? find_all_inheritors(column.objectId, NoLock, NULL) : NIL;

	foreach_oid (table, tables)
		check_builtin(table, get_attname(column.objectId, (AttrNumber) column.objectSubId, false));
}

void
validate_once(const List *triggers, List **validated)
{
	List *fresh = list_difference_oid(triggers, *validated);

	*validated = list_concat(*validated, fresh);
	validate_predicates(fresh);
}

void
check_rewrite(ObjectAddress column, List **validated)
{
	List *definitions = definitions_over(column.objectId);
	char *name = get_attname(column.objectId, (AttrNumber) column.objectSubId, false);

	check_builtin_column(column);
	foreach_oid (trigger, list_difference_oid(derived_over(column.objectId), *validated))
	{
		const Rule *rule = rule_of_trigger(trigger);

		if (derived_reads(rule->loads, column.objectId, name) || derived_reads(rule->bounds, column.objectId, name))
			validate_once(list_make1_oid(trigger), validated);
	}
	foreach_ptr (const Definition, definition, definitions)
		if (definition_reads(definition, get_attnum(definition->relid, name)))
			validate_once(list_make1_oid(definition->trigger), validated);
}

static void
check_subcommand(Oid relid, const CollectedATSubcmd *subcommand, List **validated)
{
	const AlterTableCmd *command = castNode(AlterTableCmd, subcommand->parsetree);

	switch (command->subtype)
	{
		case AT_AttachPartition:
			check_attach(relid, castNode(PartitionCmd, command->def));
			break;
		case AT_AddInherit:
			check_inheritance(relid);
			break;
		case AT_AlterColumnType:
#if PG_VERSION_NUM >= 170000
		case AT_SetExpression:
#endif
			if (subcommand->address.objectSubId <= 0)
				break;
			/* The command may have named only the table's type. */
			note_altered_table(subcommand->address.objectId);
			check_rewrite(subcommand->address, validated);
			check_column_type(subcommand->address.objectId, validated);
			break;
		case AT_AddColumn:
#if PG_VERSION_NUM < 160000
		case AT_AddColumnRecurse:
#endif
		case AT_AddColumnToView:
			check_builtin_column(subcommand->address);
			foreach_oid (table, find_all_inheritors(relid, NoLock, NULL))
				check_row_type(table, validated);
			break;
		case AT_SetLogged:
		case AT_SetUnLogged:
			/* Describing a rule refuses a supply that a crash would empty. */
			foreach_oid (trigger, derived_over(relid))
				(void) rule_of_trigger(trigger);
			break;
		case AT_AlterConstraint:
			check_foreign_keys(relid, InvalidOid, ERROR);
			break;
		case AT_EnableTrigAll:
		case AT_EnableTrigUser:
			watch_triggers_restore_mode(relid);
			break;
		default:
			break;
	}
}

/* A view that is replaced may rest on other tables and functions than before. */
static void
check_view(Oid view)
{
	List *triggers = derived_triggers_over(view);

	keep_locks_around(view);
	foreach_oid (trigger, triggers)
	{
		functions_lock_against_change();
		rule_complete_triggers(rule_of_trigger(trigger));
	}
	validate_predicates(triggers);
}

static void
check_simple_command(const Node *statement, ObjectAddress object)
{
	if (object.classId == ProcedureRelationId)
		check_functions(list_make1_oid(object.objectId));
	else if (object.classId == RewriteRelationId && IsA(statement, RuleStmt) &&
			 ((const RuleStmt *) statement)->event == CMD_SELECT)
		check_view(view_of_rewrite_rule(object.objectId));
	else if (object.classId != RelationRelationId)
		return;
	else if (IsA(statement, ViewStmt))
		check_view(object.objectId);
	else if (IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt))
	{
		keep_locks_around(object.objectId);
		check_inheritance(object.objectId);
		check_builtin(object.objectId, NULL);
	}
	else if (IsA(statement, RenameStmt) && object.objectSubId > 0)
		check_builtin_column(object);
	else if (IsA(statement, RenameStmt) || IsA(statement, AlterObjectSchemaStmt) || IsA(statement, CreateTableAsStmt))
		check_builtin(object.objectId, NULL);
}

static void
check_alter_table(Oid relid, const List *subcommands, List **validated)
{
	if (get_rel_relkind(relid) == RELKIND_PARTITIONED_INDEX)
		return;
	keep_locks_around(relid);
	foreach_oid (table, find_all_inheritors(relid, NoLock, NULL))
		note_altered_table(table);
	foreach_ptr (const CollectedATSubcmd, subcommand, subcommands)
		check_subcommand(relid, subcommand, validated);
}

static bool
may_change_a_call(const Node *statement)
{
	return IsA(statement, CreateTrigStmt) || IsA(statement, RenameStmt) || IsA(statement, AlterObjectSchemaStmt) ||
		   IsA(statement, AlterEnumStmt);
}

static void
check_command(const CollectedCommand *command, List **validated)
{
	if (command->type == SCT_Simple && may_change_a_call(command->parsetree))
		call_texts_refresh(command->d.simple.address);
	if (command->type == SCT_Simple)
	{
		check_simple_command(command->parsetree, command->d.simple.address);
		check_new_meaning(command->parsetree, command->d.simple.address, validated);
	}
	else if (command->type == SCT_AlterTable)
		check_alter_table(command->d.alterTable.objectId, command->d.alterTable.subcmds, validated);
	else if (command->type == SCT_AlterTSConfig)
		check_text_search();
}

/* The library finds its objects by these names. */
static void
check_schema_names(void)
{
	if (!OidIsValid(get_namespace_oid("resched", true)) || !OidIsValid(get_namespace_oid("resched_internal", true)))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the schemas of extension resched cannot be renamed"));
}

static bool
makes_type_or_cast(const Node *statement)
{
	return IsA(statement, CompositeTypeStmt) || IsA(statement, CreateEnumStmt) || IsA(statement, CreateRangeStmt) ||
		   IsA(statement, CreateDomainStmt) || IsA(statement, CreateCastStmt);
}

static bool
alters_what_bodies_use(const Node *statement)
{
	return IsA(statement, AlterDomainStmt) || IsA(statement, AlterTSConfigurationStmt) ||
		   IsA(statement, AlterTSDictionaryStmt);
}

static bool
may_concern_a_rule(const Node *statement)
{
	return IsA(statement, AlterTableStmt) || IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt) ||
		   IsA(statement, CreateTableAsStmt) || IsA(statement, CreateSchemaStmt) ||
		   IsA(statement, CreateFunctionStmt) || IsA(statement, AlterFunctionStmt) || IsA(statement, DefineStmt) ||
		   IsA(statement, ViewStmt) || IsA(statement, RuleStmt) || may_change_a_call(statement) ||
		   makes_type_or_cast(statement) || alters_what_bodies_use(statement);
}

/* ON ddl_command_end */
Datum
resched_check_alter(PG_FUNCTION_ARGS)
{
	static Statement collected = {.sql = "SELECT command FROM pg_catalog.pg_event_trigger_ddl_commands()",
								  .keep = true};
	List *validated = NIL;
	QueryResult commands;

	if (!may_concern_a_rule(event_fired(fcinfo)->parsetree))
		PG_RETURN_VOID();
	check_schema_names();
	commands = query_run(&collected, NULL, 0);
	for (int i = 0; i < commands.count; i++)
		check_command((const CollectedCommand *) DatumGetPointer(result_cell(&commands, i, 0).value), &validated);
	PG_RETURN_VOID();
}
