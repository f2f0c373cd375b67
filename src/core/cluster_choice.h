/*
 * cluster_choice.h
 *	  Dividing a workload's replicas among clusters.
 */
#ifndef RESCHED_CORE_CLUSTER_CHOICE_H
#define RESCHED_CORE_CLUSTER_CHOICE_H

#include <stdbool.h>
#include <stdint.h>

#include "core/amount.h"

typedef enum ClusterResource
{
	CLUSTER_CPU,
	CLUSTER_GPU
} ClusterResource;

typedef struct Cluster
{
	const char *name;
	bool unmetered;	   /* its core-hours are negative */
	int64_t cpu_rank;  /* greater for more core-hours, which may be finer than an Amount; 0 if it has none */
	Amount card_hours; /* of its best card, rounded down */
} Cluster;

typedef struct ClusterRequest
{
	ClusterResource resource;
	int replicas;
} ClusterRequest;

typedef struct ClusterStrategy
{
	const char *name;

	/* Fills in each cluster's replicas, which start at 0.  Ties go to the first.  False if there is no room. */
	bool (*divide)(const Cluster *clusters, int count, const ClusterRequest *request, int *replicas);
} ClusterStrategy;

/* Ends with an entry that has no name. */
extern const ClusterStrategy cluster_strategies[];

/* NULL if there is none by that name. */
extern const ClusterStrategy *find_cluster_strategy(const char *name);

#endif
