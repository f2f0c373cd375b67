/*
 * plans_groups.h
 *	  Deals full CPUs into groups, each of which serves one plan.
 */
#ifndef RESCHED_PLANS_GROUPS_H
#define RESCHED_PLANS_GROUPS_H

#include <stdbool.h>
#include <stdint.h>

#include "algo/value/allocator.h"

typedef struct FullCpu
{
	int cpu;	/* its index in the host, which settles ties */
	int shares; /* how many groups it can join: more than one if it is oversold */
} FullCpu;

typedef struct FullList
{
	const FullCpu *cpus;
	int count;
	int width; /* the number of different CPUs in a group */
} FullList;

/* Can the CPUs be dealt into this many groups, in any way? */
extern bool groups_possible(FullList list, int64_t groups);

/* The most groups that are possible. */
extern int groups_most(FullList list);

/*
 * Forms the most groups, each from the CPUs with most shares left, and orders
 * them by how early their CPUs come in the list.  Returns their CPUs, one
 * group after another.
 */
extern int *groups_by_shares(const Allocator *alloc, FullList list);

/*
 * Cuts the list into groups from the front, again and again, and returns their
 * number, which can fall short of the most.  Unless members is NULL, their
 * CPUs are written there.  scratch has room for the list.
 */
extern int groups_in_rounds(FullList list, FullCpu *scratch, int *members);

#endif
