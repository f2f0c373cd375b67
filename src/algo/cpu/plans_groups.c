/*
 * plans_groups.c
 *	  Deals full CPUs into groups, each of which serves one plan.
 */
#include <stdlib.h>

#include "algo/cpu/plans_groups.h"
#include "algo/value/heap.h"
#include "algo/value/sort.h"

typedef struct Contender
{
	FullCpu full; /* with the shares that it has left */
	int position; /* in the list */
} Contender;

typedef struct Group
{
	int64_t position_sum;
	int formed; /* how many were formed before it */
} Group;

/* A CPU joins a group at most once, and nothing else stands in the way. */
bool
groups_possible(FullList list, int64_t groups)
{
	int64_t usable = 0;

	for (int i = 0; i < list.count; i++)
		usable += list.cpus[i].shares < groups ? list.cpus[i].shares : groups;
	return usable / list.width >= groups;
}

int
groups_most(FullList list)
{
	int low = 0;
	int high = 0;

	for (int i = 0; i < list.count; i++)
		high += list.cpus[i].shares;
	high /= list.width;
	if (groups_possible(list, high))
		return high;
	while (high - low > 1)
	{
		int middle = low + (high - low) / 2;

		if (groups_possible(list, middle))
			low = middle;
		else
			high = middle;
	}
	return low;
}

/* The CPU with most shares left is dealt first. */
static int
compare_contenders(const void *left, const void *right)
{
	const FullCpu *a = &((const Contender *) left)->full;
	const FullCpu *b = &((const Contender *) right)->full;

	return a->shares != b->shares ? COMPARE(b->shares, a->shares) : COMPARE(b->cpu, a->cpu);
}

/* Returns the sum of the members' positions.  All leave the heap before any returns, so they differ. */
static int64_t
deal_group(Heap *heap, int width, Contender **hand, int *members)
{
	int64_t position_sum = 0;

	for (int i = 0; i < width; i++)
		hand[i] = heap_pop(heap);
	for (int i = 0; i < width; i++)
	{
		members[i] = hand[i]->full.cpu;
		position_sum += hand[i]->position;
		if (--hand[i]->full.shares > 0)
			heap_push(heap, hand[i]);
	}
	return position_sum;
}

static int
compare_groups(const void *left, const void *right)
{
	const Group *a = left;
	const Group *b = right;

	if (a->position_sum != b->position_sum)
		return COMPARE(a->position_sum, b->position_sum);
	return a->formed - b->formed;
}

int *
groups_by_shares(const Allocator *alloc, FullList list)
{
	int count = groups_most(list);
	size_t group_size = list.width * sizeof(int);
	Contender *contenders = allocate(alloc, list.count, sizeof(Contender));
	Heap heap = {allocate(alloc, list.count, sizeof(void *)), 0, compare_contenders};
	Contender **hand = allocate(alloc, list.width, sizeof(Contender *));
	Group *groups = allocate(alloc, count, sizeof(Group));
	int *formed = allocate(alloc, count, group_size);
	int *ordered = allocate(alloc, count, group_size);

	for (int i = 0; i < list.count; i++)
	{
		contenders[i] = (Contender){list.cpus[i], i};
		heap_push(&heap, &contenders[i]);
	}
	for (int i = 0; i < count; i++)
	{
		alloc->check_cancel();
		groups[i] = (Group){deal_group(&heap, list.width, hand, &formed[i * list.width]), i};
	}
	qsort(groups, count, sizeof(Group), compare_groups);
	for (int i = 0; i < count; i++)
		memcpy(&ordered[i * list.width], &formed[groups[i].formed * list.width], group_size);
	return ordered;
}

int
groups_in_rounds(FullList list, FullCpu *scratch, int *members)
{
	int left = list.count;
	int dealt = 0;

	memcpy(scratch, list.cpus, list.count * sizeof(FullCpu));
	while (left >= list.width)
	{
		int used = left - left % list.width;
		int kept = 0;

		for (int i = 0; i < left; i++)
		{
			if (i < used && members != NULL)
				members[dealt + i] = scratch[i].cpu;
			if (i >= used || --scratch[i].shares > 0)
				scratch[kept++] = scratch[i];
		}
		dealt += used;
		left = kept;
	}
	return dealt / list.width;
}
