/*
 * cluster_split.c
 *	  Dividing a workload's replicas among clusters.
 */
#include <stdlib.h>
#include <string.h>

#include "algo/fleet/cluster_split.h"
#include "algo/value/sort.h"

/* GPU hours count to the nearest thousandth. */
#define GPU_HOURS_STEP (AMOUNT_ONE / 1000)

/* Greater is better, and 0 is not eligible. */
static Amount
dynamic_score(const Cluster *cluster, ClusterResource resource)
{
	if (resource == CLUSTER_GPU)
		return (cluster->card_hours.left + GPU_HOURS_STEP / 2) / GPU_HOURS_STEP;
	return cluster->cpu_rank;
}

/* All replicas go to the cluster with the most hours left, of those that can take them. */
static bool
divide_dynamic(const Allocator *alloc, Cluster *clusters, int count, const ClusterRequest *request)
{
	Amount best_score = 0;
	int best = -1;

	alloc->check_cancel();
	for (int i = 0; i < count; i++)
	{
		Amount score = dynamic_score(&clusters[i], request->resource);

		if (score > best_score && clusters[i].offered == request->replicas)
		{
			best_score = score;
			best = i;
		}
	}
	if (best < 0)
		return false;
	clusters[best].replicas = request->replicas;
	return true;
}

/*
 * Webster's method hands out replicas in order of (2 * held + 1) / weight.  That
 * order does not depend on how many are wanted, so one more never takes one away.
 * Rather than walk it, we bisect for a level of that quotient.  Levels count in
 * steps of 1 / heaviest, so that no cluster gains two replicas in one step.
 */
static int
replicas_at_level(const Cluster *cluster, Amount level, Amount heaviest)
{
	if (cluster->weight == 0)
		return 0;
	if (level > heaviest * 2 * cluster->offered / cluster->weight)
		return cluster->offered;
	return (int) ((level * cluster->weight / heaviest + 1) / 2);
}

static int64_t
total_at_level(const Cluster *clusters, int count, Amount level, Amount heaviest)
{
	int64_t total = 0;

	for (int i = 0; i < count; i++)
		total += replicas_at_level(&clusters[i], level, heaviest);
	return total;
}

static int
compare_claims(const void *a, const void *b)
{
	const Cluster *one = *(Cluster *const *) a;
	const Cluster *other = *(Cluster *const *) b;
	Amount lead = one->weight * (2 * (Amount) other->replicas + 1) - other->weight * (2 * (Amount) one->replicas + 1);

	if (lead != 0)
		return lead > 0 ? -1 : 1;
	return COMPARE(one, other);
}

/* Gives each cluster its replicas at the level, and the rest to the best claims of the next. */
static void
settle_level(const Allocator *alloc, Cluster *clusters, int count, int wanted, Amount level, Amount heaviest)
{
	Cluster **claims = allocate(alloc, count, sizeof(Cluster *));
	int claim_count = 0;

	for (int i = 0; i < count; i++)
	{
		clusters[i].replicas = replicas_at_level(&clusters[i], level, heaviest);
		wanted -= clusters[i].replicas;
		if (replicas_at_level(&clusters[i], level + 1, heaviest) > clusters[i].replicas)
			claims[claim_count++] = &clusters[i];
	}
	qsort(claims, claim_count, sizeof(Cluster *), compare_claims);
	for (int i = 0; i < wanted; i++)
		claims[i]->replicas++;
}

static bool
divide_weighted(const Allocator *alloc, Cluster *clusters, int count, const ClusterRequest *request)
{
	Amount heaviest = 1;
	Amount too_low = 0;
	Amount enough;

	for (int i = 0; i < count; i++)
		heaviest = amount_max(heaviest, clusters[i].weight);

	/* Here even the lightest cluster has all that it was offered. */
	enough = heaviest * 2 * request->replicas;
	if (total_at_level(clusters, count, enough, heaviest) < request->replicas)
		return false;
	while (enough - too_low > 1)
	{
		Amount level = too_low + (enough - too_low) / 2;

		alloc->check_cancel();
		if (total_at_level(clusters, count, level, heaviest) < request->replicas)
			too_low = level;
		else
			enough = level;
	}
	settle_level(alloc, clusters, count, request->replicas, too_low, heaviest);
	return true;
}

/* Taking the largest offers first uses the fewest clusters. */
static bool
divide_aggregated(const Allocator *alloc, Cluster *clusters, int count, const ClusterRequest *request)
{
	SortItem *order = allocate(alloc, count, sizeof(SortItem));
	int wanted = request->replicas;

	for (int i = 0; i < count; i++)
		order[i] = (SortItem){-clusters[i].offered, i};
	sort_items(alloc, order, count);
	for (int i = 0; i < count; i++)
	{
		Cluster *cluster = &clusters[order[i].value];

		cluster->replicas = (int) amount_min(cluster->offered, wanted);
		wanted -= cluster->replicas;
	}
	return wanted == 0;
}

static bool
divide_replicated(const Allocator *alloc, Cluster *clusters, int count, const ClusterRequest *request)
{
	bool found = false;

	alloc->check_cancel();
	for (int i = 0; i < count; i++)
	{
		if (clusters[i].offered < request->replicas)
			continue;
		clusters[i].replicas = request->replicas;
		found = true;
	}
	return found;
}

const ClusterStrategy cluster_strategies[] = {
	{"dynamic", false, divide_dynamic},
	{"weighted", true, divide_weighted},
	{"aggregated", false, divide_aggregated},
	{"replicated", false, divide_replicated},
	{NULL, false, NULL},
};

/* How many of the replicas the cluster's hours would pay for. */
static int
replicas_within_hours(const Cluster *cluster, const ClusterRequest *request)
{
	Hours hours = request->resource == CLUSTER_GPU ? cluster->card_hours : cluster->core_hours;

	if (!hours.metered)
		return request->replicas;
	if (request->usage == 0)
		return dynamic_score(cluster, request->resource) > 0 ? request->replicas : 0;
	return (int) amount_min(usage_of_hours(hours.left) / request->usage, request->replicas);
}

bool
divide_replicas(const Allocator *alloc, const ClusterStrategy *strategy, Cluster *clusters, int count,
				const ClusterRequest *request)
{
	for (int i = 0; i < count; i++)
	{
		clusters[i].offered = (int) amount_min(clusters[i].offered, replicas_within_hours(&clusters[i], request));
		clusters[i].replicas = 0;
	}
	return strategy->divide(alloc, clusters, count, request);
}
