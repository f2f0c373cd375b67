/*
 * devices.h
 *	  Reading resched.devices: the supply behind pins, and what choosers know of it.
 */
#ifndef RESCHED_TABLES_BUILTIN_DEVICES_H
#define RESCHED_TABLES_BUILTIN_DEVICES_H

#include "algo/cpu/choose.h"
#include "tables/read/table_desc.h"

/* A healthy logical CPU, or a NUMA node whose memory is known. */
typedef struct CpuDevice
{
	int ordinal;
	int numa;
	int dimension;
	const char *physical_core; /* its labels in the topology, or NULL */
	const char *socket;
} CpuDevice;

typedef struct CpuDevices
{
	CpuDevice *items; /* by ordinal */
	int count;
	int allocated;
} CpuDevices;

typedef struct Devices
{
	Gpus gpus;
	CpuDevices cpus;
	CpuDevices nodes;
	Failures *failures; /* NULL unless one has failed, and then all are read */
} Devices;

/* Its key is the instance and then the kind. */
extern TableDesc *describe_devices(CacheEntry *cache);
extern TableDesc *describe_failed_devices(CacheEntry *cache);
extern Datum devices_kind_of_gpus(void);

/* Puts what was read in order, and keeps one version of each device. */
extern void devices_finish(Devices *devices);

/* Does the version mark a device unhealthy? */
extern bool device_is_unhealthy(const RowVersion *version);
extern bool device_is_gpu(const RowVersion *version);

/* Has an import found it missing? */
extern bool device_is_lost(const RowVersion *version);

extern bool device_has_known_memory(const RowVersion *version);

#endif
