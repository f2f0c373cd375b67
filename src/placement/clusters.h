/*
 * clusters.h
 *	  Reading the clusters, and sharing replicas among them.
 */
#ifndef RESCHED_CLUSTERS_H
#define RESCHED_CLUSTERS_H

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

/* The clusters that the caller may see, with nothing offered yet. */
extern Clusters read_clusters(const ClusterStrategy *strategy);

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
