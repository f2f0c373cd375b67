/*
 * add.c
 *	  Adding a constraint to a user's table or view, or replacing one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/common/args.h"
#include "api/constraint/constraint.h"
#include "guard/change/xact_state.h"
#include "guard/check/check.h"
#include "tables/constraint/call_text.h"
#include "tables/constraint/stored_triggers.h"
#include "tables/constraint/user_rules.h"
#include "tables/constraint/watch_triggers.h"
#include "util/catalog.h"
#include "util/spi.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_add_constraint);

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
			errhint("To change it, pass replace => true."));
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

/* The one of that name, or else the only one; NULL if there is none. */
static Definition *
find_replaced(Oid relid, const char *name)
{
	List *definitions = definitions_on(relid, false);

	if (name != NULL)
		return find_definition(definitions, name);
	return definitions == NIL ? NULL : constraint_named(relid, NULL);
}

static void
name_definition(Definition *definition, const char *name)
{
	List *taken = NIL;

	/* A derived constraint has its rows of pg_constraint in the schemas of its tables, which may not be its own. */
	foreach_ptr (Definition, other, definitions_on(definition->relid, false))
		taken = lappend(lappend(taken, other->name), other->token);
	if (name != NULL)
		definition->name = name_as_written(name);
	else
		definition->name = ChooseConstraintName(
			get_rel_name(definition->relid),
			definition->key_count == 0 ? NULL : get_attname(definition->relid, definition->keys[0], false),
			"capacity",
			get_rel_namespace(definition->relid),
			taken);

	/* A constraint that was renamed, or a limit trigger that was left behind, may still have the name as its token. */
	definition->token = definition->name;
	while (OidIsValid(definition->other_relid) && definition_partner(definition) != NULL)
		definition->token = psprintf("%s+", definition->token);
}

static void
create_limit_trigger(Definition *limit_trigger, const Definition *definition)
{
	if (definition_partner(definition) != NULL)
		return;
	require_no_running_write(definition->other_relid);
	limit_trigger->name = free_trigger_name(definition->other_relid, definition->name);
	limit_trigger->token = definition->token;
	command_run(definition_command(limit_trigger));
}

/*
 * Validation needs an ExclusiveLock, and taking a weaker one first would invite deadlocks.  It comes after the locks on
 * tables whose writers are checked already, as it does for those writers.
 */
static void
lock_relation(Oid relid, const char *name)
{
	const Definition *stored;

	lock_own_table(relid, AccessShareLock);
	check_guardable(relid);
	stored = name == NULL && list_length(definitions_on(relid, false)) > 1 ? NULL : find_replaced(relid, name);
	if (stored != NULL)
		constraint_lock_other_tables(stored);
	if (get_rel_relkind(relid) != RELKIND_VIEW)
		lock_own_table(relid, ExclusiveLock);
	check_guardable(relid);
}

static void
prepare_tables(const Definition *wanted, const Definition *limit_trigger)
{
	describe_definition(NULL, wanted);
	if (wanted->supply != NULL)
		describe_definition(NULL, wanted->supply);
	if (wanted->is_derived)
		derived_lock_tables(wanted, ShareRowExclusiveLock);
	lock_own_table(wanted->relid, ExclusiveLock);
	if (wanted->is_derived || expression_needs(wanted->predicate).calls_user_code)
		functions_lock_against_change();
	if (limit_trigger != NULL)
		check_guardable(limit_trigger->relid);
	remove_orphan_triggers(wanted->relid);
}

/* Makes whichever of its triggers are missing, and enables them. */
static void
complete_constraint(const Definition *stored, Definition *limit_trigger)
{
	if (limit_trigger != NULL)
		create_limit_trigger(limit_trigger, stored);
	if (stored->is_derived)
		rule_complete_triggers(rule_of_trigger(stored->trigger));
	else
		watch_triggers_create(stored->relid);
	constraint_enable(stored);
	call_texts_refresh((ObjectAddress){TriggerRelationId, stored->trigger, 0});
	note_altered_table(stored->relid);

	/* Describing the rule checks the two tables against each other, before the slow steps. */
	(void) rule_lock_tables(rule_of_trigger(stored->trigger));
	constraint_index_create(stored);
	CommandCounterIncrement();
}

static Definition *
add_new(Definition *wanted, Definition *limit_trigger, const char *name)
{
	Definition *stored;

	if (!wanted->is_derived)
		require_no_running_write(wanted->relid);
	name_definition(wanted, name);
	command_run(definition_command(wanted));
	stored = constraint_named(wanted->relid, wanted->name);
	if (get_rel_relkind(stored->relid) != RELKIND_VIEW)
		notice_uncounted_rows(stored);
	complete_constraint(stored, limit_trigger);
	return stored;
}

/* It keeps the name by which it was found, which may be that of its row in pg_constraint. */
static Definition *
replace(const Definition *old, Definition *wanted, Definition *limit_trigger, const char *name)
{
	Oid index = constraint_index(old);
	const char *kept = name == NULL || name_matches(name, old->name) ? old->name : get_constraint_name(old->constraint);
	bool fires_always = constraint_remove(old);
	Definition *stored = add_new(wanted, limit_trigger, quote_identifier(kept));

	if (fires_always)
		constraint_enable_always(stored);
	constraint_index_notice_if_idle(stored->relid, index);
	return stored;
}

Datum
resched_add_constraint(PG_FUNCTION_ARGS)
{
	Oid relid = DatumGetObjectId(required_argument(ARG(ADD_RELATION), "relation"));
	const char *name = optional_text_argument(ARG(ADD_NAME));
	Definition *wanted;
	Definition *limit_trigger;
	Definition *stored;

	lock_relation(relid, name);
	wanted = definition_from_arguments(fcinfo, relid, &limit_trigger);
	prepare_tables(wanted, limit_trigger);
	stored = flag_argument(ARG(ADD_REPLACE)) ? find_replaced(relid, name) : find_same(wanted, limit_trigger, name);
	if (stored != NULL && PG_ARGISNULL(ADD_PUBLIC_LOAD))
		wanted->public_load = stored->public_load;

	if (stored == NULL)
		stored = add_new(wanted, limit_trigger, name);
	else if (stored->public_load != wanted->public_load || !is_same_constraint(stored, wanted, limit_trigger))
		stored = replace(stored, wanted, limit_trigger, name);
	else
		complete_constraint(stored, limit_trigger);
	if (PG_ARGISNULL(ADD_VALIDATE) || PG_GETARG_BOOL(ADD_VALIDATE))
		validate_rule(rule_of_trigger(stored->trigger),
					  NIL,
					  "Mend the rows, or pass validate => false and list them with resched.violations().");
	PG_RETURN_TEXT_P(cstring_to_text(stored->name));
}
