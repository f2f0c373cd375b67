/*
 * affinity.c
 *	  The binds: how closely the chosen cards must be linked.
 *
 * At each level of the topology, cards with the same label form a group.  Here
 * a card is known by its place among the instance's cards, and a group by the
 * place of its first member.
 */
#include "algo/gpu/affinity.h"

#include <stdlib.h>

#define NO_GROUP (-1)

typedef struct Grouping
{
	int *group_of;
	int largest; /* the size of the largest group, free or not */
} Grouping;

/* What one group has, at one step of a selection. */
typedef struct Tally
{
	int offered;
	int left; /* survivors that are not chosen */
	int chosen;
} Tally;

typedef struct Selection
{
	const CardJob *job;
	Grouping levels[CARD_LEVELS]; /* those in use, tightest first */
	int level_count;
	CardList survivors;
	Tally *tallies; /* scratch, by group */
} Selection;

typedef enum Wanted
{
	CONNECTED_WITH_ENOUGH,
	CONNECTED_WITHOUT_SURPLUS,
	ANY_GROUP
} Wanted;

bool
cards_have_topology(const Cards *cards)
{
	for (int i = 0; i < cards->count; i++)
		for (int level = 0; level < CARD_LEVELS; level++)
			if (cards->items[i].labels[level] != NULL)
				return true;
	return false;
}

static bool
are_linked(const Card *a, const Card *b, int level)
{
	return a->labels[level] != NULL && b->labels[level] != NULL && strcmp(a->labels[level], b->labels[level]) == 0;
}

static Grouping
group_cards(const CardJob *job, int number)
{
	const Cards *cards = job->cards;
	Grouping level = {env_alloc(job->env, cards->count, sizeof(int)), 0};
	int *sizes = env_zalloc(job->env, cards->count, sizeof(int));

	for (int i = 0; i < cards->count; i++)
	{
		int first = 0;

		job->env->check_cancel();
		level.group_of[i] = NO_GROUP;
		if (cards->items[i].labels[number] == NULL)
			continue;
		while (!are_linked(&cards->items[first], &cards->items[i], number))
			first++;
		level.group_of[i] = first;
		if (++sizes[first] > level.largest)
			level.largest = sizes[first];
	}
	return level;
}

static Selection
selection_begin(const CardJob *job, CardList survivors)
{
	Selection selection = {
		.job = job, .survivors = survivors, .tallies = env_alloc(job->env, job->cards->count, sizeof(Tally))};

	for (int number = 0; number < CARD_LEVELS; number++)
	{
		Grouping level = group_cards(job, number);

		if (level.largest > 0)
			selection.levels[selection.level_count++] = level;
	}
	return selection;
}

static int
group_of(const Selection *selection, const Grouping *level, const Card *card)
{
	return level->group_of[card - selection->job->cards->items];
}

static CardList
members(const Selection *selection, const Grouping *level, int group, CardList pool)
{
	CardList found = {env_alloc(selection->job->env, pool.count, sizeof(Card *)), 0};

	for (int i = 0; i < pool.count; i++)
		if (group_of(selection, level, pool.items[i]) == group)
			found.items[found.count++] = pool.items[i];
	return found;
}

/* Fills the selection's tallies.  The pool has no chosen card. */
static const Tally *
tally_groups(const Selection *selection, const Grouping *level, CardList pool, CardList chosen)
{
	Tally *tallies = selection->tallies;
	int group;

	selection->job->env->check_cancel();
	memset(tallies, 0, selection->job->cards->count * sizeof(Tally));
	for (int i = 0; i < pool.count; i++)
		if ((group = group_of(selection, level, pool.items[i])) != NO_GROUP)
			tallies[group].offered++;
	for (int i = 0; i < selection->survivors.count; i++)
		if ((group = group_of(selection, level, selection->survivors.items[i])) != NO_GROUP)
			tallies[group].left++;
	for (int i = 0; i < chosen.count; i++)
		if ((group = group_of(selection, level, chosen.items[i])) != NO_GROUP)
		{
			tallies[group].chosen++;
			tallies[group].left--;
		}
	return tallies;
}

/* Removes the chosen cards from the pool, keeping its order. */
static void
remove_chosen(CardList *pool, CardList chosen)
{
	int count = 0;

	for (int i = 0; i < pool->count; i++)
		if (!card_list_contains(chosen, pool->items[i]))
			pool->items[count++] = pool->items[i];
	pool->count = count;
}

bool
bind_in_order(const CardJob *job, CardList sorted, CardList kept, CardList *chosen)
{
	card_list_fill(chosen, kept, job->request->count);
	card_list_fill(chosen, sorted, job->request->count);
	return true;
}

