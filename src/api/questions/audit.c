/*
 * audit.c
 *	  Wherever a capacity or a quota is exceeded, or a booking is on an instance that is kept for others.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/memutils.h"

#include "algo/timeline/entry_index.h"
#include "api/common/args.h"
#include "api/common/srf.h"
#include "tables/builtin/acl.h"
#include "tables/builtin/gauges.h"
#include "tables/builtin/keepers.h"
#include "tables/read/violations.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_audit);

static NullableDatum
holders_cell(const Timeline *timeline, const Excess *excess)
{
	int64 *ids;
	int count = excess_holders(timeline, excess->span, excess->dimension, &ids);

	count = keep_visible_bookings(builtin_rules(), ids, count);
	return CELL(ids_to_array(ids, count));
}

static void
add_excess(const Rows *rows, const KeyTimeline *kt, EntryIndex *index, Excess excess)
{
	excess_count_occupants(&excess);
	ROWS_ADD(rows,
			 CELL(kt->key[0]),
			 text_cell(dimension_name(kt->timeline.dimensions, excess.dimension)),
			 window_cell(excess.span),
			 amount_cell(excess.capacity),
			 amount_cell(excess.used),
			 holders_cell(entry_index_search(index, excess.span), &excess),
			 NULL_CELL);
}

/* One row for each, from those that the caller can see. */
static void
add_strangers(const Rows *rows, const ReadView *view, Datum instance, Span span)
{
	static Statement live = {.sql =
								 "SELECT id, owner, during OPERATOR(pg_catalog.*) $2 FROM resched.overlapping($2, $1)"
								 " WHERE state OPERATOR(pg_catalog.<>) 'blocked' ORDER BY during, id",
							 .keep = true};
	QueryResult found = QUERY_RUN(&live, {TEXTOID, instance, false}, {TSTZRANGEOID, window_cell(span).value, false});

	for (int i = 0; i < found.count; i++)
	{
		int64 id = DatumGetInt64(result_cell(&found, i, 0).value);

		if (!owner_may_have(view, result_cell(&found, i, 1).value, instance))
			ROWS_ADD(rows,
					 CELL(instance),
					 text_cell("owners"),
					 result_cell(&found, i, 2),
					 amount_cell(0),
					 amount_cell(AMOUNT_ONE),
					 CELL(ids_to_array(&id, 1)),
					 result_cell(&found, i, 1));
	}
}

static void
audit_instances(const Rows *rows, ReadView view, Span span)
{
	Fleet fleet = fleet_select(&WHOLE_FLEET);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched instance", ALLOCSET_DEFAULT_SIZES);

	view.pins = PINS_ALL;
	view.shows_unpinned = true;
	foreach_ptr (const KeyTimeline, kt, fleet_read(&fleet, &view, NULL, span))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		Excesses excesses = excesses_present(&kt->timeline, span);
		EntryIndex index = entry_index_create(&kt->timeline, excesses.count);

		for (int i = 0; i < excesses.count; i++)
			add_excess(rows, kt, &index, excesses.items[i]);

		/* An instance's owners say nothing of the past. */
		if (span.end > view.clock && instance_is_kept(&view, kt->key[0]))
			add_strangers(rows, &view, kt->key[0], (Span){Max(span.start, view.clock), span.end});
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
}

static void
add_excess_of_owner(const KeyTimeline *kt, const Excess *excess, void *rows)
{
	const Gauge *gauge = ledger_gauge(ledger_of(kt), excess->dimension);

	if (may_see_figures(kt->rule, kt->view, kt->key))
		ROWS_ADD((const Rows *) rows,
				 NULL_CELL,
				 text_cell(psprintf("%s%s", gauge_in_words(gauge), excess->is_budget ? " hours" : "")),
				 window_cell(excess->span),
				 amount_cell(excess->capacity),
				 excess->used >= AMOUNT_LIMIT ? NULL_CELL : amount_cell(excess->used),
				 holders_cell(&kt->timeline, excess),
				 CELL(kt->key[0]));
}

/* (during) */
Datum
resched_audit(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	ReadView view = view_of_statement();
	Span span = future_argument(ARG(0), view.clock);

	audit_instances(&rows, view, span);
	visit_violations(&builtin_rules()->accounts, &view, span, add_excess_of_owner, &rows);
	return (Datum) 0;
}
