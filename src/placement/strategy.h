/*
 * strategy.h
 *	  Finding a strategy by name, and the settings of tight_fit.
 */
#ifndef RESCHED_STRATEGY_H
#define RESCHED_STRATEGY_H

#include "placement/candidates.h"

/* Of "instance", "cluster" or "spread".  NULL is the default, and an unknown name is refused. */
#define strategy_named(kind, name) strategy_in(kind##_strategies, sizeof(kind##_strategies[0]), name, #kind)

/* Each row of the table starts with its name, and the last has none. */
extern const void *strategy_in(const void *table, Size row_size, const char *name, const char *kind);

extern void strategies_define_settings(void);
extern TightFit tight_fit_for(const Candidates *candidates);

#endif
