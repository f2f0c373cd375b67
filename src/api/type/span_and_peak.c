/*
 * span_and_peak.c
 *	  Building windows, and the peak of amounts over them.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "api/common/args.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_span);
VERSIONED_FUNCTION(resched_peak_add);
VERSIONED_FUNCTION(resched_peak_final);

/* (starts, ends) */
Datum
resched_span(PG_FUNCTION_ARGS)
{
	Instant starts = DatumGetTimestampTz(required_argument(ARG(0), "starts"));
	Span span = {starts, PG_ARGISNULL(1) ? instant_shift(starts, USECS_PER_HOUR) : PG_GETARG_TIMESTAMPTZ(1)};

	require_valid(!span_is_empty(span), "window is empty", "Give a window that ends after it starts.");
	PG_RETURN_DATUM(span_to_range(span, TIME_TIMESTAMPTZ));
}

/* (timeline, during, resources).  Like other aggregates, it passes over nulls. */
Datum
resched_peak_add(PG_FUNCTION_ARGS)
{
	Timeline *timeline = PG_ARGISNULL(0) ? NULL : (Timeline *) PG_GETARG_POINTER(0);
	MemoryContext aggregate;
	MemoryContext caller;
	Resources resources;
	Span span;

	if (!AggCheckCallContext(fcinfo, &aggregate))
		elog(ERROR, "peak_add called in non-aggregate context");
	if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
	{
		fcinfo->isnull = timeline == NULL;
		PG_RETURN_POINTER(timeline);
	}
	span = window_argument(ARG(1));
	resources = resources_from_datum(PG_GETARG_DATUM(2));

	caller = MemoryContextSwitchTo(aggregate);
	if (timeline == NULL)
	{
		timeline = palloc(sizeof(Timeline));
		*timeline = timeline_empty(&pg_allocator, dimensions_create(&pg_allocator), BOUNDED_BY_SUPPLY);
	}
	timeline_add(timeline, ROLE_LOAD, ROW_COMMITTED, span);
	timeline_hold_all(timeline, CLASS_AMOUNT, resources);
	MemoryContextSwitchTo(caller);
	PG_RETURN_POINTER(timeline);
}

Datum
resched_peak_final(PG_FUNCTION_ARGS)
{
	const Timeline *timeline = (const Timeline *) PG_GETARG_POINTER(0);
	Headroom room = headroom_during(timeline, SPAN_ALWAYS, ASSUME_SETTLED);

	PG_RETURN_DATUM(
		resources_to_datum(headroom_resources(&room, HEADROOM_USED, timeline_named(timeline, ROLE_LOAD, SPAN_ALWAYS))));
}
