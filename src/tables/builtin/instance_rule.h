/*
 * instance_rule.h
 *	  The rule that what is booked on an instance must stay within its capacity and its devices.
 */
#ifndef RESCHED_INSTANCE_RULE_H
#define RESCHED_INSTANCE_RULE_H

#include "tables/builtin/devices.h"

extern Rule describe_instance_rule(CacheEntry *cache);

/* Has the last entry of an instance's timeline hold a booking's amounts and pins. */
extern void add_holdings(KeyTimeline *kt, Resources demand, bool exclusive, Resources pins);

#endif
