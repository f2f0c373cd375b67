/*
 * keepers.h
 *	  Instances that are kept for some owners and those beneath them.
 */
#ifndef RESCHED_KEEPERS_H
#define RESCHED_KEEPERS_H

#include "tables/builtin/fleet.h"

/* By the tables as they are now, whatever the snapshot and row security show. */
extern bool owner_may_have(Datum owner, Datum instance);

/* Leaves the instances that the owner may have. */
extern void fleet_keep_for(Fleet *fleet, Datum owner);

/* Is the instance kept for anyone? */
extern bool instance_is_kept(Datum instance);

#endif
