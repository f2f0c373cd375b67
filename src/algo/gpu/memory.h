/*
 * memory.h
 *	  The memory that a load takes on its GPUs, whatever its pins say.
 *
 * Pins record the memory that a GPU had when it was chosen.  It may have
 * become known since, or grown, and a share takes its part of that too.
 * Where the pins come to less than gpu_mem, the GPUs are charged the rest.
 *
 * A load that holds a greater part of a GPU's memory than of its share takes
 * that much gpu from others.  That is shown as used, but not judged.
 */
#ifndef RESCHED_MEMORY_H
#define RESCHED_MEMORY_H

#include "algo/gpu/gpu.h"
#include "algo/timeline/growth.h"

/* Raises each load's memory to what it would be charged now.  Returns whether any rose. */
extern bool timeline_charge_memory(Timeline *timeline, const Gpus *gpus);

/* The gpu that a load takes by its memory, beyond its share.  The timeline must have been charged. */
extern Amount entry_gpu_beyond_share(const Timeline *timeline, const Entry *entry);
extern Amount entry_beyond_share_of(const Timeline *timeline, const Entry *entry, const Gpu *gpu);

/* Its gpu_mem, or 0 for an exclusive booking, which gets its GPUs' memory however it is spread. */
extern Amount entry_memory_asked(const Timeline *timeline, const Entry *entry);

/* For growth_with_memory(): adds that a row's new version, the first entry, may be charged more than its old. */
extern void growth_add_changed_memory(const Timeline *versions, Growth *growth);

/* The growth, and the memory of the GPUs that it may be charged to. */
extern Growth growth_with_memory(const Timeline *versions, const Growth *growth, const Gpus *gpus);

#endif
