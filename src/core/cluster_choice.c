/*
 * cluster_choice.c
 *	  Dividing a workload's replicas among clusters.
 */
#include <string.h>

#include "core/cluster_choice.h"

/* Card hours count to the nearest thousandth. */
#define CARD_HOURS_STEP (AMOUNT_ONE / 1000)

/* Greater is better, and 0 is not eligible. */
static Amount
dynamic_score(const Cluster *cluster, ClusterResource resource)
{
	if (resource == CLUSTER_GPU)
		return (cluster->card_hours + CARD_HOURS_STEP / 2) / CARD_HOURS_STEP;
	return cluster->unmetered ? AMOUNT_LIMIT : cluster->cpu_rank;
}

/* All replicas go to the cluster with the most hours left. */
static bool
divide_dynamic(const Cluster *clusters, int count, const ClusterRequest *request, int *replicas)
{
	Amount best_score = 0;
	int best = -1;

	for (int i = 0; i < count; i++)
	{
		Amount score = dynamic_score(&clusters[i], request->resource);

		if (score > best_score)
		{
			best_score = score;
			best = i;
		}
	}
	if (best < 0)
		return false;
	replicas[best] = request->replicas;
	return true;
}

const ClusterStrategy cluster_strategies[] = {
	{"dynamic", divide_dynamic},
	{NULL, NULL},
};

const ClusterStrategy *
find_cluster_strategy(const char *name)
{
	for (const ClusterStrategy *strategy = cluster_strategies; strategy->name != NULL; strategy++)
		if (strcmp(strategy->name, name) == 0)
			return strategy;
	return NULL;
}
