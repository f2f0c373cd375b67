/*
 * oclib.c
 *	  What request() and planner() need from the timelines.  The JSON is handled in SQL.
 */
#include "postgres.h"

#include "api/common/args.h"
#include "tables/builtin/acl.h"
#include "util/resources_datum.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_whole_demand);
VERSIONED_FUNCTION(resched_planner_window);

/* (instance, during) */
Datum
resched_whole_demand(PG_FUNCTION_ARGS)
{
	ReadView view = view_of_statement();
	Datum instance = instance_argument(fcinfo, &view);
	Span span = window_argument(ARG(1));
	BookingSpec spec = {.demand = NO_RESOURCES, .whole = true, .exclusive = true};
	FitCheck fit = fit_begin(&view, &spec);

	PG_RETURN_DATUM(resources_to_datum(whole_demand(fit_read(&fit, instance, span), span, ASSUME_SETTLED)));
}

/* (during): the window in half-open form, from now on if it is null. */
Datum
resched_planner_window(PG_FUNCTION_ARGS)
{
	ReadView view = view_of_statement();
	Span span = PG_ARGISNULL(0) ? within_argument(ARG(0), view.clock) : window_argument(ARG(0));

	require_right_to_ask(&builtin_rules()->instances);
	PG_RETURN_DATUM(span_to_range(span, TIME_TIMESTAMPTZ));
}
