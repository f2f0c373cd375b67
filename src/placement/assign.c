/*
 * assign.c
 *	  Deciding where each of a request's bookings goes.
 *
 * The fleet is narrowed to one set, if the request has "same", and then shared out among clusters, if it has a strategy
 * for that.  In what is left, the ranking chooses.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "algo/gpu/repin.h"
#include "placement/assign.h"
#include "placement/clusters.h"
#include "util/pg_allocator.h"

/* Instances that agree in the labels of "same", and how much they have free. */
typedef struct Set
{
	const Candidates *candidates;
	int position;
	int64 units;
	double amounts; /* as a multiple of the demand */
} Set;

void
check_booking_count(int count)
{
	if (count > MAX_REPLICAS)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("one call cannot make more than %d bookings", MAX_REPLICAS),
				errhint("Book them in several calls, in one transaction."));
}

/* Room at the end for so many more, which are not yet counted. */
static Assignment *
assignments_reserve(Assignments *assignments, int more)
{
	assignments->items = array_reserve_more(
		&pg_allocator, assignments->items, assignments->count, more, &assignments->allocated, sizeof(Assignment));
	return assignments->items + assignments->count;
}

static int
count_on(const Assignments *assignments, const Candidate *candidate)
{
	int count = 0;

	for (int i = 0; i < assignments->count; i++)
		count += assignments->items[i].candidate == candidate;
	return count;
}

/* Replaces the candidate's replicas by so many. */
static bool
repack(const Candidates *candidates, const Candidate *candidate, Assumption assume, int count, Assignments *assignments)
{
	Assignment *added;
	int kept = 0;

	for (int i = 0; i < assignments->count; i++)
		if (assignments->items[i].candidate != candidate)
			assignments->items[kept++] = assignments->items[i];
	assignments->count = kept;
	added = assignments_reserve(assignments, count);
	if (!pack_copies(
			candidates->parts, count, candidate->kt, candidate->span, candidate_headroom(candidate, assume), added))
		return false;
	for (int i = 0; i < count; i++)
		added[i].candidate = candidate;
	assignments->count += count;
	return true;
}

/* Every candidate is full, but with other devices some may take more. */
static bool
squeeze_in(const Candidates *candidates, Assumption assume, int missing, Assignments *assignments)
{
	for (const Candidate *candidate = candidates->items;
		 missing > 0 && candidate < candidates->items + candidates->count;
		 candidate++)
	{
		int held = count_on(assignments, candidate);
		int fitting =
			held == 0 ? 0
					  : candidates_count(candidates, candidate, candidate_headroom(candidate, assume), held + missing);

		if (fitting <= held)
			continue;
		if (!repack(candidates, candidate, assume, fitting, assignments))
			return false;
		missing -= fitting - held;
	}
	return missing == 0;
}

static bool
place_units(const Candidates *candidates, Assumption assume, int units, Assignments *assignments)
{
	Ranking *ranking = units == 0 || request_scatters(candidates->request) ? NULL : ranking_begin(candidates, assume);

	for (int i = 0; i < units; i++)
	{
		Assignment *unit = assignments_reserve(assignments, candidates->part_count);

		if (ranking == NULL ? !scatter(candidates, assume, unit) : !ranking_place(ranking, unit))
			return i > 0 && squeeze_in(candidates, assume, units - i, assignments);
		assignments->count += candidates->part_count;
		check_booking_count(assignments->count);
	}
	return true;
}

int
count_units(const Candidates *candidates, Assumption assume)
{
	int wanted = candidates->request->replicas;
	int units = 0;

	if (request_scatters(candidates->request))
		return scatter(candidates, assume, palloc(candidates->part_count * sizeof(Assignment)));
	for (const Candidate *candidate = candidates->items;
		 units < wanted && candidate < candidates->items + candidates->count;
		 candidate++)
		if (candidate_is_current(candidates, candidate))
			units += candidates_count(candidates, candidate, candidate_headroom(candidate, assume), wanted - units);
	return units;
}

static bool
place_by_cluster(const Candidates *candidates, Assumption assume, Assignments *assignments)
{
	const Request *request = candidates->request;
	List *clusters = candidates_by_cluster(candidates);
	int count = list_length(clusters);
	ClusterOffer *offers = palloc(count * sizeof(ClusterOffer));

	for (int i = 0; i < count; i++)
	{
		const Candidates *cluster = list_nth(clusters, i);

		offers[i] = (ClusterOffer){.name = cluster->items->cluster.value, .offered = count_units(cluster, assume)};
	}
	if (!share_among_clusters(
			request->cluster_strategy, request->replicas, request->spec.demand, assignments->span, offers, count))
		return false;
	for (int i = 0; i < count; i++)
		if (!place_units(list_nth(clusters, i), assume, offers[i].replicas, assignments))
			return false;
	return true;
}

static bool
assign_among(const Candidates *candidates, Assumption assume, Assignments *assignments)
{
	*assignments = (Assignments){.span = candidates->span};
	if (candidates->fit.quotas != NULL)
		candidates = candidates_within(candidates, quota_room_copy(candidates->fit.quotas));
	if (candidates->request->cluster_strategy != NULL)
		return place_by_cluster(candidates, assume, assignments);
	return place_units(candidates, assume, candidates->request->replicas, assignments);
}

