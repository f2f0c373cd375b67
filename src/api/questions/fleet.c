/*
 * fleet.c
 *	  The questions about many instances at once.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "api/common/args.h"
#include "api/common/srf.h"
#include "placement/earliest.h"
#include "util/pg_allocator.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_candidates);
VERSIONED_FUNCTION(resched_openings);

/* The labels follow the cluster. */
static Fleet
fleet_argument(FunctionCallInfo fcinfo, int cluster, Datum owner)
{
	FleetFilter filter = {NULL_CELL, ARG(cluster), ARG(cluster + 1), true, 0, owner};

	return fleet_select(&filter);
}

/* Moves to a memory context that is reset after each instance. */
static MemoryContext
enter_scratch(void)
{
	return MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "resched instance", ALLOCSET_DEFAULT_SIZES));
}

/* (during, demand, cluster, labels, models, owner) */
Datum
resched_candidates(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	ReadView view = view_of_statement();
	Span span = window_argument(ARG(0));
	BookingSpec spec = {
		.demand = demand_argument(ARG(1)), .models = models_from_cell(ARG(4)), .owner = owner_argument(ARG(5), &view)};
	Fleet fleet = fleet_argument(fcinfo, 2, spec.owner);
	FitCheck fit = fit_begin(&view, &spec);
	MemoryContext caller;
	FitCheck capped = fit;
	List *timelines;

	if (!fit_within_quotas(&fit, &(Takings){spec.demand, NIL}, span, ASSUME_SETTLED))
		return (Datum) 0;
	fit_cap(&capped, quota_room_read(&fit, span, ASSUME_SETTLED));
	view.pins = PINS_OF_GPUS;
	timelines = fleet_read(&fleet, &view, fit.dimensions, span);
	caller = enter_scratch();
	foreach_ptr (KeyTimeline, kt, timelines)
	{
		Assignment assignment;

		if (fit_place(&fit, kt, span, ASSUME_SETTLED, &assignment) &&
			(capped.quotas == NULL || capped.exceeds(&capped, kt->key[0], &assignment) == NULL))
			ROWS_ADD(&rows,
					 CELL(kt->key[0]),
					 resources_cell(headroom_resources(
						 &assignment.room, HEADROOM_SPARE, timeline_named(&kt->timeline, ROLE_SUPPLY, span))));
		MemoryContextReset(CurrentMemoryContext);
	}
	MemoryContextSwitchTo(caller);
	return (Datum) 0;
}

/* (demand, duration, within, cluster, labels, models, owner) */
Datum
resched_openings(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	ReadView view = view_of_statement();
	BookingSpec spec = {
		.demand = demand_argument(ARG(0)), .models = models_from_cell(ARG(5)), .owner = owner_argument(ARG(6), &view)};
	StartSearch search = {
		duration_argument(ARG(1)), within_argument(ARG(2), view.clock), ASSUME_SETTLED, NO_ROW_LIMIT, 0};
	Fleet fleet = fleet_argument(fcinfo, 3, spec.owner);
	FitCheck fit = fit_begin(&view, &spec);
	SortItem *starts = palloc(fleet.count * sizeof(SortItem));
	MemoryContext caller = enter_scratch();
	int count = 0;

	for (int i = 0; i < fleet.count; i++)
	{
		Span found;

		if (earliest_on_instance(&fit, fleet.names[i], &search, &found))
			starts[count++] = (SortItem){found.start, i};
		MemoryContextReset(CurrentMemoryContext);
	}
	MemoryContextSwitchTo(caller);

	sort_items(&pg_allocator, starts, count);
	for (const SortItem *start = starts; start < starts + count; start++)
		ROWS_ADD(&rows,
				 CELL(fleet.names[start->value]),
				 window_cell((Span){start->key, duration_end(&search.duration, start->key)}));
	return (Datum) 0;
}
