/*
 * affinity.c
 *	  The binds: how closely the chosen GPUs must be linked.
 *
 * At each level of the topology, GPUs with the same label form a group.  Here
 * a GPU is known by its place among the instance's GPUs, and a group by the
 * place of its first member.
 */
#include "algo/gpu/pipeline.h"

#include <stdlib.h>

#define NO_GROUP (-1)

typedef struct Grouping
{
	int *group_of;
	int largest; /* the size of the largest group, free or not */
} Grouping;

/* What one group has, at one step of a selection. */
typedef struct GroupCount
{
	int offered;
	int left; /* survivors that are not chosen */
	int chosen;
} GroupCount;

typedef struct GpuSelection
{
	const GpuSearch *search;
	Grouping levels[GPU_LEVELS]; /* those in use, tightest first */
	int level_count;
	GpuList survivors;
	GroupCount *counts; /* scratch, by group */
} GpuSelection;

typedef enum Wanted
{
	CONNECTED_WITH_ENOUGH,
	CONNECTED_WITHOUT_SURPLUS,
	ANY_GROUP
} Wanted;

bool
gpus_have_topology(const Gpus *gpus)
{
	for (int i = 0; i < gpus->count; i++)
		for (int level = 0; level < GPU_LEVELS; level++)
			if (gpus->items[i].labels[level] != NULL)
				return true;
	return false;
}

static bool
are_linked(const Gpu *a, const Gpu *b, int level)
{
	return a->labels[level] != NULL && b->labels[level] != NULL && strcmp(a->labels[level], b->labels[level]) == 0;
}

static Grouping
group_gpus(const GpuSearch *search, int number)
{
	const Gpus *gpus = search->gpus;
	Grouping level = {allocate(search->alloc, gpus->count, sizeof(int)), 0};
	int *sizes = allocate_zeroed(search->alloc, gpus->count, sizeof(int));

	for (int i = 0; i < gpus->count; i++)
	{
		int first = 0;

		search->alloc->check_cancel();
		level.group_of[i] = NO_GROUP;
		if (gpus->items[i].labels[number] == NULL)
			continue;
		while (!are_linked(&gpus->items[first], &gpus->items[i], number))
			first++;
		level.group_of[i] = first;
		if (++sizes[first] > level.largest)
			level.largest = sizes[first];
	}
	return level;
}

static GpuSelection
selection_begin(const GpuSearch *search, GpuList survivors)
{
	GpuSelection selection = {.search = search,
							  .survivors = survivors,
							  .counts = allocate(search->alloc, search->gpus->count, sizeof(GroupCount))};

	for (int number = 0; number < GPU_LEVELS; number++)
	{
		Grouping level = group_gpus(search, number);

		if (level.largest > 0)
			selection.levels[selection.level_count++] = level;
	}
	return selection;
}

static int
group_of(const GpuSelection *selection, const Grouping *level, const Gpu *gpu)
{
	return level->group_of[gpu - selection->search->gpus->items];
}

static GpuList
members(const GpuSelection *selection, const Grouping *level, int group, GpuList pool)
{
	GpuList found = {allocate(selection->search->alloc, pool.count, sizeof(Gpu *)), 0};

	for (int i = 0; i < pool.count; i++)
		if (group_of(selection, level, pool.items[i]) == group)
			found.items[found.count++] = pool.items[i];
	return found;
}

/* Fills the selection's tallies.  The pool has no chosen GPU. */
static const GroupCount *
count_groups(const GpuSelection *selection, const Grouping *level, GpuList pool, GpuList chosen)
{
	GroupCount *counts = selection->counts;
	int group;

	selection->search->alloc->check_cancel();
	memset(counts, 0, selection->search->gpus->count * sizeof(GroupCount));
	for (int i = 0; i < pool.count; i++)
		if ((group = group_of(selection, level, pool.items[i])) != NO_GROUP)
			counts[group].offered++;
	for (int i = 0; i < selection->survivors.count; i++)
		if ((group = group_of(selection, level, selection->survivors.items[i])) != NO_GROUP)
			counts[group].left++;
	for (int i = 0; i < chosen.count; i++)
		if ((group = group_of(selection, level, chosen.items[i])) != NO_GROUP)
		{
			counts[group].chosen++;
			counts[group].left--;
		}
	return counts;
}

/* Removes the chosen GPUs from the pool, keeping its order. */
static void
remove_chosen(GpuList *pool, GpuList chosen)
{
	int count = 0;

	for (int i = 0; i < pool->count; i++)
		if (!gpu_list_contains(chosen, pool->items[i]))
			pool->items[count++] = pool->items[i];
	pool->count = count;
}

bool
bind_in_order(const GpuSearch *search, GpuList sorted, GpuList kept, GpuList *chosen)
{
	gpu_list_fill(chosen, kept, search->request->count);
	gpu_list_fill(chosen, sorted, search->request->count);
	return true;
}

