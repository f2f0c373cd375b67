/*
 * candidates.c
 *	  A fleet, read for one window, on which a request is to be placed.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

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
		candidates->items[i] =
			(Candidate){.kt = list_nth(timelines, i),
						.cluster = fleet->clusters[i],
						.set = {fleet->sets == NULL ? (Datum) 0 : fleet->sets[i], fleet->sets == NULL},
						.span = span,
						.room = palloc0(sizeof(Headroom))};
	return candidates;
}

Candidates *
candidates_for_part(const Candidates *candidates, int part)
{
	Candidates *one = palloc(sizeof(Candidates));

	*one = *candidates;
	one->fit = candidates->parts[part];
	one->parts = &one->fit;
	one->part_count = 1;
	return one;
}

Candidates *
candidates_within(const Candidates *candidates, QuotaRoom *room)
{
	Candidates *within = palloc(sizeof(Candidates));

	*within = *candidates;
	fit_cap(&within->fit, room);
	within->parts = palloc(within->part_count * sizeof(FitCheck));
	for (int i = 0; i < within->part_count; i++)
	{
		within->parts[i] = candidates->parts[i];
		fit_cap(&within->parts[i], room);
	}
	return within;
}

Candidates *
candidates_empty(const Candidates *candidates, int allocated)
{
	Candidates *none = palloc(sizeof(Candidates));

	*none = *candidates;
	none->items = palloc(allocated * sizeof(Candidate));
	none->count = 0;
	return none;
}

static List *
partition(const Candidates *candidates, bool by_set)
{
	KeyMap *by_name = key_map_create(rule_key(&candidates->fit.builtin->instances), 8);
	List *subsets = NIL;

	for (const Candidate *candidate = candidates->items; candidate < candidates->items + candidates->count; candidate++)
	{
		const NullableDatum *name = by_set ? &candidate->set : &candidate->cluster;
		Candidates *subset;

		if (name->isnull || !candidate_is_current(candidates, candidate))
			continue;
		if ((subset = key_map_find(by_name, &name->value)) == NULL)
		{
			subset = candidates_empty(candidates, 1);
			key_map_put(by_name, &name->value, subset);
			subsets = lappend(subsets, subset);
		}
		subset->items = repalloc(subset->items, pg_nextpower2_32(subset->count + 1) * sizeof(Candidate));
		subset->items[subset->count++] = *candidate;
	}
	return subsets;
}

List *
candidates_by_cluster(const Candidates *candidates)
{
	return partition(candidates, false);
}

List *
candidates_by_set(const Candidates *candidates)
{
	return partition(candidates, true);
}

bool
candidates_in_flight(const Candidates *candidates)
{
	for (int i = 0; i < candidates->count; i++)
		if (key_timeline_any_xid(candidates->items[i].kt) != NO_XID)
			return true;
	return false;
}

Candidate *
candidates_find(const Candidates *candidates, Datum instance)
{
	for (int i = 0; i < candidates->count; i++)
		if (key_equal(rule_key(candidates->items[i].kt->rule), candidates->items[i].kt->key, &instance))
			return &candidates->items[i];
	return NULL;
}

Parts
candidates_parts(const Candidates *candidates)
{
	Parts parts = {palloc(candidates->part_count * sizeof(FitCheck *)), candidates->part_count};

	for (int i = 0; i < parts.count; i++)
		parts.items[i] = &candidates->parts[i];
	return parts;
}

Instant
candidate_next_change(const Candidate *candidate)
{
	const Timeline *timeline = &candidate->kt->timeline;
	Instant next = INSTANT_MAX;

	for (int i = 0; i < timeline->entry_count; i++)
	{
		const Entry *entry = &timeline->entries[i];
		Instant change = entry->role == ROLE_LOAD ? entry->span.end : entry->span.start;

		if (change > candidate->span.start)
			next = Min(next, change);
	}
	return next;
}

Instant
candidates_next_change(const Candidates *candidates)
{
	Instant next = INSTANT_MAX;

	for (int i = 0; i < candidates->count; i++)
		next = Min(next, candidate_next_change(&candidates->items[i]));
	return next;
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
	if (candidates->part_count == 1)
		return fit_place_in(candidates->parts, kt, span, room, assigned);
	return pack(candidates_parts(candidates), kt, span, room, assigned);
}

int
candidates_count(const Candidates *candidates, const Candidate *candidate, const Headroom *room, int most)
{
	if (candidates->part_count == 1)
		return count_copies(
			candidates->parts, candidate->kt, candidate->span, room, candidates->request->apart ? Min(most, 1) : most);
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
