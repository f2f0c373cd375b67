/*
 * admit.c
 *	  Which changes are debited, and which void the tallies instead.
 */
#include "postgres.h"

#include "access/xact.h"

#include "guard/tally/consult.h"

/* A command's further rows are checked faster in batches. */
#define MAX_ROWS_DEBITED 32

void
tallies_void(const Rule *rule)
{
	if (store_may_have_rule(rule->id))
		era_end(rule->id);
}

static List *
rules_loaded_by(const Change *change)
{
	List *rules = NIL;

	foreach_ptr (const KeyCheck, check, change->checks)
		if (check->added_count != 0)
			rules = lappend(rules, unconstify(Rule *, check->rule));
	foreach_ptr (const struct Derivation, derivation, change->derivations)
		rules = lappend(rules, unconstify(Rule *, derivation_rule(derivation)));
	return rules;
}

void
tallies_void_change(const Change *change)
{
	foreach_ptr (const Rule, rule, rules_loaded_by(change))
		tallies_void(rule);
}

static bool
is_late_in_command(const Change *change)
{
	static TransactionId transaction;
	static CommandId command;
	static int rows;

	if (transaction != GetTopTransactionId() || command != change->command)
		rows = 0;
	transaction = GetTopTransactionId();
	command = change->command;
	rows = Min(rows + 1, MAX_ROWS_DEBITED + 1);
	return rows > MAX_ROWS_DEBITED;
}

Admission
tallies_admit(const Change *change)
{
	foreach_ptr (const Rule, rule, change->forced_rules)
		tallies_void(rule);
	if (is_late_in_command(change))
	{
		tallies_void_change(change);
		return MUST_SCAN;
	}
	foreach_ptr (const Rule, rule, rules_loaded_by(change))
		if (store_may_have_rule(rule->id))
			return MUST_CONSULT;
	return MAY_CONSULT;
}
