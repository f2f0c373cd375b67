/*
 * instance_score.c
 *	  The strategies by which an instance is chosen among those that fit.
 *
 * Scores only rank instances that are known to fit, so they may be inexact.
 */
#include "algo/fleet/instance_score.h"

#include <math.h>

/* Of a unit, in millionths. */
#define THOUSANDTH 1000

static Amount
asked(const Contest *contest, int dimension)
{
	for (int i = 0; i < contest->ask->count; i++)
		if (contest->ask->holdings[i].dimension == dimension)
			return contest->ask->holdings[i].amount;
	return 0;
}

static Amount
capacity(const Prospect *prospect, int dimension)
{
	return prospect->room->extremes[dimension].capacity;
}

static Amount
free_before(const Prospect *prospect, int dimension)
{
	return amount_max(room_free(prospect->room, dimension), 0);
}

static double
ratio(Amount part, Amount whole)
{
	return whole == 0 ? 0 : (double) part / (double) whole;
}

typedef struct Mean
{
	double sum;
	int count;
} Mean;

static void
add_leftover(const Contest *contest, const Prospect *prospect, int dimension, Mean *mean)
{
	if (contest->largest[dimension] == 0 || dimension == DIMENSION_OCCUPANCY)
		return;
	mean->sum += ratio(free_before(prospect, dimension) - asked(contest, dimension), contest->largest[dimension]);
	mean->count++;
}

/* The least cpu and gpu left over, in whole percent of the largest instance's, or else of whatever is asked. */
static Score
best_fit(const Contest *contest, const Prospect *prospect)
{
	Mean mean = {0};

	if (asked(contest, DIMENSION_CPU) > 0 || asked(contest, DIMENSION_GPU) > 0)
	{
		add_leftover(contest, prospect, DIMENSION_CPU, &mean);
		add_leftover(contest, prospect, DIMENSION_GPU, &mean);
	}
	else
	{
		for (int i = 0; i < contest->ask->count; i++)
			add_leftover(contest, prospect, contest->ask->holdings[i].dimension, &mean);
	}
	return (Score){mean.count == 0 ? 0 : -floor(100 * (1 - mean.sum / mean.count)), 0};
}

static Amount
share_picked(const Prospect *prospect, const Card *card)
{
	Amount share = 0;

	for (int i = 0; i < prospect->pick_count; i++)
		if (prospect->picks[i].ordinal == card->ordinal)
			share += prospect->picks[i].share;
	return share;
}

/* In thousandths of a card, as are the next two. */
static double
useful_gpu(const Contest *contest, const Prospect *prospect, bool after)
{
	Amount least = (Amount) llround(contest->tight_fit.least_useful_share * (double) AMOUNT_ONE);
	Amount total = free_before(prospect, DIMENSION_GPU) - (after ? asked(contest, DIMENSION_GPU) : 0);
	Amount useful = 0;

	for (int i = 0; i < prospect->cards->count; i++)
	{
		const Card *card = &prospect->cards->items[i];
		Amount share = card->free_share - (after ? share_picked(prospect, card) : 0);

		useful += share >= least ? share : 0;
	}
	return (double) (prospect->cards->count == 0 ? total : amount_min(useful, total)) / (double) THOUSANDTH;
}

/* How much GPU what is free of a dimension could keep busy.  One that the instance does not list is no bound. */
static double
gpu_fed(const Contest *contest, const Prospect *prospect, int dimension, double per_gpu, bool after)
{
	Amount left = free_before(prospect, dimension) - (after ? asked(contest, dimension) : 0);

	if (capacity(prospect, dimension) == 0 || per_gpu == 0)
		return INFINITY;
	return floor((double) left / (double) THOUSANDTH / per_gpu);
}

