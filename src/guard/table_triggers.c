/*
 * table_triggers.c
 *	  The triggers of constraints on users' own tables.
 *
 * A table's constraints that cannot be deferred are one check, made by the
 * first of their triggers to fire.  As separate checks, a row could wait in
 * one for a row that waits for it in another.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "guard/check.h"
#include "guard/rename.h"
#include "guard/triggers.h"
#include "ledger/constraint.h"
#include "ledger/rights.h"
#include "ledger/version.h"

VERSIONED_FUNCTION(resched_guard_rows);
VERSIONED_FUNCTION(resched_guard_limit);
VERSIONED_FUNCTION(resched_rule);

static bool
is_enabled(const Trigger *trigger)
{
	if (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
		return trigger->tgenabled == TRIGGER_FIRES_ON_REPLICA || trigger->tgenabled == TRIGGER_FIRES_ALWAYS;
	return trigger->tgenabled == TRIGGER_FIRES_ON_ORIGIN || trigger->tgenabled == TRIGGER_FIRES_ALWAYS;
}

/* Checks that heed each other's marks are in one space. */
static Oid
mark_space(const Rule *rule)
{
	return rule->definition->deferrable ? rule->id : rule->loads->relid;
}

/* The rules to check together; none if an earlier trigger has done so. */
static List *
rules_to_check(const TriggerData *fired, const Rule *own)
{
	const TriggerDesc *triggers = fired->tg_relation->trigdesc;
	List *siblings = NIL;
	List *rules = NIL;
	ListCell *cell;

	/* Copied first, since looking up a rule may rebuild the relcache entry. */
	for (int i = 0; i < triggers->numtriggers; i++)
		if (triggers->triggers[i].tgfoid == fired->tg_trigger->tgfoid && is_enabled(&triggers->triggers[i]))
			siblings = lappend_oid(siblings, triggers->triggers[i].tgoid);
	foreach (cell, siblings)
	{
		bool is_own = lfirst_oid(cell) == fired->tg_trigger->tgoid;
		const Rule *rule = is_own ? own : rule_of_trigger(lfirst_oid(cell));

		if (rule == NULL || mark_space(rule) != mark_space(own))
			continue;
		if (rules == NIL && !is_own)
			return NIL;
		rules = lappend(rules, unconstify(Rule *, rule));
	}
	return rules;
}

static bool
was_truncated_in_transaction(Relation table)
{
#if PG_VERSION_NUM >= 160000
	return table->rd_firstRelfilelocatorSubid != InvalidSubTransactionId;
#else
	return table->rd_firstRelfilenodeSubid != InvalidSubTransactionId;
#endif
}

static bool
owns_table_and_ancestors(Oid relid)
{
	List *ancestors = get_partition_ancestors(relid);
	ListCell *cell;

	foreach (cell, ancestors)
		if (!owns_table(lfirst_oid(cell)))
			return false;
	return owns_table(relid);
}

/*
 * A parallel restore creates a table's triggers after loading it, but does not
 * wait for its partitions, each of which it truncates and fills.  Refusing an
 * old excess then would lose the partition.  Anyone can claim to be pg_restore,
 * so this is only for whoever could drop the constraint anyway.
 */
static bool
is_partition_being_restored(Relation table)
{
	return table->rd_rel->relispartition && was_truncated_in_transaction(table) &&
		   strcmp(application_name, "pg_restore") == 0 && owns_table_and_ancestors(RelationGetRelid(table));
}

static void
guard_table(FunctionCallInfo fcinfo, bool of_limit)
{
	TriggerData *trigger = trigger_fired(fcinfo, TRIGGER_EVENT_AFTER | TRIGGER_EVENT_ROW);
	const Rule *own =
		is_partition_being_restored(trigger->tg_relation) ? NULL : rule_of_trigger(trigger->tg_trigger->tgoid);
	Change change = change_begin(trigger);
	List *rules;
	ListCell *cell;

	if (own == NULL)
		return;
	change.marks.space = mark_space(own);
	rules = rules_to_check(trigger, own);
	foreach (cell, rules)
	{
		const Rule *rule = lfirst(cell);

		if (!of_limit)
			change_add_rule(&change, rule, rule->loads);
		else if (!rule->follows_renames || !rename_accept(&change, rule))
			change_add_rule(&change, rule, rule->bounds);
	}
	check_change(&change);
}

/* AFTER each insert or update of the table whose rows are the load. */
Datum
resched_guard_rows(PG_FUNCTION_ARGS)
{
	guard_table(fcinfo, false);
	return PointerGetDatum(NULL);
}

/* AFTER each insert or update of the table that has the limit. */
Datum
resched_guard_limit(PG_FUNCTION_ARGS)
{
	guard_table(fcinfo, true);
	return PointerGetDatum(NULL);
}

/* A call of this is how a constraint is stored; see ledger/definition.h. */
Datum
resched_rule(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(true);
}
