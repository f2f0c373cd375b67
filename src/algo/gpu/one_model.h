/*
 * one_model.h
 *	  Keeping a booking to GPUs of one model, on an instance that has several.
 */
#ifndef RESCHED_ONE_MODEL_H
#define RESCHED_ONE_MODEL_H

#include "algo/gpu/pipeline.h"

/* The request's GPUs among these, or NULL. */
typedef GpuPick *(*GpuChooser)(const GpuSearch *search, const void *context);

/*
 * What the chooser picks from the best model that has enough, or else from all.  Where it would start on an idle GPU,
 * "prefers_plenty" takes the model that the instance has most of, which passes over a display card.
 */
extern GpuPick *gpus_choose_one_model(const GpuSearch *search, bool prefers_plenty, GpuChooser choose,
									  const void *context);

#endif
