/*
 * xact_state.c
 *	  What the guard remembers of the transaction: forced writes, its own pinning and altered tables.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "guard/change/locks.h"
#include "guard/change/xact_state.h"
#include "tables/builtin/acl.h"
#include "util/catalog.h"

/* A run of commands whose writes may exceed the capacity of one instance, or the constraints of one owner. */
typedef struct Forcing
{
	SubTransactionId subtransaction;
	const Datum *instance; /* or NULL */
	Oid user;
	CommandId first;
	CommandId last; /* InvalidCommandId, which is the greatest, while it goes on */
} Forcing;

typedef struct Alteration
{
	Oid relid;
	CommandId command; /* the latest */
} Alteration;

/* In TopTransactionContext, oldest first. */
static List *forcings;
static List *pinning_commands;
static List *alterations;

/* The last command that has written anything. */
static CommandId
close_command(void)
{
	CommandCounterIncrement();
	return GetCurrentCommandId(false) - 1;
}

static void
begin_forcing(const Datum *instance)
{
	MemoryContext caller;
	Forcing *forcing;
	CommandId first;

	/* Using the command id up keeps the caller's own writes out of the run. */
	(void) GetCurrentCommandId(true);
	first = close_command() + 1;

	caller = MemoryContextSwitchTo(TopTransactionContext);
	forcing = palloc(sizeof(Forcing));
	*forcing = (Forcing){GetCurrentSubTransactionId(), instance, GetUserId(), first, InvalidCommandId};
	forcings = lappend(forcings, forcing);
	MemoryContextSwitchTo(caller);
}

void
force_begin(Datum instance)
{
	const KeyShape *shape = rule_key(&builtin_rules()->instances);
	MemoryContext caller;

	require_admin("force a change");
	caller = MemoryContextSwitchTo(TopTransactionContext);
	begin_forcing(key_copy(shape, &instance));
	MemoryContextSwitchTo(caller);
}

void
force_begin_as_owner(void)
{
	begin_forcing(NULL);
}

void
force_end(void)
{
	for (int i = list_length(forcings) - 1; i >= 0; i--)
	{
		Forcing *forcing = list_nth(forcings, i);

		if (forcing->last == InvalidCommandId)
		{
			forcing->last = close_command();
			return;
		}
	}
}

static bool
covers(const Forcing *forcing, const Rule *rule, const TableDesc *desc, const Datum *key)
{
	if (forcing->instance == NULL && rule->kind == RULE_QUOTA)
		return desc != rule->loads && role_is_admin(forcing->user);
	if (forcing->instance == NULL)
		return rule->kind == RULE_TABLE && role_owns_table(forcing->user, rule->loads->relid);
	return rule->kind == RULE_INSTANCE && key_equal(rule_key(rule), forcing->instance, key);
}

bool
is_forced(const Rule *rule, const TableDesc *desc, const Datum *key, CommandId command)
{
	for (int i = list_length(forcings) - 1; i >= 0; i--)
	{
		const Forcing *forcing = list_nth(forcings, i);

		if (forcing->first <= command && command <= forcing->last && covers(forcing, rule, desc, key))
			return true;
	}
	return false;
}

void
note_pinning_command(void)
{
	MemoryContext caller;

	CommandCounterIncrement();
	caller = MemoryContextSwitchTo(TopTransactionContext);
	pinning_commands = lappend_int(pinning_commands, (int) GetCurrentCommandId(false));
	MemoryContextSwitchTo(caller);
}

bool
is_pinning_command(CommandId command)
{
	return list_member_int(pinning_commands, (int) command);
}

static Alteration *
alteration_of(Oid relid)
{
	foreach_ptr (Alteration, alteration, alterations)
		if (alteration->relid == relid)
			return alteration;
	return NULL;
}

/* A rollback to a savepoint does not undo this, which can only make checks stricter. */
void
note_altered_table(Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Alteration *alteration = alteration_of(relid);

	if (alteration == NULL)
		alterations = lappend(alterations, alteration = palloc(sizeof(Alteration)));
	*alteration = (Alteration){relid, GetCurrentCommandId(false)};
	MemoryContextSwitchTo(caller);
}

CommandId
last_alteration(const TableDesc *desc)
{
	CommandId last = FirstCommandId;

	foreach_oid (table, desc->base_tables)
	{
		if (alteration_of(table) != NULL)
			last = Max(last, alteration_of(table)->command);
		if (is_newly_rewritten(table))
			last = Max(last, last_altering_command(table));
	}
	return last;
}

/*
 * Its rows then look added, so their removal leaves no trace.  The event trigger is told only of the relation that was
 * named, which may be the table's type.
 */
static bool
has_rewritten_supply(const TableDesc *desc)
{
	foreach_oid (table, desc->supplies ? desc->base_tables : NIL)
		if (is_newly_rewritten(table))
			return true;
	return false;
}

bool
is_altered(const Rule *rule)
{
	const TableDesc *descs[] = {rule->loads, rule->bounds, rule->devices, rule->owners};

	for (size_t i = 0; i < lengthof(descs); i++)
	{
		if (descs[i] == NULL)
			continue;
		if (has_rewritten_supply(descs[i]))
			return true;
		foreach_ptr (const Alteration, alteration, alterations)
			if (alteration->relid == descs[i]->relid || list_member_oid(descs[i]->base_tables, alteration->relid))
				return true;
	}
	return false;
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction, SubTransactionId parent, void *argument)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	while (forcings != NIL && ((const Forcing *) llast(forcings))->subtransaction >= subtransaction)
		forcings = list_delete_last(forcings);
	turn_end();
}

/* Each of these events comes after the deferred checks. */
static void
at_transaction_event(XactEvent event, void *argument)
{
	forcings = NIL;
	pinning_commands = NIL;
	alterations = NIL;
	turn_end();
}

void
transaction_watch(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
}
