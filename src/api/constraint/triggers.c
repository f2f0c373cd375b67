/*
 * triggers.c
 *	  The triggers that make up a constraint on a user's table, taken together.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/builtins.h"

#include "api/constraint/constraint.h"
#include "tables/constraint/base_triggers.h"
#include "tables/constraint/stored_triggers.h"
#include "tables/derived/branches.h"
#include "util/catalog.h"
#include "util/spi.h"

/* Not from its description, which is refused while a table has an owner that the view does not. */
static List *
tables_beneath(const Definition *definition)
{
	List *tables = NIL;

	foreach_ptr (const Branch, branch, definition == NULL ? NIL : branches_of(NULL, definition->relid, NULL))
		foreach_ptr (const RangeTblEntry, member, branch->members)
			tables = list_append_unique_oid(tables, member->relid);
	return tables;
}

/* In the order in which a writer takes its locks: first the table that it writes, and then the relation. */
void
derived_lock_tables(const Definition *definition, LOCKMODE mode)
{
	foreach_oid (relid, list_concat_copy(tables_beneath(definition), tables_beneath(definition->supply)))
		lock_own_table(relid, mode);
}

static List *
add_idle(List *idle, const Definition *definition, const List *tables, bool on_truncate)
{
	foreach_oid (relid, tables)
	{
		const BaseTrigger *base = base_trigger_on(definition, relid, on_truncate);
		IdleTrigger *missing = palloc(sizeof(IdleTrigger));

		*missing = (IdleTrigger){relid, NULL};
		idle = base == NULL ? lappend(idle, missing) : list_concat(idle, idle_triggers(base->trigger));
	}
	return idle;
}

static const Definition *
limit_trigger_of(const Definition *definition)
{
	return OidIsValid(definition->other_relid) ? definition_partner(definition) : NULL;
}

List *
constraint_triggers(const Definition *definition)
{
	const Definition *limit_trigger = limit_trigger_of(definition);
	List *triggers = list_make1_oid(definition->trigger);

	foreach_ptr (const BaseTrigger, base, definition->is_derived ? base_triggers_of(definition->relid) : NIL)
		if (strcmp(base->token, definition->token) == 0)
			triggers = lappend_oid(triggers, base->trigger);
	return limit_trigger == NULL ? triggers : lappend_oid(triggers, limit_trigger->trigger);
}

List *
constraint_idle_triggers(const Definition *definition)
{
	const Definition *limit_trigger = limit_trigger_of(definition);
	List *supply;

	if (!definition->is_derived)
		return list_concat(idle_triggers(definition->trigger),
						   limit_trigger == NULL ? NIL : idle_triggers(limit_trigger->trigger));
	supply = tables_beneath(definition->supply);
	return add_idle(
		add_idle(NIL, definition, list_union_oid(tables_beneath(definition), supply), false), definition, supply, true);
}

static void
enable_trigger(Oid relid, const char *name, const char *when)
{
	command_run(
		psprintf("ALTER TABLE ONLY %s ENABLE %sTRIGGER %s", qualified_name(relid), when, quote_identifier(name)));
}

void
constraint_enable(const Definition *definition)
{
	List *idle = constraint_idle_triggers(definition);

	foreach_ptr (const IdleTrigger, trigger, idle)
		if (trigger->name != NULL)
			enable_trigger(trigger->relid, trigger->name, "");
	if (idle != NIL)
		ereport(NOTICE, errmsg("constraint \"%s\" was disabled, and is enabled again", definition->name));
}

void
constraint_enable_always(const Definition *definition)
{
	List *triggers = constraint_triggers(definition);

	for (int i = definition->is_derived ? 1 : 0; i < list_length(triggers); i++)
	{
		Form_pg_trigger form = trigger_form(trigger_by_oid(list_nth_oid(triggers, i)));

		enable_trigger(form->tgrelid, NameStr(form->tgname), "ALWAYS ");
		triggers = list_concat(triggers, trigger_clones(form->oid));
	}
}
