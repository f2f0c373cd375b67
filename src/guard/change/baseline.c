/*
 * baseline.c
 *	  The earlier states of the transaction against which an excess may be measured.
 *
 * An excess may stand if it is no worse than in a state that was acceptable.
 * The start of the transaction is one.  So is the start of a command, but only
 * if no check has run across it: a check that is deferred, or that runs inside
 * the command, may have taken room that the command has freed.
 *
 * A rollback to a savepoint undoes nothing here, which can only make checks
 * stricter.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "guard/change/baseline.h"
#include "guard/change/xact_state.h"

/* What was removed under one key has paid for an excess under another. */
typedef struct Handover
{
	Oid rule;
	uint32 from_hash;
	const Datum *from;
	const Datum *to;
	CommandId baseline;
	CommandId made;
} Handover;

static Baseline latest;
static bool is_distrusted;
static List *handovers; /* in TopTransactionContext, oldest first */

/* The first commands to begin after these checks. */
static CommandId after_last_check;
static CommandId after_last_load;
static CommandId after_earlier_checks; /* those before the latest baseline */

void
baseline_note_check(CommandId command, bool is_of_load)
{
	if (command >= after_last_check)
	{
		latest = (Baseline){command, after_last_load, false};
		after_earlier_checks = after_last_check;
	}
	else if (command < after_earlier_checks)
		latest = BASELINE_OF_TRANSACTION;
	else if (command != latest.command)
		latest = (Baseline){Min(command, latest.command), latest.loads_settled, true};

	/* Using the command id up keeps the next statement from getting it. */
	after_last_check = GetCurrentCommandId(true) + 1;
	if (is_of_load)
		after_last_load = after_last_check;
}

void
baseline_distrust_own_rows(void)
{
	is_distrusted = true;
}

Baseline
baseline_latest(void)
{
	return is_distrusted ? BASELINE_OF_TRANSACTION : latest;
}

/* Not for one from before a schema change, which may have changed the key's types. */
static bool
is_from(const Handover *handover, const Rule *rule, const Datum *key, uint32 hash)
{
	return handover->rule == rule->id && handover->from_hash == hash && key_equal(rule_key(rule), handover->from, key);
}

/* A schema change can hide removed rows, or have made those count that did not. */
bool
baseline_may_pay(const Baseline *baseline, const Rule *rule, const Datum *from, const Datum *to)
{
	uint32 from_hash = key_hash(rule_key(rule), from);
	uint32 to_hash = key_hash(rule_key(rule), to);

	if (baseline->command < last_alteration(rule->loads))
		return false;
	foreach_ptr (const Handover, handover, handovers)
	{
		if (handover->made < baseline->command)
			continue;
		if (is_from(handover, rule, from, from_hash) && !key_equal(rule_key(rule), handover->to, to))
			return false;

		/* What the key had been paid may have been passed on. */
		if (handover->baseline > baseline->command && is_from(handover, rule, to, to_hash))
			return false;
	}
	return true;
}

void
baseline_hand_over(const Baseline *baseline, const Rule *rule, const Datum *from, const Datum *to)
{
	Handover new = {
		rule->id, key_hash(rule_key(rule), from), NULL, NULL, baseline->command, GetCurrentCommandId(false)};
	MemoryContext caller;

	foreach_ptr (Handover, old, handovers)
		if (old->baseline == new.baseline && is_from(old, rule, from, new.from_hash))
		{
			old->made = new.made;
			return;
		}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	new.from = key_copy(rule_key(rule), from);
	new.to = key_copy(rule_key(rule), to);
	handovers = lappend(handovers, memcpy(palloc(sizeof(Handover)), &new, sizeof(Handover)));
	MemoryContextSwitchTo(caller);
}

bool
baseline_was_handed_over_after(const Rule *rule, const Datum *key, CommandId command)
{
	foreach_ptr (const Handover, handover, handovers)
		if (handover->baseline > command && is_from(handover, rule, key, key_hash(rule_key(rule), key)))
			return true;
	return false;
}

bool
lacks_baseline(const Rule *rule)
{
	foreach_ptr (const Handover, handover, handovers)
		if (handover->rule == rule->id)
			return true;
	return is_altered(rule);
}

static void
at_transaction_event(XactEvent event, void *argument)
{
	latest = BASELINE_OF_TRANSACTION;
	after_last_check = after_last_load = after_earlier_checks = FirstCommandId;
	is_distrusted = false;
	handovers = NIL;
}

void
baseline_watch(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
}
