/*
 * instance_strategy.h
 *	  The strategies for choosing an instance, by name, and their settings.
 */
#ifndef RESCHED_INSTANCE_STRATEGY_H
#define RESCHED_INSTANCE_STRATEGY_H

#include "algo/fleet/instance_score.h"

extern void strategies_define_settings(void);

/* NULL is the default.  Refuses an unknown name. */
extern const InstanceStrategy *strategy_named(const char *name);

extern TightFit tight_fit_settings(void);

#endif
