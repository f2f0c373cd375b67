/*
 * user_triggers.c
 *	  The triggers of constraints on users' own tables.
 *
 * A table's constraints that cannot be deferred are one check, made by the
 * first of their triggers to fire.  As separate checks, a row could wait in
 * one for a row that waits for it in another.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "guard/check/check.h"
#include "guard/tally/era.h"
#include "guard/triggers/triggers.h"
#include "tables/builtin/acl.h"
#include "tables/constraint/user_rules.h"
#include "util/catalog.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_guard_rows);
VERSIONED_FUNCTION(resched_guard_limit);
VERSIONED_FUNCTION(resched_guard_base);
VERSIONED_FUNCTION(resched_rule);

/* The mode may have changed since the row was written, so only of a trigger that is enabled alike is this known. */
static bool
was_queued_too(const Trigger *trigger, const TriggerData *fired)
{
	return trigger->tgenabled == fired->tg_trigger->tgenabled;
}

static bool
is_enabled(const Trigger *trigger, const TriggerData *fired)
{
	if (was_queued_too(trigger, fired))
		return true;
	if (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
		return trigger->tgenabled == TRIGGER_FIRES_ON_REPLICA || trigger->tgenabled == TRIGGER_FIRES_ALWAYS;
	return trigger->tgenabled == TRIGGER_FIRES_ON_ORIGIN || trigger->tgenabled == TRIGGER_FIRES_ALWAYS;
}

/* Checks that heed each other's marks are in one space.  No OID is this low, and the built-in tables have 0. */
#define IMMEDIATE_SPACE 1

/* What one of our triggers on a table stands for. */
typedef struct Duty
{
	const Rule *rule;	   /* NULL if its constraint is gone, or is being restored */
	const TableDesc *desc; /* NULL if the rule is derived */
	Oid table;			   /* that the trigger was made on */
} Duty;

static bool
is_guard(const Trigger *trigger)
{
	return TRIGGER_FOR_ROW(trigger->tgtype) && OidIsValid(trigger->tgconstraint) && trigger->tgnargs > 0 &&
		   (trigger->tgfoid == internal_function("guard_rows") || trigger->tgfoid == internal_function("guard_limit") ||
			trigger->tgfoid == internal_function("guard_base"));
}

static bool
skips_check(Oid table)
{
	if (!is_being_restored(table))
		return false;
	era_end(table);
	return true;
}

static Duty
duty_of(const Trigger *trigger)
{
	Duty duty = {0};

	if (trigger->tgfoid == internal_function("guard_base"))
		duty.rule = rule_of_base_trigger(trigger->tgoid, &duty.table);
	else if (!(may_be_restoring() && skips_check(table_of_trigger(trigger->tgoid))))
		duty.rule = rule_of_trigger(trigger->tgoid);
	if (duty.rule != NULL && duty.rule->loads->derived == NULL)
		duty.desc = trigger->tgfoid == internal_function("guard_limit") ? duty.rule->bounds : duty.rule->loads;
	else if (duty.rule != NULL && skips_check(duty.table))
		duty.rule = NULL;
	return duty;
}

/* Those of foreign keys are passed over first.  Before PostgreSQL 15, a partition's clone is internal too. */
static bool
fires_too(const Trigger *trigger, const TriggerData *fired)
{
	return !trigger->tgdeferrable && (!trigger->tgisinternal || trigger->tgisclone) && is_enabled(trigger, fired) &&
		   (TRIGGER_FIRED_BY_DELETE(fired->tg_event) ? TRIGGER_FOR_DELETE(trigger->tgtype) : true) &&
		   (trigger->tgfoid == fired->tg_trigger->tgfoid ? TRIGGER_FOR_ROW(trigger->tgtype) : is_guard(trigger));
}

/* The Triggers to check together; none if an earlier one is certain to have done so. */
static List *
triggers_to_check(const TriggerData *fired)
{
	const TriggerDesc *all = fired->tg_relation->trigdesc;
	int count;
	Trigger *triggers;
	List *together = NIL;
	bool is_earlier = true;

	if (fired->tg_trigger->tgdeferrable)
		return list_make1(fired->tg_trigger);

	/* The running statement may have dropped them all. */
	if (all == NULL)
		return NIL;
	count = all->numtriggers;

	/* Copied, since looking up a rule may rebuild the relcache entry.  Nothing that they point to may be used. */
	triggers = memcpy(palloc(count * sizeof(Trigger)), all->triggers, count * sizeof(Trigger));
	for (Trigger *trigger = triggers; trigger < triggers + count; trigger++)
	{
		is_earlier &= trigger->tgoid != fired->tg_trigger->tgoid;
		if (!fires_too(trigger, fired))
			continue;
		if (is_earlier && was_queued_too(trigger, fired))
			return NIL;
		together = lappend(together, trigger);
	}
	return together;
}

static bool
is_in_new_partition(const Duty *duty, Oid relid)
{
	const Leaf *leaf = duty->desc != NULL && duty->desc->is_partitioned ? desc_leaf(duty->desc, relid) : NULL;

	foreach_oid (table, duty->desc != NULL || relid == duty->table ? NIL : lcons_oid(relid, table_ancestors(relid)))
		if (is_newly_attached(table))
			return true;
	return leaf != NULL && leaf->attached_by == GetTopTransactionId();
}

/* Others do not search a partition that this transaction has attached, so they would miss its rows. */
static void
lock_for_check(const Duty *duty, Oid relid)
{
	if (is_in_new_partition(duty, relid))
		checks_lock_out(duty->rule);
	else
		checks_lock(duty->rule);
}

/* The foreign key checks every other write, if only at commit. */
static bool
keeps_committed_key(const Change *change, const KeyCheck *check)
{
	RowVersion old;

	if (!change->replaces_committed)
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
	return exists || key_was_renamed(check->rule, check->key);
}

/* A key with no parent row has no limit.  A row can outlive its parent, as when a trigger skips a cascade's delete. */
static void
require_limit_row(const Change *change, const KeyCheck *check)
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
	if (!change->is_superseded && keeps_committed_key(change, check) && !has_parent_row(check))
		ereport(ERROR,
				errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
				errmsg("row of table \"%s\" cannot grow, since its key is not in table \"%s\"",
					   get_rel_name(rule->loads->relid),
					   get_rel_name(rule->bounds->relid)),
				errtableconstraint(change->table, rule->name));
}

