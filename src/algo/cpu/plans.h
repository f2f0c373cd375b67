/*
 * plans.h
 *	  Lists the ways to pin copies of a workload to a host's CPUs.
 *
 * A CPU is divided into pieces, of which share_base make a whole one.  A plan
 * takes whole CPUs and at most one fragment of a further CPU.  Plans are made
 * within each NUMA node first, then across nodes, and all of them fit at once.
 */
#ifndef RESCHED_PLANS_H
#define RESCHED_PLANS_H

#include <stdbool.h>
#include <stdint.h>

#include "algo/value/allocator.h"
#include "algo/value/amount.h"

#define DEFAULT_SHARE_BASE 100
#define NO_FRAGMENT_LIMIT (-1)
#define ALL_PLANS 0
#define NO_NODE (-1)

#define MAX_SHARE_BASE 1000000000
#define MAX_HOST_CPUS 65536

/* The free pieces of all CPUs, in whole CPUs; it exceeds their number if they are oversold. */
#define MAX_HOST_SHARES 1000000

#define MAX_PLANS 1000000

typedef enum CpuStatus
{
	CPU_OK,
	CPU_BAD_SHARE_BASE,
	CPU_BAD_FRAGMENT_LIMIT,
	CPU_BELOW_ONE_PIECE,
	CPU_PARTIAL_PIECE, /* only from choose_cpus */
	CPU_TOO_MANY_CPUS,
	CPU_TOO_MANY_NODES, /* only from choose_cpus */
	CPU_TOO_MANY_SHARES,
	CPU_TOO_MANY_PLANS
} CpuStatus;

typedef struct HostCpu
{
	int64_t free;	/* pieces; may be negative */
	int64_t origin; /* pieces that the workload holds here now */
	int node;		/* index into the host's nodes, or NO_NODE */
} HostCpu;

/* CPUs and nodes come in the order that settles ties. */
typedef struct CpuHost
{
	const HostCpu *cpus;
	int cpu_count;
	const Amount *node_memory; /* free; may be negative */
	int node_count;
	Amount memory; /* free; may be negative */
} CpuHost;

typedef struct CpuRequest
{
	int64_t pieces;
	Amount memory;
	bool has_origin; /* even if none of its CPUs is on the host */
	int64_t share_base;
	int max_fragment_cores; /* or NO_FRAGMENT_LIMIT */
	int max_plans;			/* only the first so many, or ALL_PLANS */
} CpuRequest;

typedef struct CpuPlan
{
	int node;		  /* or NO_NODE for a cross plan */
	int fragment;	  /* the CPU that gives the remainder, if there is one */
	const int *whole; /* the CPUs that give share_base each */
} CpuPlan;

typedef struct CpuPlans
{
	int64_t whole_count; /* of every plan */
	int64_t remainder;	 /* pieces */
	CpuPlan *items;
	int count;
} CpuPlans;

/* The planners begin with this. */
extern CpuStatus check_cpu_request(const CpuRequest *request);

/* No room is CPU_OK with a count of 0. */
extern CpuStatus plan_cpus(const Allocator *alloc, const CpuHost *host, const CpuRequest *request, CpuPlans *plans);

/* plans_pass.c */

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

/* Appends to the plans, whose whole_count and remainder are already set. */
extern CpuStatus plan_pass(const Pass *pass, CpuPlans *plans);

#endif
