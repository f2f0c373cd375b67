/*
 * add_drop.c
 *	  Adding, dropping and listing constraints on users' own tables.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/common/args.h"
#include "api/common/srf.h"
#include "api/constraint/constraint.h"
#include "guard/change/xact_state.h"
#include "guard/check/check.h"
#include "tables/builtin/acl.h"
#include "tables/constraint/stored_triggers.h"
#include "tables/constraint/user_rules.h"
#include "util/catalog.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_add_constraint);
VERSIONED_FUNCTION(resched_drop_constraint);
VERSIONED_FUNCTION(resched_constraints_on);

static void
check_guardable(Oid relid)
{
	char kind = get_rel_relkind(relid);

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_VIEW)
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a table or a view", get_rel_name(relid)),
				errhint("Add the constraint to the table that holds the rows."));
	require_no_children(relid);
}

static Definition *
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

static bool
is_same_constraint(const Definition *stored, const Definition *wanted, const Definition *wanted_limit)
{
	const Definition *limit_trigger = wanted_limit == NULL ? NULL : definition_partner(stored);

	return definitions_agree(stored, wanted) &&
		   (limit_trigger == NULL || definitions_agree(limit_trigger, wanted_limit));
}

/* What an earlier call with these arguments made, if any did. */
static Definition *
find_same(const Definition *wanted, const Definition *limit_trigger, const char *name)
{
	List *definitions = definitions_on(wanted->relid, false);
	Definition *namesake = name == NULL ? NULL : find_definition(definitions, name);

	if (namesake != NULL && !is_same_constraint(namesake, wanted, limit_trigger))
		ereport(
			ERROR,
			errcode(ERRCODE_DUPLICATE_OBJECT),
			errmsg("table \"%s\" already has another constraint \"%s\"", get_rel_name(wanted->relid), namesake->name),
			errhint("To change it, call resched.drop_constraint() first, in the same transaction."));
	foreach_ptr (Definition, definition, definitions)
		if (name == NULL && is_same_constraint(definition, wanted, limit_trigger))
			return definition;
	if (name == NULL && definitions != NIL)
		ereport(NOTICE,
				errmsg("table \"%s\" keeps its constraint \"%s\" beside the new one",
					   get_rel_name(wanted->relid),
					   ((Definition *) linitial(definitions))->name));
	return namesake;
}

static void
name_definition(Definition *definition, const char *name)
{
	if (name != NULL)
		definition->name = name_as_written(name);
	else
		definition->name = ChooseConstraintName(
			get_rel_name(definition->relid),
			definition->key_count == 0 ? NULL : get_attname(definition->relid, definition->keys[0], false),
			"capacity",
			get_rel_namespace(definition->relid),
			NIL);

	/* A constraint that was renamed, or a limit trigger that was left behind, may still have the name as its token. */
	definition->token = definition->name;
	while (OidIsValid(definition->other_relid) && definition_partner(definition) != NULL)
		definition->token = psprintf("%s+", definition->token);
}

/*
 * A limit trigger outlives its constraint if a column is dropped with CASCADE.  As with
 * the triggers of a foreign key, dropping it does not take owning the parent.
 */
