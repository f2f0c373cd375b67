/*
 * candidates.c
 *	  A fleet, read for one window, on which a request is to be placed.
 */
#include "postgres.h"

#include "placement/candidates.h"
#include "util/pg_allocator.h"

static void
prepare_parts(Candidates *candidates)
{
	const Request *request = candidates->request;

	candidates->part_count = Max(request->part_count, 1);
	candidates->parts = request->part_count == 0 ? &candidates->fit : palloc(request->part_count * sizeof(FitCheck));
	for (int i = 0; i < request->part_count; i++)
	{
		FitCheck *part = &candidates->parts[i];

		*part = candidates->fit;
		part->spec.demand = request->parts[i];
		part->spec.pin_cpus &= resources_amount(request->parts[i], "cpu") > 0;
		part->demand =
			demand_create(part->dimensions, request->parts[i], false, request->spec.models, request->spec.gpus);
	}
}

Candidates *
candidates_read(const Request *request, const Fleet *fleet, ReadView *view, Span span)
{
	Candidates *candidates = palloc(sizeof(Candidates));
	List *timelines;

	*candidates = (Candidates){.request = request,
							   .fit = fit_begin(view, &request->spec),
							   .span = span,
							   .items = palloc(fleet->count * sizeof(Candidate)),
							   .count = fleet->count};
	prepare_parts(candidates);
	if (request->strategy->weighs_gpus)
		view->pins = Max(view->pins, PINS_OF_GPUS);
	view->supply_ahead = true;
	timelines = fleet_read(fleet, view, candidates->fit.dimensions, span);
	for (int i = 0; i < fleet->count; i++)
		candidates->items[i] = (Candidate){list_nth(timelines, i), fleet->clusters[i], span, palloc0(sizeof(Headroom))};
	return candidates;
}

void
candidates_refresh(const Candidates *candidates, Candidate *candidate)
{
	const FitCheck *fit = &candidates->fit;

	candidate->kt =
		key_timeline_read(candidate->kt->rule, fit->view, fit->dimensions, candidate->kt->key, candidates->span);
	candidate->span = candidates->span;
	candidate->room->extremes = NULL;
}

const Headroom *
candidate_headroom(const Candidate *candidate, Assumption assume)
{
	if (candidate->room->extremes == NULL ||
		(candidate->room->assume != assume && key_timeline_any_xid(candidate->kt) != NO_XID))
		*candidate->room = headroom_during(&candidate->kt->timeline, candidate->span, assume);
	return candidate->room;
}

bool
candidates_place(const Candidates *candidates, KeyTimeline *kt, Span span, const Headroom *room, Assignment *assigned)
{
	Headroom left;

	if (candidates->part_count == 1)
		return fit_place_in(candidates->parts, kt, span, room, assigned);
	left = headroom_copy(room);
	for (int i = 0; i < candidates->part_count; i++)
	{
		if (!fit_place_in(&candidates->parts[i], kt, span, &left, &assigned[i]))
			return false;
		fit_take(&candidates->parts[i], &assigned[i], &left);
	}
	return true;
}

int
candidates_count(const Candidates *candidates, const Candidate *candidate, const Headroom *room, int most)
{
	if (candidates->part_count == 1)
		return fit_count(candidates->parts, candidate->kt, candidate->span, room, most);
	return candidates_place(
		candidates, candidate->kt, candidate->span, room, palloc(candidates->part_count * sizeof(Assignment)));
}

Resources
request_total(const Request *request)
{
	ResourcesBuilder total = {.alloc = &pg_allocator};
	ResourcesReader reader = resources_reader(request->spec.demand);
	Quantity quantity;

	while (resources_next(&reader, &quantity))
		resources_add(
			&total, quantity.name, quantity.length, amount_min(quantity.amount * request->replicas, AMOUNT_LIMIT - 1));
	return resources_finish(&total);
}
