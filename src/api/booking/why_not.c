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

typedef struct Reason
{
	bool ever;
	const char *text; /* NULL if nothing is in the way */
} Reason;

/* With every replica taking what one would take here. */
static const char *
quota_against(const Candidates *candidates, const Candidate *candidate)
{
	Assignment *assigned = palloc(candidates->part_count * sizeof(Assignment));
	const Headroom *room = candidate_headroom(candidate, ASSUME_SETTLED);
	Takings takings = {request_total(candidates->request), NIL};

	if (candidates_place(candidates, candidate->kt, candidate->span, room, assigned) ||
		(candidates->fit.quotas != NULL &&
		 candidates_place(candidates_within(candidates, NULL), candidate->kt, candidate->span, room, assigned)))
		for (int i = 0; i < candidates->request->replicas; i++)
			for (const Assignment *part = assigned; part < assigned + candidates->part_count; part++)
				fit_add_takings(&candidates->fit, candidate->kt->key[0], part->demand, part->pins, &takings);
	return quota_in_the_way(&candidates->fit, &takings, candidate->span);
}

/* What keeps the request off instances that have room for some of it. */
static Reason
reason_of_group(const Candidates *set)
{
	const Request *request = set->request;
	bool is_group = request->replicas > 1 || request_scatters(request);
	int units = is_group ? count_units(set, ASSUME_SETTLED) : 1;
	const char *where;

	if (units == request->replicas)
		return (Reason){true, NULL};
	where = set->count == 0 || set->items->set.isnull
				? ""
				: psprintf(" with %s", TextDatumGetCString(set->items->set.value));
	return (Reason){
		group_can_ever_fit(set),
		request->replicas > 1
			? psprintf("group: the instances%s have room for %d of %d replicas", where, units, request->replicas)
			: psprintf("group: the instances%s have no room for all of the parts", where)};
}

static Reason
reason_of_candidate(const Candidates *candidates, const Candidate *candidate, Reason of_group, QuotaRoom *quotas)
{
	const char *quota;
	const Candidates *asked = least_asked_of(candidates, candidate);
	Obstacle obstacle = candidate_obstacle(asked, candidate, ASSUME_SETTLED);
	bool ever = obstacle.kind == OBSTACLE_NONE || can_ever_fit(asked, candidate);

	if (!ever)
		obstacle = lasting_obstacle(asked, candidate);
	if (obstacle.kind != OBSTACLE_NONE)
		return (Reason){ever && of_group.ever, obstacle_text(asked, &obstacle)};
	quota = of_group.text != NULL || quotas == NULL ? NULL
													: quota_against(candidates_within(candidates, quotas), candidate);
	return quota == NULL ? of_group : (Reason){true, psprintf("quota: %s", quota)};
}

/* By name, for the instances that the request may go on. */
static KeyMap *
reasons_of_candidates(const BookCall *call)
{
	ReadView view = view_of_statement();
	Fleet fleet = fleet_select(&call->request.filter);
	Candidates *candidates = candidates_read(&call->request, &fleet, &view, call->span);
	QuotaRoom *quotas = quota_room_read(&candidates->fit, call->span, ASSUME_SETTLED);
	KeyMap *reasons = key_map_create(rule_key(&builtin_rules()->instances), fleet.count);

	foreach_ptr (const Candidates, set, fleet.sets == NULL ? list_make1(candidates) : candidates_by_set(candidates))
	{
		Reason of_group = reason_of_group(set);
		Reason *own = palloc(set->count * sizeof(Reason));

		for (int i = 0; i < set->count; i++)
		{
			own[i] = reason_of_candidate(set, &set->items[i], of_group, quotas);
			key_map_put(reasons, set->items[i].kt->key, &own[i]);
		}
	}
	return reasons;
}

Datum
resched_why_not(PG_FUNCTION_ARGS)
{
	static const Reason unlabelled = {false, "label: it lacks a label that was asked for"};
	static const Reason unschedulable = {false, "unschedulable: placement passes it over"};
	static const Reason kept = {false, "owners: it is kept for other owners"};
	Rows rows = rows_begin(fcinfo);
	BookCall call = book_call_read(fcinfo);
	const FleetFilter *filter = &call.request.filter;
	Fleet fleet = fleet_select(&(FleetFilter){filter->instance, filter->cluster, NULL_CELL, false, 0, 0});
	KeyMap *have_labels =
		names_selected(&(FleetFilter){filter->instance, filter->cluster, filter->labels, false, filter->same, 0});
	KeyMap *are_schedulable = names_selected(&(FleetFilter){filter->instance, filter->cluster, NULL_CELL, true, 0, 0});
	KeyMap *reasons = reasons_of_candidates(&call);

	for (const Datum *name = fleet.names; name < fleet.names + fleet.count; name++)
	{
		const Reason *reason = key_map_find(reasons, name);

		if (reason == NULL)
			reason = key_map_find(have_labels, name) == NULL	   ? &unlabelled
					 : key_map_find(are_schedulable, name) == NULL ? &unschedulable
																   : &kept;
		ROWS_ADD(&rows, CELL(*name), CELL(BoolGetDatum(reason->ever)), text_cell(reason->text));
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

	PG_RETURN_INT32(count_copies(&fit, kt, span, &room, PG_INT32_MAX));
}
