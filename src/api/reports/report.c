/*
 * report.c
 *	  What the reports on instances have in common: a window, and a timeline for each.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "api/common/args.h"
#include "api/reports/report.h"

Span
report_window(FunctionCallInfo fcinfo, int position)
{
	Span span = window_argument(ARG(position));

	require_valid(span_is_bounded(span),
				  "window of a report must have a start and an end",
				  "Give both, as in tstzrange(now() - interval '7 days', now()).");
	return span;
}

void
report_on_fleet(FunctionCallInfo fcinfo, int cluster, Span span, ReportVisitor visit, void *state)
{
	FleetFilter filter = {.cluster = ARG(cluster), .instance = ARG(cluster + 1), .labels.isnull = true};
	Fleet fleet = fleet_select(&filter);
	ReadView view = view_of_statement();
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched report", ALLOCSET_DEFAULT_SIZES);
	List *timelines;

	view.pins = PINS_OF_GPUS;
	view.unlimited_loads = true;
	timelines = fleet_read(&fleet, &view, NULL, span);
	foreach_ptr (KeyTimeline, member, timelines)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		visit(member, state);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}
