/*
 * by_model.h
 *	  What is there, and what is taken, of an instance's GPUs of some models.
 */
#ifndef RESCHED_BY_MODEL_H
#define RESCHED_BY_MODEL_H

#include "algo/gpu/gpu.h"

typedef struct GpuAmounts
{
	Amount gpu;
	Amount memory;
} GpuAmounts;

/* What a load takes of the GPUs of some models, or all that the healthy ones have if it is exclusive. */
extern GpuAmounts entry_on_models(const Timeline *timeline, const Entry *entry, const Gpus *gpus, const Models *models);

/* A timeline of just the gpu and gpu_mem of those GPUs, for as long as the instance has any gpu. */
extern Timeline timeline_of_models(const Timeline *timeline, Span span, const Gpus *gpus, const Models *models);

#endif
