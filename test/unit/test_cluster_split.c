/*
 * test_cluster_split.c
 *	  Dividing replicas among clusters.
 */
#include <string.h>

#include "check.h"
#include "algo/fleet/cluster_split.h"

static const ClusterStrategy *
find_cluster_strategy(const char *name)
{
	const ClusterStrategy *strategy = cluster_strategies;

	while (strcmp(strategy->name, name) != 0)
		strategy++;
	return strategy;
}

/* The position of the one cluster of three that gets all the replicas, or -1. */
static int
winner(ClusterResource resource, Cluster a, Cluster b, Cluster c)
{
	Cluster clusters[] = {a, b, c};
	ClusterRequest request = {resource, 5, 0};
	bool found;

	for (int i = 0; i < 3; i++)
		clusters[i].offered = 5;
	found = divide_replicas(&test_allocator, find_cluster_strategy("dynamic"), clusters, 3, &request);
	CHECK_INT(clusters[0].replicas + clusters[1].replicas + clusters[2].replicas, found ? 5 : 0);
	for (int i = 0; i < 3; i++)
		if (clusters[i].replicas == 5)
			return i;
	return -1;
}

static Cluster
cpu(int64_t rank)
{
	return (Cluster){.cpu_rank = rank};
}

static Cluster
gpu(Amount millionths)
{
	return (Cluster){.card_hours = {true, millionths}};
}

static void
most_core_hours_win(void)
{
	Cluster unmetered = cpu(INT64_MAX);

	CHECK_INT(winner(CLUSTER_CPU, cpu(1), cpu(3), cpu(2)), 1);
	CHECK_INT(winner(CLUSTER_CPU, cpu(0), cpu(2), cpu(2)), 1);
	CHECK_INT(winner(CLUSTER_CPU, cpu(INT64_MAX - 1), unmetered, unmetered), 1);
	CHECK_INT(winner(CLUSTER_CPU, cpu(0), gpu(AMOUNT_ONE), cpu(0)), -1);
	CHECK_INT(winner(CLUSTER_GPU, unmetered, cpu(1), cpu(2)), -1);
}

static void
gpu_hours_count_to_a_thousandth(void)
{
	CHECK_INT(winner(CLUSTER_GPU, gpu(1000100), gpu(1000499), gpu(0)), 0);
	CHECK_INT(winner(CLUSTER_GPU, gpu(1000100), gpu(1000500), gpu(0)), 1);
	CHECK_INT(winner(CLUSTER_GPU, gpu(499), gpu(0), gpu(0)), -1);
	CHECK_INT(winner(CLUSTER_GPU, gpu(499), gpu(500), gpu(AMOUNT_LIMIT)), 2);
}

/* Webster's method as it is defined: the position of the cluster that gets the next replica, or -1. */
static int
next_by_webster(const Cluster *clusters, const int *held, int count)
{
	int best = -1;

	for (int i = 0; i < count; i++)
		if (clusters[i].weight > 0 && held[i] < clusters[i].offered &&
			(best < 0 || clusters[i].weight * (2 * held[best] + 1) > clusters[best].weight * (2 * held[i] + 1)))
			best = i;
	return best;
}

static bool
divide_by_weight(Cluster *clusters, int count, int replicas)
{
	return divide_replicas(&test_allocator,
						   find_cluster_strategy("weighted"),
						   clusters,
						   count,
						   &(ClusterRequest){CLUSTER_CPU, replicas, 0});
}

static void
one_more_replica_goes_to_the_best_claim(void)
{
	for (int round = 0; round < 300; round++)
	{
		Amount scales[] = {1, AMOUNT_ONE, CLUSTER_WEIGHT_LIMIT / 10};
		Cluster given[6];
		int held[6] = {0};
		int count = (int) random_between(1, 6);

		for (int i = 0; i < count; i++)
			given[i] = (Cluster){.weight = random_below(10) * scales[random_below(round % 3 + 1)],
								 .offered = (int) random_below(12)};
		for (int replicas = 1;; replicas++)
		{
			int next = next_by_webster(given, held, count);
			Cluster clusters[6];

			memcpy(clusters, given, sizeof(given));
			if (!CHECK_INT(divide_by_weight(clusters, count, replicas), next >= 0) || next < 0)
				break;
			held[next]++;
			for (int i = 0; i < count; i++)
				CHECK_INT(clusters[i].replicas, held[i]);
		}
	}
}

static void
the_largest_numbers_do_not_overflow(void)
{
	Cluster clusters[] = {{.weight = CLUSTER_WEIGHT_LIMIT - 1, .offered = INT32_MAX - 9},
						  {.weight = 1, .offered = INT32_MAX},
						  {.weight = 2, .offered = INT32_MAX}};

	CHECK(divide_by_weight(clusters, 3, INT32_MAX));
	CHECK_INT(clusters[0].replicas, INT32_MAX - 9);
	CHECK_INT(clusters[1].replicas, 3);
	CHECK_INT(clusters[2].replicas, 6);
}

int
main(void)
{
	RUN(most_core_hours_win);
	RUN(gpu_hours_count_to_a_thousandth);
	RUN(one_more_replica_goes_to_the_best_claim);
	RUN(the_largest_numbers_do_not_overflow);
	return check_done();
}
