/*
 * clusters.h
 *	  Reading the clusters, and sharing replicas among them.
 */
#ifndef RESCHED_PLACEMENT_CLUSTERS_H
#define RESCHED_PLACEMENT_CLUSTERS_H

#include "algo/fleet/cluster_split.h"

typedef struct Clusters
{
	Cluster *items; /* in byte order of their names */
	int count;
} Clusters;

typedef struct ClusterOffer
{
	Datum name;
	int offered;  /* copies that its instances can take */
	int replicas; /* out */
} ClusterOffer;

/* Both refuse an unknown name. */
extern const ClusterStrategy *cluster_strategy_named(const char *name);
extern void cluster_strategy_check(const char *strategy);

/* Those that the caller may see, with nothing offered yet. */
extern Clusters read_clusters(const ClusterStrategy *strategy);

/* NULL if it is not among them. */
extern Cluster *find_cluster(Clusters clusters, Datum name);

/* What one replica would spend of a cluster's hours. */
extern Usage replica_usage(ClusterResource resource, Resources demand, Span span);

/*
 * Divides the replicas among the offers, which may come in any order, by GPU
 * hours if the demand has gpu and otherwise by core-hours.  A cluster that the
 * caller cannot see gets none.  False if there is no room.
 */
extern bool share_among_clusters(const char *strategy, int replicas, Resources demand, Span span, ClusterOffer *offers,
								 int count);

#endif
