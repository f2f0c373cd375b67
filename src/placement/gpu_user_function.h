/*
 * gpu_user_function.h
 *	  A user's SQL function as a filter or a sort of GPUs.
 */
#ifndef RESCHED_PLACEMENT_GPU_USER_FUNCTION_H
#define RESCHED_PLACEMENT_GPU_USER_FUNCTION_H

#include "algo/gpu/pipeline.h"

/* Refuses a function that is missing, has the wrong signature, or may not be run by the current user. */
extern const GpuStrategy *gpu_user_function(GpuStage stage, const char *name, Datum instance);

#endif