/* By the request's largest part. */
static Set
measure_set(const Candidates *candidates, int position, Assumption assume)
{
	const FitCheck *part = &candidates->parts[*parts_by_size(candidates_parts(candidates))];
	Set set = {.candidates = candidates, .position = position};

	for (const Candidate *candidate = candidates->items; candidate < candidates->items + candidates->count; candidate++)
	{
		const Headroom *room = candidate_headroom(candidate, assume);

		set.units +=
			estimate_copies(part, candidate->kt, candidate->span, room, candidates->request->apart ? 1 : MAX_REPLICAS);
		for (const Holding *asked = part->demand.holdings; asked < part->demand.holdings + part->demand.count; asked++)
			if (asked->dimension != DIMENSION_OCCUPANCY)
				set.amounts += (double) amount_max(headroom_free(room, asked->dimension), 0) / (double) asked->amount;
	}
	return set;
}

static int
compare_sets(const void *a, const void *b)
{
	const Set *one = a;
	const Set *other = b;

	if (one->units != other->units)
		return COMPARE(one->units, other->units);
	return one->amounts != other->amounts ? COMPARE(one->amounts, other->amounts)
										  : COMPARE(one->position, other->position);
}

/* The tightest leaves the roomy sets for larger groups.  As among instances, better devices come first. */
static bool
assign_in_one_set(const Candidates *candidates, Assumption assume, Assignments *best)
{
	List *subsets = candidates_by_set(candidates);
	Set *sets = palloc(list_length(subsets) * sizeof(Set));
	DeviceRank best_rank = {0};
	bool found = false;

	for (int i = 0; i < list_length(subsets); i++)
		sets[i] = measure_set(list_nth(subsets, i), i, assume);
	qsort(sets, list_length(subsets), sizeof(Set), compare_sets);
	for (int i = 0; i < list_length(subsets) && !(found && rank_is_best(best_rank)); i++)
	{
		Assignments tried;

		if (!assign_among(sets[i].candidates, assume, &tried) ||
			(found && compare_device_ranks(worst_rank(tried.items, tried.count), best_rank) >= 0))
			continue;
		found = true;
		*best = tried;
		best_rank = worst_rank(tried.items, tried.count);
	}
	return found;
}

static bool
assign_anyhow(const Candidates *candidates, Assumption assume, Assignments *assignments)
{
	if (candidates->request->filter.same != (Datum) 0)
		return assign_in_one_set(candidates, assume, assignments);
	return assign_among(candidates, assume, assignments);
}

static bool
is_within_quotas(const Candidates *candidates, const Assignments *assignments, Assumption assume)
{
	Takings takings = assignments_takings(candidates, assignments);

	return fit_within_quotas(&candidates->fit, &takings, assignments->span, assume);
}

/* If no other places are within the quotas either, the first stay, for the guard to refuse or to wait over. */
static void
heed_quotas(const Candidates *candidates, Assumption assume, Assignments *assignments)
{
	QuotaRoom *room;
	Assignments other;

	if (is_within_quotas(candidates, assignments, assume))
		return;
	room = quota_room_read(&candidates->fit, candidates->span, assume);
	if (room != NULL && assign_anyhow(candidates_within(candidates, room), assume, &other) &&
		is_within_quotas(candidates, &other, assume))
		*assignments = other;
}

bool
assign(const Candidates *candidates, Assumption assume, Assignments *assignments)
{
	const BookingSpec *spec = &candidates->fit.spec;

	if (!assign_anyhow(candidates, assume, assignments))
		return false;
	if (spec->owner != (Datum) 0 &&
		takes_beyond_demand(&(Holder){.demand = spec->demand, .exclusive = spec->exclusive}))
		heed_quotas(candidates, assume, assignments);
	return true;
}

Takings
assignments_takings(const Candidates *candidates, const Assignments *assignments)
{
	Takings total = {0};

	for (const Assignment *item = assignments->items; item < assignments->items + assignments->count; item++)
	{
		CHECK_FOR_INTERRUPTS();
		fit_add_takings(&candidates->fit, item->candidate->kt->key[0], item->demand, item->pins, &total);
	}
	return total;
}

Xid
assignments_blocking_xid(const Candidates *candidates, const Assignments *assignments)
{
	Xid any = NO_XID;

	for (const Assignment *item = assignments->items; item < assignments->items + assignments->count; item++)
	{
		const Timeline *timeline = &item->candidate->kt->timeline;
		Headroom worst = headroom_during(timeline, assignments->span, ASSUME_WORST);
		int dimension = demand_shortfall(&candidates->fit.demand, &worst);

		if (dimension == NO_DIMENSION)
			dimension = pins_shortfall(item->pins, timeline->dimensions, &worst);
		if (dimension != NO_DIMENSION && timeline_xid(timeline, assignments->span, dimension) != NO_XID)
			return timeline_xid(timeline, assignments->span, dimension);
		if (any == NO_XID)
			any = key_timeline_any_xid(item->candidate->kt);
	}
	return any;
}
