/*
 * era.c
 *	  Telling whether load has come or gone without a rule's tallies hearing of it.
 *
 * Rows that pass no check are counted by the watch triggers, and a trigger that was disabled for a time has a new row
 * in the catalog.  Neither needs the writer to know that there are tallies.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "utils/inval.h"

#include "guard/change/xact_state.h"
#include "guard/tally/era.h"
#include "guard/tally/shared.h"
#include "tables/constraint/watch_triggers.h"
#include "util/trigger.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_note_write);

/* Not versioned, since a refusal would stop every schema change. */
PG_FUNCTION_INFO_V1(resched_note_command);

static bool has_removed;
static bool has_unchecked_command;

/* What a booking is charged depends on these. */
static List *
context_tables(const Rule *rule)
{
	List *tables;

	if (rule->kind != RULE_QUOTA)
		return NIL;
	tables = list_make3_oid(rule->bounds->relid, rule->instances->bounds->relid, rule->instances->devices->relid);
	return rule->owners == NULL ? tables : lappend_oid(tables, rule->owners->relid);
}

static bool
add_table(const Rule *rule, Oid relid, bool is_context, Era *era)
{
	const TableWatch *watch = table_watch(relid);
	Counters *counters = counters_of(relid);

	era->stamp = hash_combine64(era->stamp, watch->stamp);
	era->arrivals += pg_atomic_read_u64(&counters->arrivals);
	*(is_context ? &era->arrivals : &era->removals) += pg_atomic_read_u64(&counters->removals);
	return table_watch_covers(watch, rule->definition);
}

/* A trigger is disabled under a lock that does not keep out the writers of other tables, so we ask for the news. */
bool
era_read(const Rule *rule, Era *era)
{
	Counters *counters = counters_of(rule->id);

	if (counters == NULL || is_altered(rule))
		return false;
	AcceptInvalidationMessages();
	*era = (Era){.arrivals = pg_atomic_read_u64(&counters->arrivals)};
	foreach_oid (table, rule->loads->base_tables)
		if (!add_table(rule, table, false, era))
			return false;
	foreach_oid (table, context_tables(rule))
		if (!add_table(rule, table, true, era))
			return false;
	return true;
}

/* A writer keeps its lock until it has ended. */
static bool
has_writer(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	bool found = CheckRelationLockedByMe(table, RowExclusiveLock, true) || !ConditionalLockRelation(table, ShareLock);

	if (!found)
		UnlockRelation(table, ShareLock);
	table_close(table, NoLock);
	return found;
}

bool
era_is_quiet(const Rule *rule)
{
	foreach_oid (table, context_tables(rule))
		if (has_writer(table))
			return false;
	return true;
}

bool
era_saw_own_removal(void)
{
	return has_removed;
}

void
era_end(Oid rule_or_table)
{
	Counters *counters = counters_of(rule_or_table);

	if (counters != NULL)
		pg_atomic_fetch_add_u64(&counters->arrivals, 1);
}

/*
 * (relation), as the condition of the watch triggers.  A condition is evaluated as soon as the row is written, so no
 * check can come in between, as it could before a trigger fires.
 */
Datum
resched_note_write(PG_FUNCTION_ARGS)
{
	Counters *counters = counters_of(PG_GETARG_OID(0));
	bool is_unchecked = SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;

	has_removed = true;
	if (counters != NULL)
		pg_atomic_fetch_add_u64(is_unchecked ? &counters->arrivals : &counters->removals, 1);
	PG_RETURN_BOOL(false);
}

static void
end_all_eras(void)
{
	for (int i = 0; i < SHARED_COUNTERS && counters_numbered(i) != NULL; i++)
		pg_atomic_fetch_add_u64(&counters_numbered(i)->arrivals, 1);
}

/* ON ddl_command_end in replica mode, where nothing checks whether a view or a function now has other rows count. */
Datum
resched_note_command(PG_FUNCTION_ARGS)
{
	(void) event_fired(fcinfo);
	has_unchecked_command = true;
	end_all_eras();
	PG_RETURN_VOID();
}

static void
at_transaction_event(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		return;
	if (event == XACT_EVENT_COMMIT && has_unchecked_command)
		end_all_eras();
	has_removed = has_unchecked_command = false;
}

void
era_watch(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
}
