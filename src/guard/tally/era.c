/*
 * era.c
 *	  Telling whether load has come or gone without a rule's tallies hearing of it.
 *
 * Rows that pass no check are counted by the watch triggers.  A trigger that was disabled for a time has a new row in
 * the catalog, as has a view that was replaced.  None of that needs the writer to know that there are tallies, or an
 * event trigger to fire.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "rewrite/rewriteSupport.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "guard/change/locks.h"
#include "guard/change/xact_state.h"
#include "guard/tally/era.h"
#include "guard/tally/shared.h"
#include "tables/constraint/watch_triggers.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_note_write);

static bool has_removed;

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

static TransactionId
catalog_xmin(HeapTuple tuple, Oid object)
{
	TransactionId xmin;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for object %u", object);
	xmin = HeapTupleHeaderGetRawXmin(tuple->t_data);
	ReleaseSysCache(tuple);
	return xmin;
}

/* A copy of a template has its catalog rows, and can be given the OID of an earlier copy. */
static uint64
database_stamp(void)
{
	return catalog_xmin(SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId)), MyDatabaseId);
}

/* Within one transaction, a view can be replaced again without its stamp's changing. */
static bool
add_view(Oid view, Era *era)
{
	TransactionId xmin =
		catalog_xmin(SearchSysCache2(RULERELNAME, ObjectIdGetDatum(view), CStringGetDatum(ViewSelectRuleName)), view);

	era->stamp = hash_combine64(era->stamp, xmin);
	return !TransactionIdIsCurrentTransactionId(xmin);
}

/* A trigger is disabled under a lock that does not keep out the writers of other tables, so we ask for the news. */
bool
era_read(const Rule *rule, Era *era)
{
	Counters *counters = counters_of(rule->id);

	if (counters == NULL || rule->loads->can_go_stale || is_altered(rule))
		return false;
	AcceptInvalidationMessages();
	*era = (Era){.stamp = database_stamp(), .arrivals = pg_atomic_read_u64(&counters->arrivals)};
	foreach_oid (view, rule->loads->views)
		if (!add_view(view, era))
			return false;
	foreach_oid (table, rule->loads->base_tables)
		if (!add_table(rule, table, false, era))
			return false;
	foreach_oid (table, context_tables(rule))
		if (!add_table(rule, table, true, era))
			return false;
	return true;
}

bool
era_is_quiet(const Rule *rule)
{
	foreach_oid (table, context_tables(rule))
		if (context_is_changing(table))
			return false;
	return true;
}

/* A schema change that has ended by the time that its lock is tried shows in the stamp. */
bool
era_may_be_ending(const Rule *rule, const Era *era)
{
	Era now;

	foreach_oid (base, list_concat(context_tables(rule), rule->loads->base_tables))
		foreach_oid (table, table_watch(base)->tables)
			if (table_is_closed(table))
				return true;
	return !era_read(rule, &now) || !era_has_same_arrivals(era, &now);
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
	Oid relid = PG_GETARG_OID(0);
	Counters *counters = counters_of(relid);
	bool is_unchecked = SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;

	has_removed = true;
	if (table_is_context(relid))
		context_mark(relid);
	if (counters != NULL)
		pg_atomic_fetch_add_u64(is_unchecked ? &counters->arrivals : &counters->removals, 1);
	PG_RETURN_BOOL(false);
}

static void
at_transaction_event(XactEvent event, void *argument)
{
	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
		has_removed = false;
}

void
era_watch(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
}
