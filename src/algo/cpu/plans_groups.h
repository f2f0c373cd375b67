/*
 * plans_groups.h
 *	  Deals full cores into groups, each of which serves one plan.
 */
#ifndef RESCHED_ALGO_CPU_PLANS_GROUPS_H
#define RESCHED_ALGO_CPU_PLANS_GROUPS_H

#include <stdbool.h>
#include <stdint.h>

#include "algo/value/allocator.h"

typedef struct FullCore
{
	int core;	/* its index in the host, which settles ties */
	int shares; /* how many groups it can join: more than one if it is oversold */
} FullCore;

typedef struct FullList
{
	const FullCore *cores;
	int count;
	int width; /* the number of different cores in a group */
} FullList;

/* Can the cores be dealt into this many groups, in any way? */
extern bool groups_possible(FullList list, int64_t groups);

/* The most groups that are possible. */
extern int groups_most(FullList list);

/*
 * Forms the most groups, each from the cores with most shares left, and orders
 * them by how early their cores come in the list.  Returns their cores, one
 * group after another.
 */
extern int *groups_by_shares(const Env *env, FullList list);

/*
 * Cuts the list into groups from the front, again and again, and returns their
 * number, which can fall short of the most.  Unless members is NULL, their
 * cores are written there.  scratch has room for the list.
 */
extern int groups_in_rounds(FullList list, FullCore *scratch, int *members);

#endif
