/*
 * user_triggers.c
 *	  The triggers of constraints on users' own tables.
 *
 * A table's constraints that cannot be deferred are one check, made by the
 * first of their triggers to fire.  As separate checks, a row could wait in
 * one for a row that waits for it in another.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "guard/check/check.h"
#include "guard/triggers/triggers.h"
#include "tables/builtin/acl.h"
#include "tables/constraint/user_rules.h"
#include "util/version_check.h"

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

	/* Copied first, since looking up a rule may rebuild the relcache entry. */
	for (int i = 0; i < triggers->numtriggers; i++)
		if (triggers->triggers[i].tgfoid == fired->tg_trigger->tgfoid && is_enabled(&triggers->triggers[i]))
			siblings = lappend_oid(siblings, triggers->triggers[i].tgoid);
	foreach_oid (sibling, siblings)
	{
		bool is_own = sibling == fired->tg_trigger->tgoid;
		const Rule *rule = is_own ? own : rule_of_trigger(sibling);

		if (rule == NULL || mark_space(rule) != mark_space(own))
			continue;
		if (rules == NIL && !is_own)
			return NIL;
		rules = lappend(rules, unconstify(Rule *, rule));
	}
	return rules;
}

/* Others do not search a partition that this transaction has attached, so they would miss its rows. */
static void
lock_for_check(const Rule *rule, const TableDesc *desc, Oid relid)
{
	const Leaf *leaf = desc->is_partitioned ? desc_leaf(desc, relid) : NULL;

	if (leaf != NULL && leaf->attached_by == GetTopTransactionId())
		checks_lock_out(rule);
	else
		checks_lock(rule);
}

/* The foreign key checks every other write, if only at commit. */
static bool
keeps_committed_key(const TriggerData *trigger, const Change *change, const KeyCheck *check)
{
	RowVersion old;

	if (change->old_row == NULL ||
		TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmin(trigger->tg_trigtuple->t_data)))
		return false;
	(void) change_version(change, check->desc, ROW_OWN_DELETE, &old);
	return memchr(old.nulls, true, check->desc->key.count) == NULL &&
		   key_equal(&check->desc->key, old.values, check->key);
}

/* One that is being renamed counts, since the row is about to follow it. */
static bool
has_parent_row(const KeyCheck *check)
{
	ReadView view = view_begin_in_flight();
	bool exists = key_exists(rule_current(check->rule), &view, check->key);

	view_end(&view);
	return exists || key_later_names(check->rule, check->key) != NIL;
}

/* A key with no parent row has no limit.  A row can outlive its parent, as when a trigger skips a cascade's delete. */
static void
require_limit_row(const TriggerData *trigger, const Change *change, const KeyCheck *check)
{
	const Rule *rule = check->rule;

	if (rule->bounds == NULL || check->desc != rule->loads)
		return;
	if (rule->lacks_foreign_key)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("constraint \"%s\" has lost its foreign key to table \"%s\"",
					   rule->name,
					   get_rel_name(rule->bounds->relid)),
				errhint("Add the foreign key again, or call resched.drop_constraint()."));
	if (!change->is_superseded && keeps_committed_key(trigger, change, check) && !has_parent_row(check))
		ereport(ERROR,
				errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
				errmsg("row of table \"%s\" cannot grow, since its key is not in table \"%s\"",
					   get_rel_name(rule->loads->relid),
					   get_rel_name(rule->bounds->relid)),
				errtableconstraint(change->table, rule->name));
}

static void
guard_table(FunctionCallInfo fcinfo, bool of_limit)
{
	TriggerData *trigger = trigger_fired(fcinfo, TRIGGER_EVENT_AFTER | TRIGGER_EVENT_ROW);
	Change change = change_begin(trigger);
	const Rule *own;
	List *rules;

	if (may_be_restoring() && is_being_restored(table_of_trigger(trigger->tg_trigger->tgoid)))
		return;
	own = rule_of_trigger(trigger->tg_trigger->tgoid);
	if (own == NULL)
		return;
	change.marks.space = mark_space(own);
	rules = rules_to_check(trigger, own);
	foreach_ptr (const Rule, rule, rules)
	{
		const TableDesc *desc = of_limit ? rule->bounds : rule->loads;

		lock_for_check(rule, desc, RelationGetRelid(change.table));
		change_add_rule(&change, rule, desc);
	}
	foreach_ptr (const KeyCheck, check, change.checks)
		require_limit_row(trigger, &change, check);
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

/* A call of this is how a constraint is stored; see tables/constraint/definition.h. */
Datum
resched_rule(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(true);
}