/*
 * A view may name a partition beside its table.  Their triggers fire apart if they are deferrable, but a mark hides
 * the row under both names.
 */
static List *
tables_to_check(const Trigger *trigger, const Duty *duty, Relation table)
{
	if (!trigger->tgdeferrable || !table->rd_rel->relispartition)
		return list_make1_oid(duty->table);
	return lcons_oid(RelationGetRelid(table), table_ancestors(RelationGetRelid(table)));
}

static void
guard_table(FunctionCallInfo fcinfo)
{
	TriggerData *trigger = trigger_fired(fcinfo, TRIGGER_EVENT_AFTER | TRIGGER_EVENT_ROW);
	Change change = change_begin(trigger);

	foreach_ptr (const Trigger, sibling, triggers_to_check(trigger))
	{
		Duty duty = duty_of(sibling);

		if (duty.rule == NULL)
			continue;
		change.marks.space = sibling->tgdeferrable ? duty.rule->id : IMMEDIATE_SPACE;
		lock_for_check(&duty, RelationGetRelid(change.table));
		if (duty.desc != NULL)
			change_add_rule(&change, duty.rule, duty.desc);
		else
			foreach_oid (table, tables_to_check(sibling, &duty, change.table))
				change_add_derived(&change, duty.rule, table);
	}
	foreach_ptr (const KeyCheck, check, change.checks)
		require_limit_row(&change, check);
	check_change(&change);
}

/* AFTER each insert or update of the table whose rows are the load. */
Datum
resched_guard_rows(PG_FUNCTION_ARGS)
{
	guard_table(fcinfo);
	return PointerGetDatum(NULL);
}

/* AFTER each insert or update of the table that has the limit. */
Datum
resched_guard_limit(PG_FUNCTION_ARGS)
{
	guard_table(fcinfo);
	return PointerGetDatum(NULL);
}

/* AFTER each row of a table beneath a derived constraint, and AFTER TRUNCATE of one beneath its supply. */
Datum
resched_guard_base(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (const TriggerData *) fcinfo->context;
	const Rule *rule;
	Oid table;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		guard_table(fcinfo);
	else if ((rule = rule_of_base_trigger(trigger->tg_trigger->tgoid, &table)) != NULL && rule->bounds != NULL &&
			 list_member_oid(rule->bounds->base_tables, table))
		validate_rule(rule, NIL, "Move or cancel the bookings first, or truncate their table in the same statement.");
	return PointerGetDatum(NULL);
}

/* A call of this is how a constraint is stored; see tables/constraint/definition.h. */
Datum
resched_rule(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(true);
}
