/*
 * cpu_host.h
 *	  Reading the JSON that describes a host to plan_cpus.
 */
#ifndef RESCHED_CPU_HOST_H
#define RESCHED_CPU_HOST_H

#include "utils/jsonb.h"

#include "algo/cpu/plans.h"

/* In byte order, with no repeats. */
typedef struct Ids
{
	char **items;
	int count;
} Ids;

typedef struct NamedHost
{
	CpuHost host;
	Ids cpus;
	Ids nodes;
	bool has_origin;
} NamedHost;

/* origin may be NULL. */
extern NamedHost host_from_json(Jsonb *host, Jsonb *origin);

#endif
