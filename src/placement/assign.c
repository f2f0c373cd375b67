/*
 * assign.c
 *	  Deciding where each of a job's bookings goes.
 *
 * Replicas are placed one at a time, each on the best site as the earlier ones
 * have left it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "algo/gpu/repin.h"
#include "placement/assign.h"
#include "placement/clusters.h"
#include "placement/instance_strategy.h"
#include "util/palloc_allocator.h"

/* What one more unit on a site would come to. */
typedef struct Bid
{
	const Site *site;
	Room room;
	int bookings;
	int cluster; /* among the offers, or -1 */
	bool known;	 /* are the rest worked out? */
	bool fits;
	Placement *placements;
	int model_rank; /* of the least preferred of its cards */
	Score score;
} Bid;

typedef struct Auction
{
	const Survey *survey;
	Outlook outlook;
	Bid *bids;
	int count;
	Contest contest;
} Auction;

#define ANY_CLUSTER (-1)

static Room *
room_of(const Auction *auction, Bid *bid)
{
	const Timeline *timeline = &bid->site->account->timeline;

	if (bid->room.extremes != NULL)
		return &bid->room;
	bid->room = *site_room(bid->site, auction->outlook);
	for (int i = 0; i < timeline->entry_count; i++)
		bid->bookings += timeline->entries[i].role == ROLE_LOAD && timeline->entries[i].id != 0 &&
						 timeline->entries[i].standing != STANDING_REMOVED;
	return &bid->room;
}

static const Amount *
largest_capacities(const Auction *auction)
{
	int count = auction->survey->inquiry.dimensions->count;
	Amount *largest = palloc0(count * sizeof(Amount));

	for (int i = 0; i < auction->count; i++)
	{
		const Room *room = room_of(auction, &auction->bids[i]);

		for (int dimension = 0; dimension < room->count; dimension++)
			largest[dimension] = amount_max(largest[dimension], room->extremes[dimension].capacity);
	}
	return largest;
}

static Auction
open_auction(const Survey *survey, Outlook outlook)
{
	Auction auction = {.survey = survey,
					   .outlook = outlook,
					   .bids = palloc(survey->count * sizeof(Bid)),
					   .contest = {&survey->inquiry.ask, survey->job->wish.pin_cpus, NULL, tight_fit_settings()}};

	for (int i = 0; i < survey->count; i++)
		if (site_is_current(survey, &survey->sites[i]))
			auction.bids[auction.count++] = (Bid){.site = &survey->sites[i], .cluster = ANY_CLUSTER};
	if (survey->job->strategy->score != NULL)
		auction.contest.largest = largest_capacities(&auction);
	return auction;
}

static Score
score_bid(const Auction *auction, const Bid *bid)
{
	const Survey *survey = auction->survey;
	Cards *cards = &bid->site->account->devices.cards;
	Prospect prospect = {.room = &bid->room, .cards = cards, .bookings = bid->bookings};
	CardPick *picks;

	for (int i = 0; i < survey->part_count; i++)
		prospect.pick_count += bid->placements[i].pick_count;
	prospect.picks = picks = palloc(prospect.pick_count * sizeof(CardPick));
	for (const Placement *part = bid->placements; part < bid->placements + survey->part_count; part++)
		for (int i = 0; i < part->pick_count; i++)
			*picks++ = part->picks[i];
	if (survey->job->strategy->counts_copies)
		prospect.copies = survey_count(survey, bid->site, &bid->room, MAX_REPLICAS);
	cards_measure(cards, &bid->room);
	return survey->job->strategy->score(&auction->contest, &prospect);
}

static int
model_rank_of(const Survey *survey, const Bid *bid)
{
	const Models *models = &survey->job->wish.models;
	const Cards *cards = &bid->site->account->devices.cards;
	int rank = 0;

	for (int part = 0; models->count > 1 && part < survey->part_count; part++)
		for (int pick = 0; pick < bid->placements[part].pick_count; pick++)
			for (int i = 0; i < cards->count; i++)
				if (cards->items[i].ordinal == bid->placements[part].picks[pick].ordinal)
					rank = Max(rank, card_model_rank(&cards->items[i], models));
	return rank;
}

static void
work_out(const Auction *auction, Bid *bid)
{
	const Survey *survey = auction->survey;

	CHECK_FOR_INTERRUPTS();
	bid->known = true;
	bid->placements = palloc(survey->part_count * sizeof(Placement));
	bid->fits = survey_place(survey, bid->site->account, survey->span, room_of(auction, bid), bid->placements);
	if (!bid->fits)
		return;
	bid->model_rank = model_rank_of(survey, bid);
	if (survey->job->strategy->score != NULL)
		bid->score = score_bid(auction, bid);
}

