/*
 * gpu_guc.h
 *	  The settings of the GPU pipeline.
 */
#ifndef RESCHED_GPU_GUC_H
#define RESCHED_GPU_GUC_H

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
