/*
 * assign.c
 *	  Deciding where each of a request's bookings goes.
 *
 * Replicas are placed one at a time, each on the best candidate as the earlier ones
 * have left it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "algo/gpu/repin.h"
#include "placement/assign.h"
#include "placement/clusters.h"
#include "placement/strategy.h"
#include "util/pg_allocator.h"

/* What one more unit on a candidate would come to. */
typedef struct Ranked
{
	const Candidate *candidate;
	Headroom room;
	int bookings;
	int cluster; /* among the offers, or -1 */
	bool known;	 /* are the rest worked out? */
	bool fits;
	Assignment *assigned;
	int model_rank; /* of the least preferred of its GPUs */
	Score score;
} Ranked;

typedef struct Ranking
{
	const Candidates *candidates;
	Assumption assume;
	Ranked *items;
	int count;
	ScoreContext context;
} Ranking;

#define ANY_CLUSTER (-1)

static Headroom *
headroom_of(const Ranking *ranking, Ranked *ranked)
{
	const Timeline *timeline = &ranked->candidate->kt->timeline;

	if (ranked->room.extremes != NULL)
		return &ranked->room;
	ranked->room = *candidate_headroom(ranked->candidate, ranking->assume);
	for (int i = 0; i < timeline->entry_count; i++)
		ranked->bookings += timeline->entries[i].role == ROLE_LOAD && timeline->entries[i].id != 0 &&
							timeline->entries[i].row_state != ROW_OWN_DELETE;
	return &ranked->room;
}

static const Amount *
largest_capacities(const Ranking *ranking)
{
	int count = ranking->candidates->fit.dimensions->count;
	Amount *largest = palloc0(count * sizeof(Amount));

	for (int i = 0; i < ranking->count; i++)
	{
		const Headroom *room = headroom_of(ranking, &ranking->items[i]);

		for (int dimension = 0; dimension < room->count; dimension++)
			largest[dimension] = amount_max(largest[dimension], room->extremes[dimension].capacity);
	}
	return largest;
}

static Ranking
begin_ranking(const Candidates *candidates, Assumption assume)
{
	Ranking ranking = {
		.candidates = candidates,
		.assume = assume,
		.items = palloc(candidates->count * sizeof(Ranked)),
		.context = {&candidates->fit.demand, candidates->request->spec.pin_cpus, NULL, tight_fit_for(candidates)}};

	for (int i = 0; i < candidates->count; i++)
		if (candidate_is_current(candidates, &candidates->items[i]))
			ranking.items[ranking.count++] = (Ranked){.candidate = &candidates->items[i], .cluster = ANY_CLUSTER};
	if (candidates->request->strategy->score != NULL)
		ranking.context.largest = largest_capacities(&ranking);
	return ranking;
}

static Score
score_candidate(const Ranking *ranking, const Ranked *ranked)
{
	const Candidates *candidates = ranking->candidates;
	Gpus *gpus = &devices_of(ranked->candidate->kt)->gpus;
	ScoreInput input = {.room = &ranked->room, .gpus = gpus, .bookings = ranked->bookings};
	GpuPick *picks;

	for (int i = 0; i < candidates->part_count; i++)
		input.pick_count += ranked->assigned[i].pick_count;
	input.picks = picks = palloc(input.pick_count * sizeof(GpuPick));
	for (const Assignment *part = ranked->assigned; part < ranked->assigned + candidates->part_count; part++)
		for (int i = 0; i < part->pick_count; i++)
			*picks++ = part->picks[i];
	if (candidates->request->strategy->counts_copies)
		input.copies = candidates_count(candidates, ranked->candidate, &ranked->room, MAX_REPLICAS);
	gpus_measure(gpus, &ranked->room);
	return candidates->request->strategy->score(&ranking->context, &input);
}

static int
model_rank_of(const Candidates *candidates, const Ranked *ranked)
{
	const Models *models = &candidates->request->spec.models;
	const Gpus *gpus = &devices_of(ranked->candidate->kt)->gpus;
	int rank = 0;

	for (int part = 0; models->count > 1 && part < candidates->part_count; part++)
		for (int pick = 0; pick < ranked->assigned[part].pick_count; pick++)
			for (int i = 0; i < gpus->count; i++)
				if (gpus->items[i].ordinal == ranked->assigned[part].picks[pick].ordinal)
					rank = Max(rank, gpu_model_rank(&gpus->items[i], models));
	return rank;
}

static void
filter_and_score(const Ranking *ranking, Ranked *ranked)
{
	const Candidates *candidates = ranking->candidates;

	CHECK_FOR_INTERRUPTS();
	ranked->known = true;
	ranked->assigned = palloc(candidates->part_count * sizeof(Assignment));
	ranked->fits = candidates_place(
		candidates, ranked->candidate->kt, candidates->span, headroom_of(ranking, ranked), ranked->assigned);
	if (!ranked->fits)
		return;
	ranked->model_rank = model_rank_of(candidates, ranked);
	if (candidates->request->strategy->score != NULL)
		ranked->score = score_candidate(ranking, ranked);
}

