/*
 * affinity.h
 *	  The binds: how closely the chosen cards must be linked.
 */
#ifndef RESCHED_ALGO_GPU_AFFINITY_H
#define RESCHED_ALGO_GPU_AFFINITY_H

#include "algo/gpu/pipeline.h"

/* Ignores the topology, and never fails. */
extern bool bind_in_order(const CardJob *job, CardList sorted, CardList kept, CardList *chosen);

/* Stays in one group if any has enough, and never fails. */
extern bool bind_in_tightest_group(const CardJob *job, CardList sorted, CardList kept, CardList *chosen);

/* Katalyst's deviceAffinity, which ignores the sorted order. */
extern bool bind_by_affinity(const CardJob *job, CardList sorted, CardList kept, CardList *chosen);

/* Does any card have a label? */
extern bool cards_have_topology(const Cards *cards);

#endif
