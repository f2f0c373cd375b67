/*
 * why_not.c
 *	  What keeps a booking off each instance, and how many copies one takes.
 */
#include "postgres.h"

#include "api/booking/book.h"
#include "placement/why_not.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_why_not);
VERSIONED_FUNCTION(resched_replica_capacity);

static KeyMap *
names_selected(const FleetFilter *filter)
{
	Fleet fleet = fleet_select(filter);
	KeyMap *names = key_map_create(rule_key(&builtin_rules()->instances), fleet.count);

	for (int i = 0; i < fleet.count; i++)
		key_map_put(names, &fleet.names[i], &fleet.names[i]);
	return names;
}

static void
add_reason(const Rows *rows, const Candidate *candidate, bool ever, const char *reason)
{
	ROWS_ADD(rows, CELL(candidate->kt->key[0]), CELL(BoolGetDatum(ever)), text_cell(reason));
}

/* With every replica taking what one would take here. */
static bool
quotas_allow(const Candidates *candidates, const Candidate *candidate)
{
	Assignment *assigned = palloc(candidates->part_count * sizeof(Assignment));
	Takings takings = {0};

	if (candidates->fit.spec.owner == (Datum) 0 ||
		!candidates_place(
			candidates, candidate->kt, candidate->span, candidate_headroom(candidate, ASSUME_SETTLED), assigned))
		return true;
	for (int i = 0; i < candidates->request->replicas; i++)
		for (const Assignment *part = assigned; part < assigned + candidates->part_count; part++)
			fit_add_takings(
				&candidates->fit, candidate->kt->key[0], candidate->span, part->demand, part->pins, &takings);
	return fit_within_quotas(&candidates->fit, &takings, candidate->span, ASSUME_SETTLED);
}

static void
explain_candidate(const Rows *rows, const Candidates *candidates, const Candidate *candidate)
{
	Obstacle obstacle = candidate_obstacle(candidates, candidate, ASSUME_SETTLED);
	bool ever = obstacle.kind == OBSTACLE_NONE || can_ever_fit(candidates, candidate);

	if (!ever)
		obstacle = lasting_obstacle(candidates, candidate);
	if (obstacle.kind != OBSTACLE_NONE)
		add_reason(rows, candidate, ever, obstacle_text(candidates, &obstacle));
	else
		add_reason(rows,
				   candidate,
				   true,
				   quotas_allow(candidates, candidate)
					   ? NULL
					   : "quota: the owner's quota does not allow it during the window");
}

Datum
resched_why_not(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	BookCall call = book_call_read(fcinfo);
	ReadView view = view_of_statement();
	FleetFilter all = {call.request.filter.instance, call.request.filter.cluster, NULL_CELL, false};
	FleetFilter labelled = {all.instance, all.cluster, call.request.filter.labels, false};
	Fleet fleet = fleet_select(&all);
	KeyMap *have_labels = names_selected(&labelled);
	KeyMap *eligible = names_selected(&call.request.filter);
	const Candidates *candidates = candidates_read(&call.request, &fleet, &view, call.span);

	for (const Candidate *candidate = candidates->items; candidate < candidates->items + candidates->count; candidate++)
	{
		if (key_map_find(have_labels, candidate->kt->key) == NULL)
			add_reason(&rows, candidate, false, "label: it lacks a label that was asked for");
		else if (key_map_find(eligible, candidate->kt->key) == NULL)
			add_reason(&rows, candidate, false, "unschedulable: placement passes it over");
		else
			explain_candidate(&rows, candidates, candidate);
	}
	return (Datum) 0;
}

/* (instance, during, demand, pin_cpus, models) */
Datum
resched_replica_capacity(PG_FUNCTION_ARGS)
{
	ReadView view = view_of_statement();
	Datum instance = instance_argument(fcinfo, &view);
	Span span = window_argument(ARG(1));
	BookingSpec spec = {.demand = demand_argument(ARG(2)),
						.pin_cpus = flag_argument(ARG(3)),
						.models = models_from_cell(ARG(4)),
						.obeys_gpu_strategy = true};
	FitCheck fit = fit_begin(&view, &spec);
	KeyTimeline *kt = fit_read(&fit, instance, span);
	Headroom room = headroom_during(&kt->timeline, span, ASSUME_SETTLED);

	PG_RETURN_INT32(fit_count(&fit, kt, span, &room, PG_INT32_MAX));
}