static void
drop_orphan_limit_triggers(Oid parent, Oid relid)
{
	foreach_ptr (const Definition, limit_trigger, definitions_on(parent, true))
	{
		ObjectAddress trigger = {TriggerRelationId, limit_trigger->trigger, 0};

		if (limit_trigger->other_relid != relid || definition_partner(limit_trigger) != NULL)
			continue;
		LockRelationOid(parent, AccessExclusiveLock);
		performDeletion(&trigger, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
		CommandCounterIncrement();
	}
}

static void
create_limit_trigger(Definition *limit_trigger, const Definition *definition)
{
	if (definition_partner(definition) != NULL)
		return;
	limit_trigger->name = free_trigger_name(definition->other_relid, definition->name);
	limit_trigger->token = definition->token;
	command_run(definition_command(limit_trigger));
}

static Definition *
create_constraint(const Definition *definition)
{
	command_run(definition_command(definition));
	return constraint_named(definition->relid, definition->name);
}

static void
drop_trigger(const Definition *definition)
{
	command_run(psprintf("DROP TRIGGER %s ON %s",
						 quote_identifier(NameStr(trigger_form(trigger_by_oid(definition->trigger))->tgname)),
						 qualified_name(definition->relid)));
}

/* They would be lost with the trigger. */
static void
require_no_pending_checks(Oid relid)
{
	List *tables = OidIsValid(relid) ? find_all_inheritors(relid, NoLock, NULL) : NIL;

	foreach_oid (table, tables)
		if (AfterTriggerPendingOnRel(table))
			ereport(ERROR,
					errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("cannot change \"public_load\" while table \"%s\" has pending trigger events",
						   get_rel_name(relid)),
					errhint("Run SET CONSTRAINTS ALL IMMEDIATE first."));
}

/* A constraint trigger cannot be altered. */
static Definition *
set_public_load(Definition *stored, bool public_load)
{
	if (stored->public_load == public_load)
		return stored;
	require_no_pending_checks(stored->relid);
	require_no_pending_checks(stored->other_relid);
	drop_trigger(stored);
	stored->public_load = public_load;
	return create_constraint(stored);
}

static List *
idle_triggers_of(const Definition *definition)
{
	const Definition *limit_trigger = OidIsValid(definition->other_relid) ? definition_partner(definition) : NULL;

	if (definition->is_derived)
		return idle_base_triggers(definition);
	return list_concat(idle_triggers(definition->trigger),
					   limit_trigger == NULL ? NIL : idle_triggers(limit_trigger->trigger));
}

static void
enable_triggers(const Definition *definition)
{
	List *idle = idle_triggers_of(definition);

	foreach_ptr (const IdleTrigger, trigger, idle)
		if (trigger->name != NULL)
			command_run(psprintf("ALTER TABLE ONLY %s ENABLE TRIGGER %s",
								 qualified_name(trigger->relid),
								 quote_identifier(trigger->name)));
	if (idle != NIL)
		ereport(NOTICE, errmsg("constraint \"%s\" was disabled, and is enabled again", definition->name));
}

Datum
resched_add_constraint(PG_FUNCTION_ARGS)
{
	Oid relid = DatumGetObjectId(required_argument(ARG(ADD_RELATION), "relation"));
	const char *name = optional_text_argument(ARG(ADD_NAME));
	Definition *wanted;
	Definition *limit_trigger;
	Definition *stored;

	/* Validation needs this lock, and taking a weaker one first would invite deadlocks.  A view's comes after its
	 * tables'. */
	lock_own_table(relid, get_rel_relkind(relid) == RELKIND_VIEW ? AccessShareLock : ExclusiveLock);
	check_guardable(relid);
	wanted = definition_from_arguments(fcinfo, relid, &limit_trigger);
	describe_definition(NULL, wanted);
	if (wanted->is_derived)
	{
		derived_lock_tables(wanted, ShareRowExclusiveLock);
		drop_orphan_base_triggers(relid);
	}
	if (wanted->is_derived || predicate_calls_user_code(wanted->predicate))
		functions_lock_against_change();
	if (limit_trigger != NULL)
	{
		check_guardable(limit_trigger->relid);
		drop_orphan_limit_triggers(limit_trigger->relid, relid);
	}

	stored = find_same(wanted, limit_trigger, name);
	if (stored == NULL)
	{
		name_definition(wanted, name);
		stored = create_constraint(wanted);
		if (get_rel_relkind(relid) != RELKIND_VIEW)
			notice_uncounted_rows(stored);
	}
	else if (!PG_ARGISNULL(ADD_PUBLIC_LOAD))
		stored = set_public_load(stored, wanted->public_load);
	if (limit_trigger != NULL)
		create_limit_trigger(limit_trigger, stored);
	if (stored->is_derived)
		rule_complete_triggers(rule_of_trigger(stored->trigger));
	enable_triggers(stored);
	note_altered_table(relid);

	/* Describing the rule checks the two tables against each other, before the slow steps. */
	rule_of_trigger(stored->trigger);
	constraint_index_create(stored);
	CommandCounterIncrement();
	if (PG_ARGISNULL(ADD_VALIDATE) || PG_GETARG_BOOL(ADD_VALIDATE))
		validate_rule(rule_of_trigger(stored->trigger),
					  NIL,
					  "Mend the rows, or pass validate => false and list them with resched.violations().");
	PG_RETURN_TEXT_P(cstring_to_text(stored->name));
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
	drop_trigger(definition);
	drop_orphan_base_triggers(relid);
	if (OidIsValid(definition->other_relid))
		drop_orphan_limit_triggers(definition->other_relid, relid);
	constraint_index_release(relid, index);
	PG_RETURN_VOID();
}

/* As they would be written in an argument of add_constraint(). */
static NullableDatum
columns_cell(Oid relid, const AttrNumber *columns, int count)
{
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < count && columns[i] != 0; i++)
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "", quote_identifier(get_attname(relid, columns[i], false)));
	return text_cell(names.len == 0 ? NULL : names.data);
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
							  quote_identifier(get_attname(limit_trigger->relid, limit_trigger->limit, false))));
}

/* (relation), for the view constraints */
Datum
resched_constraints_on(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	Oid relid = PG_GETARG_OID(0);
	List *definitions;

	LockRelationOid(relid, AccessShareLock);
	definitions = definitions_on(relid, false);
	foreach_ptr (const Definition, definition, definitions)
	{
		Oid index = constraint_index(definition);
		const Definition *supply = definition->supply != NULL ? definition->supply : &(Definition){0};

		ROWS_ADD(
			&rows,
			text_cell(definition->name),
			columns_cell(relid, definition->keys, definition->key_count),
			columns_cell(relid, (AttrNumber[]){definition->starts, definition->ends}, 2),
			text_cell(definition->bounds),
			columns_cell(relid, &definition->amount, 1),
			definition->capacity == 0 ? NULL_CELL : CELL(definition->capacity),
			capacity_column_cell(definition),
			text_cell(definition->predicate == NULL ? NULL : predicate_to_cstring(definition->predicate, relid, NULL)),
			columns_cell(relid, &definition->expires, 1),
			text_cell(definition->deferred	   ? "deferred"
					  : definition->deferrable ? "deferrable"
											   : "immediate"),
			OidIsValid(index) ? CELL(ObjectIdGetDatum(index)) : NULL_CELL,
			CELL(BoolGetDatum(definition->public_load)),
			CELL(BoolGetDatum(idle_triggers_of(definition) == NIL)),
			OidIsValid(supply->relid) ? CELL(ObjectIdGetDatum(supply->relid)) : NULL_CELL,
			columns_cell(supply->relid, supply->keys, supply->key_count),
			columns_cell(supply->relid, &supply->amount, 1),
			columns_cell(supply->relid, (AttrNumber[]){supply->starts, supply->ends}, 2));
	}
	return (Datum) 0;
}
