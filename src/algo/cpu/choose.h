/*
 * choose.h
 *	  Choosing an instance's CPUs for a pinned booking.
 */
#ifndef RESCHED_CHOOSE_H
#define RESCHED_CHOOSE_H

#include "algo/cpu/numa_search.h"
#include "algo/value/resources.h"

typedef struct FreeCpu
{
	int ordinal;
	int numa;	 /* -1 if none */
	Amount free; /* the share that is free throughout the window */
} FreeCpu;

typedef struct FreeNode
{
	int ordinal;
	Amount memory;	 /* free bytes; negative if the node's memory is not tracked */
	Amount capacity; /* the same on an idle instance */
} FreeNode;

typedef struct CpuSupply
{
	const FreeCpu *cpus; /* the healthy ones, by ascending ordinal */
	int cpu_count;
	const FreeNode *nodes; /* in any order; a node that is left out is not tracked */
	int node_count;
	Amount cpu; /* the instance's free totals, within which all plans fit at once */
	Amount ram;
	const int *physical; /* by CPU, the index of the first of its sibling threads; NULL if none has any */
} CpuSupply;

typedef struct CpuPolicy
{
	NumaPolicy numa;
	bool full_pcpus; /* all threads of a physical core, or none */
} CpuPolicy;

typedef struct CpuPinRequest
{
	Amount cpu;
	Amount ram;
	Resources keep;			/* pins: where the workload sits now */
	int64_t share_base;		/* usually DEFAULT_SHARE_BASE */
	int max_fragment_cores; /* or NO_FRAGMENT_LIMIT */
	int max_plans;			/* only the first so many, or ALL_PLANS */
	CpuPolicy policy;
	const int *gpu_nodes; /* the ordinals of the nodes of its GPUs */
	int gpu_node_count;
} CpuPinRequest;

typedef struct CpuPinPlan
{
	int numa;		/* -1 for a cross plan */
	Resources pins; /* cpu/N adding up to the request, and numa/N/ram for the tracked nodes that it is local to */
} CpuPinPlan;

/*
 * The plans of plan_cpus, with ties in numeric order.  Where it finds none,
 * there is one plan if any assignment of CPUs exists.  Under a policy or near
 * GPUs, each plan is instead the best on what the earlier ones leave; with
 * CPUs to keep, the first is.  No room is CPU_OK with a count of 0.
 */
extern CpuStatus choose_cpus(const Allocator *alloc, const CpuSupply *supply, const CpuPinRequest *request,
							 CpuPinPlan **plans, int *count);

#endif