bool
bind_in_tightest_group(const CardJob *job, CardList sorted, CardList kept, CardList *chosen)
{
	Selection selection = selection_begin(job, sorted);
	int count = job->request->count;
	CardList pool = card_list_create(job);

	card_list_fill(chosen, kept, count);
	card_list_fill(&pool, sorted, sorted.count);
	remove_chosen(&pool, *chosen);

	/* One card is linked to nothing, so it need not have a label. */
	for (const Grouping *level = selection.levels; count > 1 && level < selection.levels + selection.level_count;
		 level++)
	{
		const Tally *tallies = tally_groups(&selection, level, pool, *chosen);

		for (int i = 0; i < pool.count; i++)
		{
			int group = group_of(&selection, level, pool.items[i]);

			if (group != NO_GROUP && tallies[group].chosen == chosen->count &&
				tallies[group].offered >= count - chosen->count)
				return bind_in_order(job, members(&selection, level, group, pool), kept, chosen);
		}
	}
	return bind_in_order(job, sorted, kept, chosen);
}

static bool
ranks_before(const Tally *a, const Tally *b, int missing)
{
	if (abs(a->offered - missing) != abs(b->offered - missing))
		return abs(a->offered - missing) < abs(b->offered - missing);
	return a->left != b->left ? a->left < b->left : a->chosen > b->chosen;
}

/* The pool's members in the best group of the wanted kind; none if there is no such group. */
static CardList
best_offer(const Selection *selection, const Grouping *level, CardList pool, CardList chosen, int count, Wanted wanted)
{
	const Tally *tallies = tally_groups(selection, level, pool, chosen);
	int missing = count - chosen.count;
	int best = NO_GROUP;

	for (int group = 0; group < selection->job->cards->count; group++)
	{
		const Tally *tally = &tallies[group];
		bool connected = chosen.count == 0 || tally->chosen > 0;
		bool right_size = wanted == CONNECTED_WITH_ENOUGH ? tally->offered >= missing : tally->offered <= missing;

		if (tally->offered > 0 && (wanted == ANY_GROUP || (connected && right_size)) &&
			(best == NO_GROUP || ranks_before(tally, &tallies[best], missing)))
			best = group;
	}
	return best == NO_GROUP ? (CardList){0} : members(selection, level, best, pool);
}

/* The offer of the tightest connected group that completes the choice, if any does. */
static CardList
completing_offer(const Selection *selection, CardList pool, CardList chosen, int count)
{
	CardList offer = {0};

	for (int i = 0; offer.count == 0 && i < selection->level_count; i++)
		offer = best_offer(selection, &selection->levels[i], pool, chosen, count, CONNECTED_WITH_ENOUGH);
	return offer;
}

/* The cards to take next from a pool that has more than enough. */
static CardList
next_offer(const Selection *selection, CardList pool, CardList chosen, int count)
{
	const Grouping *loosest = &selection->levels[selection->level_count - 1];
	int missing = count - chosen.count;
	CardList offer = completing_offer(selection, pool, chosen, count);

	if (offer.count > 0)
		return offer;
	offer = best_offer(selection, loosest, pool, chosen, count, CONNECTED_WITHOUT_SURPLUS);
	if (offer.count == 0)
		offer = best_offer(selection, loosest, pool, chosen, count, ANY_GROUP);

	/* Nothing chosen is in this group, so its tightest part is found afresh. */
	return offer.count > missing ? completing_offer(selection, offer, (CardList){0}, missing) : offer;
}

/* Chooses from those survivors that are in "source". */
static void
select_from(const Selection *selection, CardList source, CardList *chosen)
{
	const CardJob *job = selection->job;
	int count = job->request->count;
	CardList pool = card_list_create(job);

	for (const Card *card = job->cards->items; card < job->cards->items + job->cards->count; card++)
		if (card_list_contains(source, card) && card_list_contains(selection->survivors, card) &&
			!card_list_contains(*chosen, card))
			pool.items[pool.count++] = card;
	while (chosen->count < count)
	{
		CardList offer = pool.count <= count - chosen->count ? pool : next_offer(selection, pool, *chosen, count);

		if (offer.count == 0)
			return;
		card_list_fill(chosen, offer, count);
		remove_chosen(&pool, *chosen);
	}
}

/* Is the choice in as few of the loosest groups as it could be on an idle instance? */
static bool
is_compact(const Selection *selection, CardList chosen)
{
	const Grouping *loosest = &selection->levels[selection->level_count - 1];
	const Tally *tallies = tally_groups(selection, loosest, (CardList){0}, chosen);
	int touched = 0;

	for (int group = 0; group < selection->job->cards->count; group++)
		touched += tallies[group].chosen > 0;
	return touched == (chosen.count + loosest->largest - 1) / loosest->largest;
}

bool
bind_by_affinity(const CardJob *job, CardList sorted, CardList kept, CardList *chosen)
{
	Selection selection = selection_begin(job, sorted);
	int count = job->request->count;

	if (selection.level_count == 0)
		return !job->affinity_required && bind_in_order(job, sorted, kept, chosen);
	for (int i = 0; job->affinity_required && i < selection.level_count; i++)
		if (selection.levels[i].largest >= count)
			selection.level_count = i + 1;

	select_from(&selection, kept, chosen);
	if (chosen->count == count)
		return true;
	select_from(&selection, sorted, chosen);
	return chosen->count == count && (!job->affinity_required || is_compact(&selection, *chosen));
}
