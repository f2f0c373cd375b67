/*
 * plans_pass.h
 *	  One pass of the CPU planner: the plans within one set of CPUs.
 */
#ifndef RESCHED_ALGO_CPU_PLANS_PASS_H
#define RESCHED_ALGO_CPU_PLANS_PASS_H

#include "algo/cpu/plans.h"

typedef struct Pass
{
	const Allocator *alloc;
	const CpuRequest *request;
	const HostCpu *cpus; /* the host's, less what earlier passes took */
	const int *members;	 /* the indexes of those that take part */
	int member_count;
	int node;	/* what its plans carry */
	int wanted; /* at least 1; it stops after so many plans */
} Pass;

/* Both append to the plans, whose whole_count and remainder are already set. */
extern CpuStatus plan_pass(const Pass *pass, CpuPlans *plans);
extern CpuStatus plan_pass_exactly(const Pass *pass, CpuPlans *plans);

#endif
