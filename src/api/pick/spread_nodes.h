/*
 * spread_nodes.h
 *	  Reading the JSON that describes nodes to spread().
 */
#ifndef RESCHED_API_PICK_SPREAD_NODES_H
#define RESCHED_API_PICK_SPREAD_NODES_H

#include "utils/jsonb.h"

#include "algo/fleet/spread.h"

#define MAX_SPREAD_NODES 1000000

/* In byte order of their names. */
extern SpreadNode *nodes_from_json(Jsonb *json, int *count);

#endif
