/*
 * core_choice.h
 *	  Choosing an instance's cores for a pinned booking.
 */
#ifndef RESCHED_CORE_CORE_CHOICE_H
#define RESCHED_CORE_CORE_CHOICE_H

#include "core/cpu_plans.h"
#include "core/resources.h"

typedef struct FreeCore
{
	int ordinal;
	int numa;	 /* -1 if none */
	Amount free; /* the share that is free throughout the window */
} FreeCore;

typedef struct FreeNode
{
	int ordinal;
	Amount memory; /* free bytes; negative if the node's memory is not tracked */
} FreeNode;

typedef struct CoreSupply
{
	const FreeCore *cores; /* the healthy ones, by ascending ordinal */
	int core_count;
	const FreeNode *nodes; /* in any order; a node that is left out is not tracked */
	int node_count;
	Amount cpu; /* the instance's free totals, within which all plans fit at once */
	Amount ram;
} CoreSupply;

typedef enum NumaPolicy
{
	NUMA_ANY,
	NUMA_BEST_EFFORT, /* the fewest nodes that have room */
	NUMA_RESTRICTED,  /* no more nodes than an idle host would need */
	NUMA_SINGLE_NODE
} NumaPolicy;

typedef struct CorePolicy
{
	NumaPolicy numa;
	bool full_pcpus; /* all threads of a physical core, or none */
} CorePolicy;

typedef struct CoreRequest
{
	Amount cpu;
	Amount ram;
	Resources keep;			/* pins: where the workload sits now */
	int64_t share_base;		/* usually DEFAULT_SHARE_BASE */
	int max_fragment_cores; /* or NO_FRAGMENT_LIMIT */
	int max_plans;			/* only the first so many, or ALL_PLANS */
} CoreRequest;

typedef struct CorePlan
{
	int numa;		/* -1 for a cross plan */
	Resources pins; /* cpu/N adding up to the request, and numa/N/ram if local to a tracked node */
} CorePlan;

/*
 * The plans of plan_cpus, with ties in numeric order.  Where it finds none,
 * there is one plan if any assignment of cores exists.  No room is CORE_OK
 * with a count of 0.
 */
extern CoreStatus choose_cores(const Env *env, const CoreSupply *supply, const CoreRequest *request, CorePlan **plans,
							   int *count);

#endif