static double
stranded_gpu(const Contest *contest, const Prospect *prospect, bool after)
{
	double fed = fmin(gpu_fed(contest, prospect, DIMENSION_CPU, contest->tight_fit.cores_per_gpu, after),
					  gpu_fed(contest, prospect, DIMENSION_RAM, contest->tight_fit.bytes_per_gpu, after));

	return fmax(useful_gpu(contest, prospect, after) - fed, 0);
}

/*
 * What stays free on the cards of which only a share is taken.  The part of it
 * that further shares of this size could not fill is likely to be lost, and
 * weighs more.
 */
static double
gap_cost(const Contest *contest, const Prospect *prospect)
{
	Amount gap = 0;
	Amount remnant = 0;

	for (int i = 0; i < prospect->cards->count; i++)
	{
		const Card *card = &prospect->cards->items[i];
		Amount share = share_picked(prospect, card);

		if (share > 0 && share < AMOUNT_ONE)
		{
			gap += card->free_share - share;
			remnant += (card->free_share - share) % share;
		}
	}
	return ((double) gap + contest->tight_fit.gap_weight * (double) remnant) / (double) THOUSANDTH;
}

/*
 * A share goes into the hole that it divides best, and nothing goes where it
 * would leave cards short of cpu or ram.  Among equals the one with least GPU
 * free wins, which keeps large instances whole for large bookings.
 */
static Score
tight_fit(const Contest *contest, const Prospect *prospect)
{
	if (contest->largest[DIMENSION_GPU] == 0)
		return best_fit(contest, prospect);
	return (Score){gap_cost(contest, prospect) + stranded_gpu(contest, prospect, true) -
					   stranded_gpu(contest, prospect, false),
				   (double) free_before(prospect, DIMENSION_GPU)};
}

/* The least GPU free, then the least memory free on its cards.  Instances without any come last. */
static Score
pack(const Contest *contest, const Prospect *prospect)
{
	Amount memory = 0;

	(void) contest;
	for (int i = 0; i < prospect->cards->count; i++)
		memory += prospect->cards->items[i].free_memory;
	if (capacity(prospect, DIMENSION_GPU) == 0)
		return (Score){INFINITY, 0};
	return (Score){(double) free_before(prospect, DIMENSION_GPU), (double) memory};
}

/* Of cpu if it is pinned, else of ram if that is asked, else of the fullest dimension asked. */
static double
usage(const Contest *contest, const Prospect *prospect, bool after)
{
	int only = contest->pin_cpus ? DIMENSION_CPU : asked(contest, DIMENSION_RAM) > 0 ? DIMENSION_RAM : NO_DIMENSION;
	double most = 0;

	for (int i = 0; i < contest->ask->count; i++)
	{
		const Holding *holding = &contest->ask->holdings[i];
		Amount whole = capacity(prospect, holding->dimension);

		if (only == NO_DIMENSION ? holding->dimension != DIMENSION_OCCUPANCY : holding->dimension == only)
			most = fmax(
				most, ratio(whole - free_before(prospect, holding->dimension) + (after ? holding->amount : 0), whole));
	}
	return most;
}

static Score
fewest_bookings(const Contest *contest, const Prospect *prospect)
{
	(void) contest;
	return (Score){prospect->bookings, -prospect->copies};
}

static Score
least_used(const Contest *contest, const Prospect *prospect)
{
	return (Score){usage(contest, prospect, true), 0};
}

static Score
nearest_full(const Contest *contest, const Prospect *prospect)
{
	return (Score){prospect->copies, -usage(contest, prospect, false)};
}

const InstanceStrategy instance_strategies[] = {
	{.name = "tight_fit", .score = tight_fit, .weighs_cards = true},
	{.name = "first_fit"},
	{.name = "best_fit", .score = best_fit},
	{.name = "pack", .score = pack, .weighs_cards = true},
	{.name = "auto", .score = fewest_bookings, .counts_copies = true},
	{.name = "global", .score = least_used},
	{.name = "drained", .score = nearest_full, .counts_copies = true},
	{0},
};