bool
bind_in_tightest_group(const GpuSearch *search, GpuList sorted, GpuList kept, GpuList *chosen)
{
	GpuSelection selection = selection_begin(search, sorted);
	int count = search->request->count;
	GpuList pool = gpu_list_create(search);

	gpu_list_fill(chosen, kept, count);
	gpu_list_fill(&pool, sorted, sorted.count);
	remove_chosen(&pool, *chosen);

	/* One GPU is linked to nothing, so it need not have a label. */
	for (const Grouping *level = selection.levels; count > 1 && level < selection.levels + selection.level_count;
		 level++)
	{
		const GroupCount *counts = count_groups(&selection, level, pool, *chosen);

		for (int i = 0; i < pool.count; i++)
		{
			int group = group_of(&selection, level, pool.items[i]);

			if (group != NO_GROUP && counts[group].chosen == chosen->count &&
				counts[group].offered >= count - chosen->count)
				return bind_in_order(search, members(&selection, level, group, pool), kept, chosen);
		}
	}
	return bind_in_order(search, sorted, kept, chosen);
}

static bool
ranks_before(const GroupCount *a, const GroupCount *b, int missing)
{
	if (abs(a->offered - missing) != abs(b->offered - missing))
		return abs(a->offered - missing) < abs(b->offered - missing);
	return a->left != b->left ? a->left < b->left : a->chosen > b->chosen;
}

/* The pool's members in the best group of the wanted kind; none if there is no such group. */
static GpuList
best_offer(const GpuSelection *selection, const Grouping *level, GpuList pool, GpuList chosen, int count, Wanted wanted)
{
	const GroupCount *counts = count_groups(selection, level, pool, chosen);
	int missing = count - chosen.count;
	int best = NO_GROUP;

	for (int group = 0; group < selection->search->gpus->count; group++)
	{
		const GroupCount *counted = &counts[group];
		bool connected = chosen.count == 0 || counted->chosen > 0;
		bool right_size = wanted == CONNECTED_WITH_ENOUGH ? counted->offered >= missing : counted->offered <= missing;

		if (counted->offered > 0 && (wanted == ANY_GROUP || (connected && right_size)) &&
			(best == NO_GROUP || ranks_before(counted, &counts[best], missing)))
			best = group;
	}
	return best == NO_GROUP ? (GpuList){0} : members(selection, level, best, pool);
}

/* The offer of the tightest connected group that completes the choice, if any does. */
static GpuList
completing_offer(const GpuSelection *selection, GpuList pool, GpuList chosen, int count)
{
	GpuList offer = {0};

	for (int i = 0; offer.count == 0 && i < selection->level_count; i++)
		offer = best_offer(selection, &selection->levels[i], pool, chosen, count, CONNECTED_WITH_ENOUGH);
	return offer;
}

/* The GPUs to take next from a pool that has more than enough. */
static GpuList
next_offer(const GpuSelection *selection, GpuList pool, GpuList chosen, int count)
{
	const Grouping *loosest = &selection->levels[selection->level_count - 1];
	int missing = count - chosen.count;
	GpuList offer = completing_offer(selection, pool, chosen, count);

	if (offer.count > 0)
		return offer;
	offer = best_offer(selection, loosest, pool, chosen, count, CONNECTED_WITHOUT_SURPLUS);
	if (offer.count == 0)
		offer = best_offer(selection, loosest, pool, chosen, count, ANY_GROUP);

	/* Nothing chosen is in this group, so its tightest part is found afresh. */
	return offer.count > missing ? completing_offer(selection, offer, (GpuList){0}, missing) : offer;
}

/* Chooses from those survivors that are in "source". */
static void
select_from(const GpuSelection *selection, GpuList source, GpuList *chosen)
{
	const GpuSearch *search = selection->search;
	int count = search->request->count;
	GpuList pool = gpu_list_create(search);

	for (const Gpu *gpu = search->gpus->items; gpu < search->gpus->items + search->gpus->count; gpu++)
		if (gpu_list_contains(source, gpu) && gpu_list_contains(selection->survivors, gpu) &&
			!gpu_list_contains(*chosen, gpu))
			pool.items[pool.count++] = gpu;
	while (chosen->count < count)
	{
		GpuList offer = pool.count <= count - chosen->count ? pool : next_offer(selection, pool, *chosen, count);

		if (offer.count == 0)
			return;
		gpu_list_fill(chosen, offer, count);
		remove_chosen(&pool, *chosen);
	}
}

/* Is the choice in as few of the loosest groups as it could be on an idle instance? */
static bool
is_compact(const GpuSelection *selection, GpuList chosen)
{
	const Grouping *loosest = &selection->levels[selection->level_count - 1];
	const GroupCount *counts = count_groups(selection, loosest, (GpuList){0}, chosen);
	int touched = 0;

	for (int i = 0; i < chosen.count; i++)
		if (group_of(selection, loosest, chosen.items[i]) == NO_GROUP)
			return false;
	for (int group = 0; group < selection->search->gpus->count; group++)
		touched += counts[group].chosen > 0;
	return touched == (chosen.count + loosest->largest - 1) / loosest->largest;
}

bool
bind_by_affinity(const GpuSearch *search, GpuList sorted, GpuList kept, GpuList *chosen)
{
	GpuSelection selection = selection_begin(search, sorted);
	int count = search->request->count;

	if (selection.level_count == 0)
		return !search->affinity_required && bind_in_order(search, sorted, kept, chosen);
	for (int i = 0; search->affinity_required && i < selection.level_count; i++)
		if (selection.levels[i].largest >= count)
			selection.level_count = i + 1;

	select_from(&selection, kept, chosen);
	if (chosen->count == count)
		return true;
	select_from(&selection, sorted, chosen);
	return chosen->count == count && (!search->affinity_required || is_compact(&selection, *chosen));
}
