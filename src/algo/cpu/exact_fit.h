/*
 * exact_fit.h
 *	  The best CPUs for one workload among those of given NUMA nodes.
 *
 * Unlike the planner's passes, this is exact: it finds an assignment if there
 * is one, and no other assignment keeps more of the workload's present CPUs.
 */
#ifndef RESCHED_EXACT_FIT_H
#define RESCHED_EXACT_FIT_H

#include "algo/cpu/plans.h"

typedef struct FitCpu
{
	int64_t free;	/* pieces */
	int64_t origin; /* pieces that the workload holds here now */
	int node;
	int physical; /* the index of the first of its sibling threads */
	bool near;	  /* on a node of the workload's GPUs */
} FitCpu;

typedef struct Fitter
{
	const Allocator *alloc;
	const CpuRequest *request;
	bool full_pcpus;
	FitCpu *cpus;
	int cpu_count;
	int node_count;

	/* Work space, so that a long list of plans allocates nothing more. */
	struct Unit *units;
	int unit_count;
	int *fragments;	 /* by node: how many of its CPUs are partly used */
	bool *usable;	 /* by unit's first CPU */
	int64_t *values; /* by number of threads */
	int *taken;		 /* by size of unit, then number of threads */
} Fitter;

/* Call it before the first fit, and whenever the CPUs have changed. */
extern void fitter_prepare(Fitter *fitter);

/* Sets the pieces to take of every CPU, given which nodes are allowed.  False if there is no assignment. */
extern bool fit_cpus(const Fitter *fitter, const bool *allowed, int64_t *pieces);

#endif
