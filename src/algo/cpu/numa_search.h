/*
 * numa_search.h
 *	  The best NUMA nodes for one workload, under a policy.
 */
#ifndef RESCHED_NUMA_SEARCH_H
#define RESCHED_NUMA_SEARCH_H

#include "algo/cpu/exact_fit.h"

/* Of a host under best-effort or restricted, which may try every set of them. */
#define MAX_POLICY_NODES 16

typedef enum NumaPolicy
{
	NUMA_ANY,
	NUMA_BEST_EFFORT, /* the fewest nodes that have room */
	NUMA_RESTRICTED,  /* no more nodes than an idle host would need */
	NUMA_SINGLE_NODE
} NumaPolicy;

typedef struct FitNode
{
	Amount memory;	 /* free; negative if it is not tracked */
	Amount capacity; /* the same on an idle host */
	Amount origin;	 /* the memory that the workload holds here now */
	bool near;		 /* it has one of the workload's GPUs */
} FitNode;

/* In order of importance. */
typedef struct Merit
{
	int kept;
	bool local; /* its memory is on its nodes */
	bool all_near;
	int node_count; /* fewer is better */
	int near;
	Amount kept_memory;
} Merit;

typedef struct CpuFit
{
	Merit merit;
	int node;		 /* if it is local to one, or else NO_NODE */
	int64_t *pieces; /* by CPU */
	Amount *memory;	 /* by node */
} CpuFit;

typedef struct NodeSearch
{
	Fitter fitter;
	FitNode *nodes;
	NumaPolicy policy;
	int most_nodes;
	bool *allowed;
	CpuFit trial;
	CpuFit best;
} NodeSearch;

/* The caller has set the fitter's input, the nodes and the policy. */
extern CpuStatus node_search_begin(NodeSearch *search);

/* Sets "best", or returns false if the policy allows no assignment. */
extern bool node_search_best(NodeSearch *search);

/* Takes "best" from what is free.  The workloads that follow have nothing to keep. */
extern void node_search_take(NodeSearch *search);

#endif