static bool
ranks_above(const Ranked *ranked, const Ranked *best)
{
	if (best == NULL || ranked->model_rank != best->model_rank)
		return best == NULL || ranked->model_rank < best->model_rank;
	return score_is_better(ranked->score, best->score);
}

/* A better model beats a better score.  Ties go to the first, and so by name. */
static Ranked *
best_candidate(const Ranking *ranking, int cluster)
{
	Ranked *best = NULL;

	for (Ranked *ranked = ranking->items; ranked < ranking->items + ranking->count; ranked++)
	{
		if (cluster != ANY_CLUSTER && ranked->cluster != cluster)
			continue;
		if (!ranked->known)
			filter_and_score(ranking, ranked);
		if (ranked->fits && ranks_above(ranked, best))
			best = ranked;
		if (best != NULL && best->model_rank == 0 && ranking->candidates->request->strategy->score == NULL)
			break;
	}
	return best;
}

void
check_booking_count(int count)
{
	if (count > MAX_REPLICAS)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("one call cannot make more than %d bookings", MAX_REPLICAS),
				errhint("Book them in several calls, in one transaction."));
}

static void
assign_to(const Candidates *candidates, Ranked *ranked, Assignments *assignments)
{
	ranked->room = headroom_copy(&ranked->room);
	for (int i = 0; i < candidates->part_count; i++)
	{
		check_booking_count(assignments->count + 1);
		assignments->items = array_reserve(
			&pg_allocator, assignments->items, assignments->count, &assignments->allocated, sizeof(Assignment));
		ranked->assigned[i].candidate = ranked->candidate;
		assignments->items[assignments->count++] = ranked->assigned[i];
		fit_take(&candidates->parts[i], &ranked->assigned[i], &ranked->room);
	}
	ranked->bookings++;
	ranked->known = false;
}

static bool
place_replicas(const Ranking *ranking, int cluster, int replicas, Assignments *assignments)
{
	for (int i = 0; i < replicas; i++)
	{
		Ranked *ranked = best_candidate(ranking, cluster);

		if (ranked == NULL)
			return false;
		assign_to(ranking->candidates, ranked, assignments);
	}
	return true;
}

/* Returns the number of offers.  An instance in no cluster is in none. */
static int
gather_offers(const Ranking *ranking, ClusterOffer *offers)
{
	const Candidates *candidates = ranking->candidates;
	KeyMap *by_name = key_map_create(rule_key(&candidates->fit.builtin->instances), 8);
	int count = 0;

	for (Ranked *ranked = ranking->items; ranked < ranking->items + ranking->count; ranked++)
	{
		ClusterOffer *offer;

		if (ranked->candidate->cluster.isnull)
			continue;
		if ((offer = key_map_find(by_name, &ranked->candidate->cluster.value)) == NULL)
		{
			offer = &offers[count++];
			*offer = (ClusterOffer){.name = ranked->candidate->cluster.value};
			key_map_put(by_name, &offer->name, offer);
		}
		ranked->cluster = (int) (offer - offers);
		if (offer->offered < candidates->request->replicas)
			offer->offered += candidates_count(candidates,
											   ranked->candidate,
											   headroom_of(ranking, ranked),
											   candidates->request->replicas - offer->offered);
	}
	return count;
}

static bool
place_by_cluster(const Ranking *ranking, Assignments *assignments)
{
	const Request *request = ranking->candidates->request;
	ClusterOffer *offers = palloc(ranking->count * sizeof(ClusterOffer));
	int count = gather_offers(ranking, offers);

	if (!share_among_clusters(
			request->cluster_strategy, request->replicas, request->spec.demand, assignments->span, offers, count))
		return false;
	for (int i = 0; i < count; i++)
		if (!place_replicas(ranking, i, offers[i].replicas, assignments))
			return false;
	return true;
}

bool
assign(const Candidates *candidates, Assumption assume, Assignments *assignments)
{
	Ranking ranking = begin_ranking(candidates, assume);

	*assignments = (Assignments){.span = candidates->span};
	if (candidates->request->cluster_strategy != NULL)
		return place_by_cluster(&ranking, assignments);
	return place_replicas(&ranking, ANY_CLUSTER, candidates->request->replicas, assignments);
}

Takings
assignments_takings(const Candidates *candidates, const Assignments *assignments)
{
	Takings total = {0};

	for (const Assignment *item = assignments->items; item < assignments->items + assignments->count; item++)
	{
		CHECK_FOR_INTERRUPTS();
		fit_add_takings(
			&candidates->fit, item->candidate->kt->key[0], assignments->span, item->demand, item->pins, &total);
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
