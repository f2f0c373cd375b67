/*
 * victims.c
 *	  The cheapest tenants to displace, on any candidate, so that a unit fits.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "utils/memutils.h"

#include "placement/repair.h"
#include "util/pg_allocator.h"

/* A cut takes something from its owner and a move does not, so it is worth a longer search. */
#define STEPS_FOR_CUTS 2000
#define STEPS_FOR_MOVES 0

/* What an open end counts as. */
#define LONGEST ((double) USECS_PER_DAY * 365 * 1000)

typedef struct Trial
{
	const Candidates *candidates;
	const Candidate *candidate;
	MemoryContext scratch;
} Trial;

static bool
unit_fits(const Headroom *room, void *state)
{
	const Trial *trial = state;
	const Candidates *candidates = trial->candidates;
	MemoryContext caller = MemoryContextSwitchTo(trial->scratch);
	bool fits = candidates_place(
		candidates, trial->candidate->kt, candidates->span, room, palloc(candidates->part_count * sizeof(Assignment)));

	MemoryContextSwitchTo(caller);
	MemoryContextReset(trial->scratch);
	return fits;
}

/* What one of each dimension counts for. */
static double *
weights_of(const Dimensions *dimensions, Resources largest)
{
	double *weights = palloc0(dimensions->count * sizeof(double));

	for (int i = 0; i < dimensions->count; i++)
	{
		Amount most = dimension_class(dimensions, i) == CLASS_AMOUNT
						  ? resources_amount(largest, dimension_name(dimensions, i))
						  : 0;

		if (most > 0)
			weights[i] = 1 / (double) most;
	}
	return weights;
}

/* In the dimension of which it has most.  An exclusive booking has all of its instance. */
static double
size_of(const Timeline *timeline, const Entry *entry, const Headroom *room, const double *weights)
{
	const Holding *holdings = entry_holdings(timeline, entry);
	double size = DBL_EPSILON;

	for (int i = 0; i < entry->count; i++)
		size = fmax(size, (double) holdings[i].amount * weights[holdings[i].dimension]);
	if (entry_amount(timeline, entry, DIMENSION_OCCUPANCY, 0) == OCCUPANCY_WHOLE)
		for (int i = 0; i < room->count; i++)
			size = fmax(size, (double) room->extremes[i].capacity * weights[i]);
	return size;
}

static Upheaval
cost_of(const Tenant *tenant, double size, Span window)
{
	Instant from = tenant->may_move ? tenant->span.start : Max(tenant->span.start, window.start);
	double held = size * fmin((double) tenant->span.end - (double) from, LONGEST);

	return tenant->may_move ? (Upheaval){0, tenant->span.start <= window.start, held} : (Upheaval){held, false, 0};
}

static Eviction
list_evictees(Trial *trial, Assumption assume, Tenants tenants, const double *weights)
{
	const Timeline *timeline = &trial->candidate->kt->timeline;
	Eviction eviction = {.timeline = timeline,
						 .span = trial->candidates->span,
						 .room = candidate_headroom(trial->candidate, assume),
						 .evictees = palloc(timeline->entry_count * sizeof(Evictee)),
						 .fits = unit_fits,
						 .state = trial,
						 .steps = STEPS_FOR_MOVES};

	for (const Entry *entry = timeline->entries; entry < timeline->entries + timeline->entry_count; entry++)
	{
		bool is_settled = entry->row_state == ROW_COMMITTED || entry->row_state == ROW_OWN_INSERT;
		const Tenant *tenant = entry->role == ROLE_LOAD && is_settled ? tenants_find(tenants, entry->id) : NULL;

		if (tenant == NULL || !(tenant->may_move || tenant->may_be_cut) || !span_overlaps(entry->span, eviction.span))
			continue;
		eviction.evictees[eviction.count++] =
			(Evictee){entry, cost_of(tenant, size_of(timeline, entry, eviction.room, weights), eviction.span), false};
		if (!tenant->may_move)
			eviction.steps = STEPS_FOR_CUTS;
	}
	return eviction;
}

bool
choose_victims(const Candidates *candidates, Assumption assume, Tenants tenants, Resources largest, Victims *victims)
{
	Trial trial = {
		candidates, NULL, AllocSetContextCreate(CurrentMemoryContext, "resched trial", ALLOCSET_DEFAULT_SIZES)};
	const double *weights = weights_of(candidates->fit.dimensions, largest);

	*victims = (Victims){.cost = {.lost = HUGE_VAL}};
	for (trial.candidate = candidates->items; trial.candidate < candidates->items + candidates->count;
		 trial.candidate++)
	{
		Eviction eviction = list_evictees(&trial, assume, tenants, weights);

		if (!evict_cheapest(&pg_allocator, &eviction, &victims->cost))
			continue;
		victims->candidate = trial.candidate;
		victims->tenants = NIL;
		for (const Evictee *evictee = eviction.evictees; evictee < eviction.evictees + eviction.count; evictee++)
			if (evictee->goes)
				victims->tenants = lappend(victims->tenants, tenants_find(tenants, evictee->entry->id));
	}
	MemoryContextDelete(trial.scratch);
	return victims->candidate != NULL;
}
