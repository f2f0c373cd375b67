/*
 * cpu_pick.h
 *	  Choosing an instance's CPUs for a booking.
 */
#ifndef RESCHED_CPU_PICK_H
#define RESCHED_CPU_PICK_H

#include "tables/builtin/devices.h"

typedef struct CpuSpec
{
	Resources demand;
	Resources keep;		/* the pins that it has now */
	Resources gpus;		/* the pins of its GPUs */
	const char *policy; /* or NULL */
} CpuSpec;

/* Refuses an unknown name, or two NUMA policies.  NULL is no policy. */
extern CpuPolicy cpu_policy_parse(const char *text);

extern CpuSupply cpu_supply(const KeyTimeline *kt, const Headroom *room);

/* Has the request prefer the nodes of the GPUs among the pins. */
extern void prefer_nodes_of_gpus(CpuPinRequest *request, const KeyTimeline *kt, Resources pins);

/* Gives the pins of the best plan, or returns false if there is none. */
extern bool pick_cpus(const KeyTimeline *kt, const Headroom *room, const CpuSpec *spec, Resources *pins);

/* cpu_errors.c */

/* Returns only for CPU_OK. */
extern void report_cpu_status(CpuStatus status, const CpuPinRequest *request);

#endif
