/*
 * rename.c
 *	  A change of a parent's key, which its rows follow by a foreign key.
 *
 * A rename must not be refused for an old excess, so the rows that follow it
 * are not checked as moves.  But the new name may have rows of its own, and
 * the same statement, or its triggers, may change rows while their parent is
 * elsewhere.  Rather than tell all those apart, we compare what the old name
 * had before the statement with what the new one has now.
 */
#include "postgres.h"

#include "guard/rename.h"
#include "guard/transaction.h"
#include "ledger/env.h"

/* Ends the reading. */
static const Account *
read_all_time(const Rule *rule, Reading *reading, Dimensions *dimensions, const Datum *key)
{
	const Account *account;

	reading->pins = PINS_ALL;
	reading->unlimited_loads = true;
	account = account_read(rule, reading, dimensions, key, SPAN_ALWAYS);
	reading_end(reading);
	return account;
}

static Tightening
compare_names(const Rule *rule, const Datum *from, const Datum *to, CommandId command)
{
	Dimensions *dimensions = dimensions_create(&server_env);
	Reading then = reading_begin_before(command);
	const Account *before = read_all_time(rule, &then, dimensions, from);
	Reading now = reading_begin_in_flight();
	const Account *after = read_all_time(rule, &now, dimensions, to);

	if (after->opaque_writer != NO_WRITER)
		return TIGHTENED_BY_LOAD;
	return tightening_between(&before->timeline, &after->timeline);
}

/* Its check judges nothing then, even if a trigger has since given it a limit. */
static bool
has_null_limit(const Rule *rule, const Version *parent)
{
	return rule->parent == rule->bounds && parent->nulls[rule->bounds->amount];
}

bool
rename_accept(const Change *change, const Rule *rule)
{
	Version old;
	Version new;
	Tightening tightening;

	if (!change_version(change, rule->parent, STANDING_REMOVED, &old) ||
		!change_version(change, rule->parent, STANDING_ADDED, &new) ||
		key_equal(rule_key(rule), old.values, new.values))
		return false;

	/* There would be nothing left under the new name to compare. */
	if (rename_is_nested(rule, new.values, change->command))
		return false;

	/* This is a look like any other: whoever publishes after it must heed the new name's limit. */
	claim_take();
	tightening = compare_names(rule, old.values, new.values, change->command);
	if (tightening == NOT_TIGHTENED || (tightening == TIGHTENED_BY_BOUND && !has_null_limit(rule, &new)))
		rename_note(rule, old.values, new.values, change->command);
	return tightening == NOT_TIGHTENED;
}
