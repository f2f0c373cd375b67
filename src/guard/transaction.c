/*
 * transaction.c
 *	  What the guard remembers of the transaction: forced writes and renames.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "guard/batch.h"
#include "guard/locks.h"
#include "guard/transaction.h"
#include "ledger/rights.h"

/* Something that was done to a key by a run of commands. */
typedef struct Deed
{
	SubTransactionId subtransaction;
	Oid rule;
	const Datum *key;
	const Datum *new_key; /* of a rename */
	CommandId first;
	CommandId last; /* InvalidCommandId, which is the greatest, while it goes on */
} Deed;

/* In TopTransactionContext, oldest first. */
static List *forcings;
static List *renames;

static void
remember(List **deeds, const Rule *rule, Deed deed)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Deed *kept = palloc(sizeof(Deed));

	*kept = deed;
	kept->subtransaction = GetCurrentSubTransactionId();
	kept->rule = rule->id;
	kept->key = key_copy(rule_key(rule), deed.key);
	kept->new_key = deed.new_key == NULL ? NULL : key_copy(rule_key(rule), deed.new_key);
	*deeds = lappend(*deeds, kept);
	MemoryContextSwitchTo(caller);
}

static bool
concerns(const Deed *deed, const Rule *rule, const Datum *key)
{
	return deed->rule == rule->id && key_equal(rule_key(rule), deed->key, key);
}

/* The deed of which the command was part, or NULL. */
static const Deed *
find_deed(const List *deeds, const Rule *rule, const Datum *key, CommandId command)
{
	for (int i = list_length(deeds) - 1; i >= 0; i--)
	{
		const Deed *deed = list_nth(deeds, i);

		if (deed->first <= command && command <= deed->last && concerns(deed, rule, key))
			return deed;
	}
	return NULL;
}

/* The last command that has written anything. */
static CommandId
close_command(void)
{
	CommandCounterIncrement();
	return GetCurrentCommandId(false) - 1;
}

void
force_begin(Datum instance)
{
	require_admin("force a change");

	/* Using the command id up keeps the caller's own writes out of the run. */
	(void) GetCurrentCommandId(true);
	remember(&forcings,
			 &builtin_rules()->instances,
			 (Deed){.key = &instance, .first = close_command() + 1, .last = InvalidCommandId});
}

void
force_end(void)
{
	for (int i = list_length(forcings) - 1; i >= 0; i--)
	{
		Deed *deed = list_nth(forcings, i);

		if (deed->last == InvalidCommandId)
		{
			deed->last = close_command();
			return;
		}
	}
}

bool
is_forced(const Rule *rule, const Datum *key, CommandId command)
{
	return find_deed(forcings, rule, key, command) != NULL;
}

void
rename_note(const Rule *rule, const Datum *from, const Datum *to, CommandId command)
{
	remember(&renames, rule, (Deed){.key = from, .new_key = to, .first = command + 1, .last = close_command()});
}

bool
rename_cascaded(const Rule *rule, const Datum *from, const Datum *to, CommandId command)
{
	const Deed *deed = find_deed(renames, rule, from, command);

	return deed != NULL && key_equal(rule_key(rule), deed->new_key, to);
}

static bool
concerns_any(const Deed *deed, const Rule *rule, const List *keys)
{
	ListCell *cell;

	foreach (cell, keys)
		if (concerns(deed, rule, lfirst(cell)))
			return true;
	return false;
}

/* What a trigger wrote during a rename may have come before the cascade or after it, so no name is given up. */
List *
rename_follow(const Rule *rule, const Datum *key, CommandId command)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, renames)
	{
		const Deed *deed = lfirst(cell);

		if (command <= deed->last && (concerns(deed, rule, key) || concerns_any(deed, rule, names)))
			names = lappend(names, unconstify(Datum *, deed->new_key));
	}
	return names;
}

bool
rename_is_nested(const Rule *rule, const Datum *key, CommandId command)
{
	for (int i = list_length(renames) - 1; i >= 0; i--)
	{
		const Deed *deed = list_nth(renames, i);

		if (deed->first > command + 1 && concerns(deed, rule, key))
			return true;
	}
	return false;
}

bool
rename_vacated(const Rule *rule, const Datum *key)
{
	const Datum *name = key;
	ListCell *cell;

	foreach (cell, renames)
		if (concerns(lfirst(cell), rule, name))
			name = ((const Deed *) lfirst(cell))->new_key;
	return name != key && !key_equal(rule_key(rule), name, key);
}

static List *
forget_since(List *deeds, SubTransactionId aborted)
{
	while (deeds != NIL && ((const Deed *) llast(deeds))->subtransaction >= aborted)
		deeds = list_delete_last(deeds);
	return deeds;
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent pg_attribute_unused(), void *argument pg_attribute_unused())
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	forcings = forget_since(forcings, subtransaction);
	renames = forget_since(renames, subtransaction);
	batch_forget();
	turn_end();
}

/* Each of these events comes after the deferred checks. */
static void
at_transaction_event(XactEvent event pg_attribute_unused(), void *argument pg_attribute_unused())
{
	forcings = NIL;
	renames = NIL;
	batch_forget();
	turn_end();
}

void
transaction_watch(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
}
