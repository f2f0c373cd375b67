/*
 * strategies.h
 *	  The filters, sorts and binds that are built in.
 */
#ifndef RESCHED_ALGO_GPU_STRATEGIES_H
#define RESCHED_ALGO_GPU_STRATEGIES_H

#include "algo/gpu/pipeline.h"

/* A stage's strategies, ending with one that has no name. */
extern const GpuStrategy *gpu_strategies(GpuStage stage);

/* NULL if there is none. */
extern const GpuStrategy *gpu_strategy_named(GpuStage stage, const char *name);

#endif
