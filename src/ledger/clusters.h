/*
 * clusters.h
 *	  Reading the clusters and the hours that they have left.
 */
#ifndef RESCHED_LEDGER_CLUSTERS_H
#define RESCHED_LEDGER_CLUSTERS_H

#include "core/cluster_choice.h"

/* Those that the caller may see, in byte order of their names. */
extern Cluster *read_clusters(int *count);

#endif
