/*
 * spread.c
 *	  Spreading a deployment's replicas over nodes.
 */
#include <stdlib.h>

#include "algo/fleet/spread.h"
#include "algo/value/heap.h"
#include "algo/value/sort.h"

/* A node's place in an order: the lowest keys go first. */
typedef struct Rank
{
	int64_t major;
	int64_t minor;
	double load;
	SpreadNode *node;
} Rank;

static int64_t
least(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static int
compare_ranks(const void *a, const void *b)
{
	const Rank *one = a;
	const Rank *other = b;

	if (one->major != other->major)
		return COMPARE(one->major, other->major);
	if (one->minor != other->minor)
		return COMPARE(one->minor, other->minor);
	if (one->load != other->load)
		return COMPARE(one->load, other->load);
	return COMPARE(one->node, other->node);
}

/* Sorts the nodes that "rank_of" accepts, and counts them. */
static Rank *
rank_nodes(const Spread *spread, bool (*rank_of)(const Spread *, const SpreadNode *, Rank *), int *count)
{
	Rank *ranks = allocate(spread->alloc, spread->count, sizeof(Rank));

	*count = 0;
	for (int i = 0; i < spread->count; i++)
	{
		ranks[*count] = (Rank){.node = &spread->nodes[i]};
		if (rank_of(spread, &spread->nodes[i], &ranks[*count]))
			(*count)++;
	}
	qsort(ranks, *count, sizeof(Rank), compare_ranks);
	return ranks;
}

static void
give(SpreadNode *node, int64_t replicas)
{
	node->replicas += (int) replicas;
	node->chosen = node->replicas > 0;
}

static bool
has_room(const Spread *spread)
{
	int64_t total = 0;

	for (int i = 0; i < spread->count; i++)
		total += least(spread->nodes[i].capacity, spread->need);
	return total >= spread->need;
}

/* The replicas that bring a node's count as near to the level as it may go. */
static int64_t
replicas_to_level(const Spread *spread, const SpreadNode *node, int64_t level)
{
	if (spread->limit > 0)
		level = least(level, spread->limit);
	return level > node->count ? least(level - node->count, node->capacity) : 0;
}

static bool
level_meets_need(const Spread *spread, int64_t level)
{
	int64_t total = 0;

	spread->alloc->check_cancel();
	for (int i = 0; i < spread->count; i++)
		total += replicas_to_level(spread, &spread->nodes[i], level);
	return total >= spread->need;
}

static bool
rank_for_auto(const Spread *spread, const SpreadNode *node, Rank *rank)
{
	rank->major = (int64_t) node->count + node->replicas;
	rank->minor = node->replicas - node->capacity;
	return replicas_to_level(spread, node, rank->major + 1) > node->replicas;
}

/*
 * Each replica goes to the node that runs fewest, so the counts rise like water.
 * We bisect for the last level that falls short; only the round after it
 * depends on the order of the nodes.
 */
static SpreadStatus
place_auto(const Spread *spread)
{
	int64_t too_low = 0;
	int64_t enough = (int64_t) INT32_MAX + spread->need;
	int left = spread->need;
	Rank *ranks;
	int count;

	if (!level_meets_need(spread, enough))
		return SPREAD_NO_ROOM;
	while (enough - too_low > 1)
	{
		int64_t level = (too_low + enough) / 2;

		if (level_meets_need(spread, level))
			enough = level;
		else
			too_low = level;
	}
	for (int i = 0; i < spread->count; i++)
	{
		give(&spread->nodes[i], replicas_to_level(spread, &spread->nodes[i], too_low));
		left -= spread->nodes[i].replicas;
	}
	ranks = rank_nodes(spread, rank_for_auto, &count);
	for (int i = 0; i < left; i++)
		give(ranks[i].node, 1);
	return SPREAD_OK;
}

static bool
rank_for_global(const Spread *spread, const SpreadNode *node, Rank *rank)
{
	spread->alloc->check_cancel();
	rank->load = node->usage + node->rate;
	return node->capacity > 0;
}

/* Each replica goes to the node whose usage would then be lowest. */
static SpreadStatus
place_global(const Spread *spread)
{
	Heap heap = {allocate(spread->alloc, spread->count, sizeof(void *)), 0, compare_ranks};
	Rank *ranks;
	int count;

	if (!has_room(spread))
		return SPREAD_NO_ROOM;
	if (spread->need > MAX_GLOBAL_NEED)
		return SPREAD_NEED_TOO_LARGE;

	ranks = rank_nodes(spread, rank_for_global, &count);
	for (int i = 0; i < count; i++)
		heap_push(&heap, &ranks[i]);
	for (int i = 0; i < spread->need; i++)
	{
		Rank *lowest = heap_pop(&heap);

		spread->alloc->check_cancel();
		give(lowest->node, 1);
		lowest->load += lowest->node->rate;
		if (lowest->node->replicas < lowest->node->capacity)
			heap_push(&heap, lowest);
	}
	return SPREAD_OK;
}

static bool
rank_for_drained(const Spread *spread, const SpreadNode *node, Rank *rank)
{
	spread->alloc->check_cancel();
	rank->major = node->capacity;
	rank->load = -node->usage;
	return node->capacity > 0;
}

/* Uses up the nodes with least room first. */
static SpreadStatus
place_drained(const Spread *spread)
{
	int count;
	Rank *ranks = rank_nodes(spread, rank_for_drained, &count);
	int left = spread->need;

	for (int i = 0; i < count; i++)
	{
		give(ranks[i].node, least(ranks[i].node->capacity, left));
		left -= ranks[i].node->replicas;
	}
	return left == 0 ? SPREAD_OK : SPREAD_NO_ROOM;
}

static int
nodes_wanted(const Spread *spread)
{
	return spread->limit > 0 ? spread->limit : spread->count;
}

static bool
rank_for_each(const Spread *spread, const SpreadNode *node, Rank *rank)
{
	rank->major = -node->capacity;
	return node->capacity >= spread->need;
}

/* The nodes with most room get "need" replicas each. */
static SpreadStatus
place_each(const Spread *spread)
{
	int count;
	Rank *ranks = rank_nodes(spread, rank_for_each, &count);
	int wanted = nodes_wanted(spread);

	if (count == 0 && wanted <= spread->count)
		return SPREAD_NO_NODE_LARGE_ENOUGH;
	if (count < wanted)
		return SPREAD_TOO_FEW_NODES;
	for (int i = 0; i < wanted; i++)
		give(ranks[i].node, spread->need);
	return SPREAD_OK;
}

static bool
rank_for_fill(const Spread *spread, const SpreadNode *node, Rank *rank)
{
	rank->major = -node->count;
	rank->minor = -node->capacity;

	/* Subtracts, since count + capacity can overflow. */
	return node->capacity >= spread->need - node->count;
}

/* The nodes that run most are topped up to "need" replicas each. */
static SpreadStatus
place_fill(const Spread *spread)
{
	int count;
	Rank *ranks = rank_nodes(spread, rank_for_fill, &count);
	int wanted = nodes_wanted(spread);

	if (count == 0 || count < wanted)
		return SPREAD_TOO_FEW_NODES;
	if (ranks[wanted - 1].node->count >= spread->need)
		return SPREAD_ALREADY_FILLED;
	for (int i = 0; i < wanted; i++)
	{
		SpreadNode *node = ranks[i].node;

		node->replicas = spread->need - (int) least(node->count, spread->need);
		node->chosen = true;
	}
	return SPREAD_OK;
}

const SpreadStrategy spread_strategies[] = {
	{"auto", place_auto},
	{"global", place_global},
	{"drained", place_drained},
	{"each", place_each},
	{"fill", place_fill},
	{NULL, NULL},
};
