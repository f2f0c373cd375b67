/*
 * test_cluster_choice.c
 *	  Dividing replicas among clusters.
 */
#include "check.h"
#include "core/cluster_choice.h"

/* The position of the one cluster of three that gets all the replicas, or -1. */
static int
winner(ClusterResource resource, Cluster a, Cluster b, Cluster c)
{
	Cluster clusters[] = {a, b, c};
	ClusterRequest request = {resource, 5, 0};
	bool found;

	for (int i = 0; i < 3; i++)
		clusters[i].offered = 5;
	found = divide_replicas(&test_env, find_cluster_strategy("dynamic"), clusters, 3, &request);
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
card(Amount millionths)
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
	CHECK_INT(winner(CLUSTER_CPU, cpu(0), card(AMOUNT_ONE), cpu(0)), -1);
	CHECK_INT(winner(CLUSTER_GPU, unmetered, cpu(1), cpu(2)), -1);
}

static void
card_hours_count_to_a_thousandth(void)
{
	CHECK_INT(winner(CLUSTER_GPU, card(1000100), card(1000499), card(0)), 0);
	CHECK_INT(winner(CLUSTER_GPU, card(1000100), card(1000500), card(0)), 1);
	CHECK_INT(winner(CLUSTER_GPU, card(499), card(0), card(0)), -1);
	CHECK_INT(winner(CLUSTER_GPU, card(499), card(500), card(AMOUNT_LIMIT)), 2);
}

static void
strategies_go_by_exact_name(void)
{
	CHECK(find_cluster_strategy("dynamic") == &cluster_strategies[0]);
	CHECK(find_cluster_strategy("Dynamic") == NULL);
	CHECK(find_cluster_strategy("") == NULL);
}

int
main(void)
{
	RUN(most_core_hours_win);
	RUN(card_hours_count_to_a_thousandth);
	RUN(strategies_go_by_exact_name);
	return check_done();
}
