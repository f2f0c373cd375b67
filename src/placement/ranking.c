/*
 * ranking.c
 *	  Placing units one at a time, each on the best candidate as the earlier ones have left it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "placement/ranking.h"
#include "placement/strategy.h"

/* What one more unit on a candidate would come to. */
typedef struct Ranked
{
	const Candidate *candidate;
	Headroom room;
	int bookings;
	bool is_used; /* by the request */
	bool known;	  /* are the rest worked out? */
	bool fits;
	Assignment *assigned;
	DeviceRank rank; /* of its worst part */
	Score score;
} Ranked;

struct Ranking
{
	const Candidates *candidates;
	Assumption assume;
	Ranked *items;
	int count;
	ScoreContext context;
};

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

Ranking *
ranking_begin(const Candidates *candidates, Assumption assume)
{
	Ranking *ranking = palloc(sizeof(Ranking));

	*ranking = (Ranking){.assume = assume,
						 .items = palloc(candidates->count * sizeof(Ranked)),
						 .context = {.tight_fit = tight_fit_for(candidates)}};
	for (int i = 0; i < candidates->count; i++)
		if (candidate_is_current(candidates, &candidates->items[i]))
			ranking->items[ranking->count++] = (Ranked){.candidate = &candidates->items[i]};
	ranking_ask_for(ranking, candidates);
	if (candidates->request->strategy->score != NULL)
		ranking->context.largest = largest_capacities(ranking);
	return ranking;
}

void
ranking_ask_for(Ranking *ranking, const Candidates *candidates)
{
	ranking->candidates = candidates;
	ranking->context.demand = &candidates->fit.demand;
	ranking->context.pin_cpus = candidates->fit.spec.pin_cpus;
	for (int i = 0; i < ranking->count; i++)
		ranking->items[i].known = false;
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
		input.copies =
			candidates->part_count > 1
				? 1
				: estimate_copies(
					  candidates->parts, ranked->candidate->kt, candidates->span, &ranked->room, MAX_REPLICAS);
	gpus_measure(gpus, &ranked->room);
	return candidates->request->strategy->score(&ranking->context, &input);
}

static void
filter_and_score(const Ranking *ranking, Ranked *ranked)
{
	const Candidates *candidates = ranking->candidates;

	CHECK_FOR_INTERRUPTS();
	ranked->known = true;
	ranked->assigned = palloc(candidates->part_count * sizeof(Assignment));
	ranked->fits =
		!(ranked->is_used && candidates->request->apart) &&
		candidates_place(
			candidates, ranked->candidate->kt, candidates->span, headroom_of(ranking, ranked), ranked->assigned);
	if (!ranked->fits)
		return;
	ranked->rank = worst_rank(ranked->assigned, candidates->part_count);
	if (candidates->request->strategy->score != NULL)
		ranked->score = score_candidate(ranking, ranked);
}

static bool
ranks_above(const Ranked *ranked, const Ranked *best)
{
	int order = best == NULL ? -1 : compare_device_ranks(ranked->rank, best->rank);

	return order != 0 ? order < 0 : score_is_better(ranked->score, best->score);
}

/* Better devices beat a better score.  Ties go to the first, and so by name. */
static Ranked *
best_candidate(const Ranking *ranking)
{
	Ranked *best = NULL;

	for (Ranked *ranked = ranking->items; ranked < ranking->items + ranking->count; ranked++)
	{
		if (!ranked->known)
			filter_and_score(ranking, ranked);
		if (ranked->fits && ranks_above(ranked, best))
			best = ranked;
		if (best != NULL && rank_is_best(best->rank) && ranking->candidates->request->strategy->score == NULL)
			break;
	}
	return best;
}

bool
ranking_place(Ranking *ranking, Assignment *assigned)
{
	const Candidates *candidates = ranking->candidates;
	Ranked *best = best_candidate(ranking);

	if (best == NULL)
		return false;
	best->room = headroom_copy(&best->room);
	for (int i = 0; i < candidates->part_count; i++)
	{
		assigned[i] = best->assigned[i];
		assigned[i].candidate = best->candidate;
		fit_take(&candidates->parts[i], &assigned[i], &best->room);
		if (candidates->fit.quotas != NULL)
			quota_room_take(&candidates->parts[i], best->candidate->kt->key[0], &assigned[i]);
	}

	/* Every candidate now has less of the quotas. */
	if (candidates->fit.quotas != NULL)
		ranking_ask_for(ranking, candidates);
	best->bookings++;
	best->is_used = true;
	best->known = false;
	return true;
}