static bool
outbids(const Bid *bid, const Bid *best)
{
	if (best == NULL || bid->model_rank != best->model_rank)
		return best == NULL || bid->model_rank < best->model_rank;
	return score_is_better(bid->score, best->score);
}

/* A better model beats a better score.  Ties go to the first, and so by name. */
static Bid *
best_bid(const Auction *auction, int cluster)
{
	Bid *best = NULL;

	for (Bid *bid = auction->bids; bid < auction->bids + auction->count; bid++)
	{
		if (cluster != ANY_CLUSTER && bid->cluster != cluster)
			continue;
		if (!bid->known)
			work_out(auction, bid);
		if (bid->fits && outbids(bid, best))
			best = bid;
		if (best != NULL && best->model_rank == 0 && auction->survey->job->strategy->score == NULL)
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
accept_bid(const Survey *survey, Bid *bid, Layout *layout)
{
	bid->room = room_copy(&bid->room);
	for (int i = 0; i < survey->part_count; i++)
	{
		check_booking_count(layout->count + 1);
		layout->items = env_reserve(&server_env, layout->items, layout->count, &layout->room, sizeof(Assignment));
		layout->items[layout->count++] = (Assignment){bid->site, bid->placements[i].demand, bid->placements[i].pins};
		inquiry_take(&survey->parts[i], &bid->placements[i], &bid->room);
	}
	bid->bookings++;
	bid->known = false;
}

static bool
place_replicas(const Auction *auction, int cluster, int replicas, Layout *layout)
{
	for (int i = 0; i < replicas; i++)
	{
		Bid *bid = best_bid(auction, cluster);

		if (bid == NULL)
			return false;
		accept_bid(auction->survey, bid, layout);
	}
	return true;
}

/* Returns the number of offers.  An instance in no cluster is in none. */
static int
gather_offers(const Auction *auction, ClusterOffer *offers)
{
	const Survey *survey = auction->survey;
	KeyMap *by_name = key_map_create(rule_key(&survey->inquiry.builtin->instances), 8);
	int count = 0;

	for (Bid *bid = auction->bids; bid < auction->bids + auction->count; bid++)
	{
		ClusterOffer *offer;

		if (bid->site->cluster.isnull)
			continue;
		if ((offer = key_map_find(by_name, &bid->site->cluster.value)) == NULL)
		{
			offer = &offers[count++];
			*offer = (ClusterOffer){.name = bid->site->cluster.value};
			key_map_put(by_name, &offer->name, offer);
		}
		bid->cluster = (int) (offer - offers);
		if (offer->offered < survey->job->replicas)
			offer->offered +=
				survey_count(survey, bid->site, room_of(auction, bid), survey->job->replicas - offer->offered);
	}
	return count;
}

static bool
place_by_cluster(const Auction *auction, Layout *layout)
{
	const Job *job = auction->survey->job;
	ClusterOffer *offers = palloc(auction->count * sizeof(ClusterOffer));
	int count = gather_offers(auction, offers);

	if (!share_among_clusters(job->cluster_strategy, job->replicas, job->wish.demand, layout->span, offers, count))
		return false;
	for (int i = 0; i < count; i++)
		if (!place_replicas(auction, i, offers[i].replicas, layout))
			return false;
	return true;
}

bool
layout_make(const Survey *survey, Outlook outlook, Layout *layout)
{
	Auction auction = open_auction(survey, outlook);

	*layout = (Layout){.span = survey->span};
	if (survey->job->cluster_strategy != NULL)
		return place_by_cluster(&auction, layout);
	return place_replicas(&auction, ANY_CLUSTER, survey->job->replicas, layout);
}

Takings
layout_takings(const Survey *survey, const Layout *layout)
{
	Takings total = {0};

	for (const Assignment *item = layout->items; item < layout->items + layout->count; item++)
	{
		CHECK_FOR_INTERRUPTS();
		inquiry_add_takings(
			&survey->inquiry, item->site->account->key[0], layout->span, item->demand, item->pins, &total);
	}
	return total;
}

Writer
layout_writer(const Survey *survey, const Layout *layout)
{
	Writer any = NO_WRITER;

	for (const Assignment *item = layout->items; item < layout->items + layout->count; item++)
	{
		const Timeline *timeline = &item->site->account->timeline;
		Room worst = room_during(timeline, layout->span, OUTLOOK_WORST);
		int dimension = ask_shortfall(&survey->inquiry.ask, &worst);

		if (dimension == NO_DIMENSION)
			dimension = pins_shortfall(item->pins, timeline->dimensions, &worst);
		if (dimension != NO_DIMENSION && timeline_writer(timeline, layout->span, dimension) != NO_WRITER)
			return timeline_writer(timeline, layout->span, dimension);
		if (any == NO_WRITER)
			any = account_any_writer(item->site->account);
	}
	return any;
}
