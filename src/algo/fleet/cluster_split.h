/*
 * cluster_split.h
 *	  Dividing a workload's replicas among clusters.
 */
#ifndef RESCHED_CLUSTER_SPLIT_H
#define RESCHED_CLUSTER_SPLIT_H

#include <stdbool.h>
#include <stdint.h>

#include "algo/timeline/budget.h"

/* Weights stay below 10^18, so that one times a number of replicas cannot overflow. */
#define CLUSTER_WEIGHT_LIMIT (AMOUNT_ONE * 1000000000000000000)

typedef enum ClusterResource
{
	CLUSTER_CPU,
	CLUSTER_GPU
} ClusterResource;

/* What is left of one resource, rounded down. */
typedef struct Hours
{
	bool metered;
	Amount left;
} Hours;

typedef struct Cluster
{
	const char *name;
	Amount weight;
	Hours core_hours;
	Hours card_hours; /* of its best GPU */

	/*
	 * Greater for more core-hours, which may be finer than an Amount.  It is 0
	 * if they are spent or unknown, and INT64_MAX if they are negative.
	 */
	int64_t cpu_rank;

	int offered;  /* how many replicas its instances can take */
	int replicas; /* the answer */
} Cluster;

typedef struct ClusterRequest
{
	ClusterResource resource;
	int replicas;
	Usage usage; /* of the resource by one replica; 0 if that is not known */
} ClusterRequest;

typedef struct ClusterStrategy
{
	const char *name;
	bool uses_weights;

	/* Replicas start at 0, and no offer exceeds the request. */
	bool (*divide)(const Allocator *alloc, Cluster *clusters, int count, const ClusterRequest *request);
} ClusterStrategy;

/* Ends with an entry that has no name. */
extern const ClusterStrategy cluster_strategies[];

/* Lowers each offer to what the hours allow, and fills in the replicas.  Ties go to the first.  False if there is no
 * room. */
extern bool divide_replicas(const Allocator *alloc, const ClusterStrategy *strategy, Cluster *clusters, int count,
							const ClusterRequest *request);

#endif
