/*
 * spread.h
 *	  Spreading a deployment's replicas over nodes.
 */
#ifndef RESCHED_SPREAD_H
#define RESCHED_SPREAD_H

#include <stdbool.h>
#include <stdint.h>

#include "algo/value/allocator.h"

/* "global" rounds after every replica, so it has to place them one by one. */
#define MAX_GLOBAL_NEED 10000000

typedef struct SpreadNode
{
	const char *name;
	int64_t capacity; /* how many more replicas it can take */
	int count;		  /* how many it runs already */
	double usage;
	double rate; /* what one replica adds to its usage */

	/* The answer, which starts as zeros.  A node may be chosen and yet need no replicas. */
	int replicas;
	bool chosen;
} SpreadNode;

typedef struct Spread
{
	const Allocator *alloc;
	SpreadNode *nodes; /* ties go to the first */
	int count;
	int need;  /* at least 1 */
	int limit; /* 0 for none */
} Spread;

typedef enum SpreadStatus
{
	SPREAD_OK,
	SPREAD_NO_ROOM,
	SPREAD_TOO_FEW_NODES,
	SPREAD_NO_NODE_LARGE_ENOUGH,
	SPREAD_ALREADY_FILLED,
	SPREAD_NEED_TOO_LARGE
} SpreadStatus;

typedef struct SpreadStrategy
{
	const char *name;

	/* The answer means nothing unless this returns SPREAD_OK. */
	SpreadStatus (*place)(const Spread *spread);
} SpreadStrategy;

/* Ends with an entry that has no name. */
extern const SpreadStrategy spread_strategies[];

#endif
