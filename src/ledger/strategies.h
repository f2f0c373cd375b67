/*
 * strategies.h
 *	  The strategies for choosing an instance, by name, and their settings.
 */
#ifndef RESCHED_LEDGER_STRATEGIES_H
#define RESCHED_LEDGER_STRATEGIES_H

#include "core/instance_choice.h"

extern void strategies_define_settings(void);

/* NULL is the default.  Refuses an unknown name. */
extern const InstanceStrategy *strategy_named(const char *name);

extern TightFit tight_fit_settings(void);

#endif
