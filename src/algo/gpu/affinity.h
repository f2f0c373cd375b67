/*
 * affinity.h
 *	  The binds: how closely the chosen GPUs must be linked.
 */
#ifndef RESCHED_AFFINITY_H
#define RESCHED_AFFINITY_H

#include "algo/gpu/pipeline.h"

/* Ignores the topology, and never fails. */
extern bool bind_in_order(const GpuSearch *search, GpuList sorted, GpuList kept, GpuList *chosen);

/* Stays in one group if any has enough, and never fails. */
extern bool bind_in_tightest_group(const GpuSearch *search, GpuList sorted, GpuList kept, GpuList *chosen);

/* Katalyst's deviceAffinity, which ignores the sorted order. */
extern bool bind_by_affinity(const GpuSearch *search, GpuList sorted, GpuList kept, GpuList *chosen);

/* Does any GPU have a label? */
extern bool gpus_have_topology(const Gpus *gpus);

#endif
