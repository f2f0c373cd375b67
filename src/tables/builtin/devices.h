/*
 * devices.h
 *	  Reading resched.devices: the supply behind pins, and what choosers know of it.
 */
#ifndef RESCHED_DEVICES_H
#define RESCHED_DEVICES_H

#include "algo/cpu/choose.h"
#include "algo/gpu/gpu.h"
#include "tables/builtin/columns.h"

/* An instance may have hundreds of CPUs, and most checks need only its GPUs. */
#define PINS_OF_GPUS 1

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

/* The rule_state of an instance's timeline. */
typedef struct Devices
{
	Gpus gpus;
	CpuDevices cpus;
	CpuDevices nodes;
	Failures *failures; /* NULL unless one has failed, and then all are read */

	/* What was found among the loads. */
	bool holds_gpus;	  /* one is pinned to a GPU */
	bool raised_memory;	  /* one is charged more of a GPU's memory than its pins say */
	bool may_be_unpinned; /* one asks for GPUs, and is pinned to none */
	bool lacks_gpus;	  /* and those that are like that do not all fit */
} Devices;

static inline Devices *
devices_of(const KeyTimeline *instance)
{
	Assert(instance->rule->kind == RULE_INSTANCE);
	return instance->rule_state;
}

/* Those that the view asks for, or all if a device has failed, since what is pinned to it counts differently. */
static inline PinScope
pins_to_read(const KeyTimeline *kt)
{
	return devices_of(kt)->failures != NULL ? PINS_ALL : kt->view->pins;
}

/* Its key is the instance and then the kind. */
extern TableDesc *describe_devices(CacheEntry *cache);
extern TableDesc *describe_failed_devices(CacheEntry *cache);
/* For the RuleRoutine. */
extern void read_devices(KeyTimeline *kt);
extern void read_devices_of_all(KeyTimelines *timelines);
extern void expect_devices_of_all(const KeyTimelines *timelines, int entries);

/* Does the version mark a device unhealthy? */
extern bool device_is_unhealthy(const RowVersion *version);
extern bool device_is_gpu(const RowVersion *version);

/* Has an import found it missing? */
extern bool device_is_lost(const RowVersion *version);

extern bool device_has_known_memory(const RowVersion *version);

#endif
