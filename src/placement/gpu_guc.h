/*
 * gpu_guc.h
 *	  The settings of the GPU pipeline.
 */
#ifndef RESCHED_PLACEMENT_GPU_GUC_H
#define RESCHED_PLACEMENT_GPU_GUC_H

/* What the settings say of one model.  A member is NULL where they say nothing. */
typedef struct CardSettings
{
	const char *filters; /* separated by slashes */
	const char *sort;
	const char *bind;
	const char *allocation;
} CardSettings;

extern bool gpu_affinity_required;

extern void card_settings_define(void);

extern bool card_settings_are_empty(void);

/* In each setting, the model's entry or else that of "gpu".  The model may be NULL. */
extern CardSettings card_settings_for(const char *model);

#endif
