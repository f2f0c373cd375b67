/*
 * base_triggers.c
 *	  The triggers on the tables beneath a derived constraint.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "tables/constraint/base_triggers.h"
#include "tables/constraint/stored_triggers.h"
#include "util/catalog.h"
#include "util/spi.h"

BaseTrigger *
base_trigger_by_oid(Oid trigger)
{
	HeapTuple tuple = trigger_by_oid(trigger);
	Form_pg_trigger form = tuple == NULL ? NULL : trigger_form(tuple);
	BaseTrigger *base;

	if (form == NULL || form->tgfoid != internal_function("guard_base") || form->tgnargs != 1)
		return NULL;
	if (OidIsValid(form->tgparentid))
		return base_trigger_by_oid(form->tgparentid);
	base = palloc(sizeof(BaseTrigger));
	*base = (BaseTrigger){trigger,
						  form->tgrelid,
						  trigger_named_relation(tuple),
						  NameStr(form->tgname),
						  trigger_text(tuple, Anum_pg_trigger_tgargs),
						  TRIGGER_FOR_TRUNCATE(form->tgtype) != 0};
	return OidIsValid(base->relation) ? base : NULL;
}

List *
base_triggers_of(Oid relation)
{
	List *triggers = NIL;

	foreach_oid (trigger, dependents_in(TriggerRelationId, relation))
	{
		BaseTrigger *base = base_trigger_by_oid(trigger);

		if (base != NULL && base->trigger == trigger && base->relation == relation)
			triggers = lappend(triggers, base);
	}
	return triggers;
}

List *
base_triggers_on(Oid relid)
{
	List *triggers = NIL;

	foreach_ptr (HeapTupleData, tuple, triggers_on(relid))
	{
		BaseTrigger *base = base_trigger_by_oid(trigger_form(tuple)->oid);

		if (base != NULL)
			triggers = lappend(triggers, base);
	}
	return triggers;
}

const BaseTrigger *
base_trigger_on(const Definition *definition, Oid relid, bool on_truncate)
{
	foreach_ptr (const BaseTrigger, base, base_triggers_of(definition->relid))
		if (base->relid == relid && base->on_truncate == on_truncate && strcmp(base->token, definition->token) == 0)
			return base;
	return NULL;
}

Definition *
base_trigger_definition(const BaseTrigger *base)
{
	foreach_ptr (Definition, definition, definitions_on(base->relation, false))
		if (definition->is_derived && strcmp(definition->token, base->token) == 0)
			return definition;
	return NULL;
}

static char *
base_trigger_command(const Definition *definition, Oid relid, bool on_truncate)
{
	char *name =
		free_trigger_name(relid, on_truncate ? makeObjectName(definition->name, NULL, "truncate") : definition->name);

	return psprintf(
		"CREATE %sTRIGGER %s AFTER %s ON %s%s FOR EACH %s WHEN (true OR resched_internal.rule('of%s', %s%s))"
		" EXECUTE FUNCTION resched_internal.guard_base(%s)",
		on_truncate ? "" : "CONSTRAINT ",
		quote_identifier(name),
		on_truncate ? "TRUNCATE" : "INSERT OR UPDATE OR DELETE",
		qualified_name(relid),
		on_truncate ? "" : definition_timing(definition),
		on_truncate ? "STATEMENT" : "ROW",
		definition->supply == NULL ? "" : " supply",
		regclass_literal(definition->relid),
		definition->supply == NULL ? "" : psprintf(", %s", regclass_literal(definition->supply->relid)),
		quote_literal_cstr(definition->token));
}

void
ensure_index(Oid relid)
{
	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE || has_valid_index(relid))
		return;
	lock_own_table(relid, ShareRowExclusiveLock);
	command_run(psprintf("CREATE INDEX ON %s ((true)) WHERE false", qualified_name(relid)));
}

void
base_triggers_create(const Definition *definition, const List *tables, bool on_truncate)
{
	foreach_oid (relid, tables)
	{
		ensure_index(relid);
		if (base_trigger_on(definition, relid, on_truncate) != NULL)
			continue;
		lock_own_table(relid, ShareRowExclusiveLock);
		require_no_children(relid);
		require_no_running_write(relid);
		if ((get_rel_persistence(relid) == RELPERSISTENCE_TEMP) !=
			(get_rel_persistence(definition->relid) == RELPERSISTENCE_TEMP))
			ereport(ERROR,
					errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("a capacity constraint cannot mix temporary relations with others"));
		command_run(base_trigger_command(definition, relid, on_truncate));
	}
}
