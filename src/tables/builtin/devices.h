/*
 * devices.h
 *	  Reading resched.devices: the supply behind pins, and what choosers know of it.
 */
#ifndef RESCHED_TABLES_BUILTIN_DEVICES_H
#define RESCHED_TABLES_BUILTIN_DEVICES_H

#include "algo/cpu/choose.h"
#include "tables/read/table_desc.h"

/* A healthy logical CPU, or a NUMA node whose memory is known. */
typedef struct Part
{
	int ordinal;
	int numa;
	int dimension;
	const char *core; /* its labels in the topology, or NULL */
	const char *socket;
} Part;

typedef struct Parts
{
	Part *items; /* by ordinal */
	int count;
	int room;
} Parts;

typedef struct Devices
{
	Cards cards;
	Parts cores;
	Parts nodes;
	Failures *failures; /* NULL unless one has failed, and then all are read */
} Devices;

/* Its key is the instance and then the kind. */
extern Source *devices_source(CacheEntry *cache);
extern Source *failed_devices_source(CacheEntry *cache);
extern Datum devices_kind_of_cards(void);

/* Puts what was read in order, and keeps one version of each device. */
extern void devices_finish(Devices *devices);

/* Does the version mark a device unhealthy? */
extern bool device_is_unhealthy(const Version *version);
extern bool device_is_card(const Version *version);

/* Has an import found it missing? */
extern bool device_is_lost(const Version *version);

extern bool device_has_known_memory(const Version *version);

#endif
