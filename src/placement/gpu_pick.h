/*
 * gpu_pick.h
 *	  Choosing an instance's GPUs by the strategy in force.
 */
#ifndef RESCHED_GPU_PICK_H
#define RESCHED_GPU_PICK_H

#include "algo/gpu/pipeline.h"
#include "tables/builtin/devices.h"

/* Refuses a name that is neither "default" nor a bind's.  NULL is the default. */
extern void gpu_strategy_check(const char *strategy);

extern bool gpu_strategy_is_default(const char *strategy);

/* The bind that the strategy, or else the settings, give GPUs of the model; NULL for the default choice. */
extern const char *gpu_bind_in_force(const char *strategy, const char *model);

/* Does the strategy come to the default choice, which takes the fullest GPUs? */
extern bool gpu_strategy_is_unset(const char *strategy);

/*
 * The request's GPUs in the order picked, or NULL if the strategy finds none.
 * A NULL strategy is the default, as the settings have it.  The GPUs must
 * have been measured.
 */
extern GpuPick *choose_gpus_by_strategy(const KeyTimeline *kt, const GpuRequest *request, const char *strategy);

/* The same, with the caller's say in which GPUs. */
extern GpuPick *choose_gpus_with_hints(const KeyTimeline *kt, const GpuRequest *request, const char *strategy,
									   GpuHints hints);

extern const char *gpu_stage_name(GpuStage stage);

/* gpu_user_function.c */

/* Refuses a function that is missing, has the wrong signature, or may not be run by the current user. */
extern const GpuStrategy *gpu_user_function(GpuStage stage, const char *name, Datum instance);

/* gpu_guc.c */

/* What the settings say of one model.  A member is NULL where they say nothing. */
typedef struct GpuSettings
{
	const char *filters; /* separated by slashes */
	const char *sort;
	const char *bind;
	const char *allocation;
} GpuSettings;

extern bool gpu_affinity_required;

extern void gpu_settings_define(void);

extern bool gpu_settings_are_empty(void);

/* In each setting, the model's entry or else that of "gpu".  The model may be NULL. */
extern GpuSettings gpu_settings_for(const char *model);

#endif
