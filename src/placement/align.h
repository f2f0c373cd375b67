/*
 * align.h
 *	  Choosing a booking's GPUs and CPUs together, on as few NUMA nodes as can be.
 */
#ifndef RESCHED_ALIGN_H
#define RESCHED_ALIGN_H

#include "tables/builtin/devices.h"

/* How far a booking's devices are from the best that it could get.  All zeros is the best. */
typedef struct DeviceRank
{
	bool mixes_models;
	int model;			/* the place of its least preferred GPU among the models asked for */
	int extra_nodes;	/* if it has both GPUs and CPUs */
	int needless_nodes; /* those of them that it could do without if the instance were idle */
	bool has_remote_memory;
} DeviceRank;

/* "cpus" are its other pins. */
extern DeviceRank rank_devices(const KeyTimeline *kt, const GpuPick *picks, int count, const Models *models,
							   Resources demand, Resources cpus);

/* Negative if the first is better. */
extern int compare_device_ranks(DeviceRank one, DeviceRank other);

static inline bool
rank_is_best(DeviceRank rank)
{
	return compare_device_ranks(rank, (DeviceRank){0}) == 0;
}

/* The instance's NUMA nodes that have a GPU or a CPU, as integers. */
extern List *numa_nodes_of(const KeyTimeline *kt);

/* A copy in which the devices of all other nodes are taken. */
extern Headroom headroom_on_nodes(const KeyTimeline *kt, const Headroom *room, const List *nodes);

typedef bool (*DeviceChooser)(const Headroom *room, DeviceRank *rank, void *state);

/*
 * Shows the chooser the headroom, and then parts of it, and last of all the one in which it did best.  Returns false
 * if it finds nothing, or nothing on a single node when that is required.
 */
extern bool choose_aligned(const KeyTimeline *kt, const Headroom *room, bool single_node, DeviceChooser choose,
						   void *state);

#endif
