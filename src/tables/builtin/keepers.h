/*
 * keepers.h
 *	  Instances that are kept for some owners and those beneath them.
 */
#ifndef RESCHED_KEEPERS_H
#define RESCHED_KEEPERS_H

#include "tables/builtin/fleet.h"

/* These read past row security, under the view's snapshot or, if that is NULL, a fresh one. */
extern bool owner_may_have(const ReadView *view, Datum owner, Datum instance);
extern bool instance_is_kept(const ReadView *view, Datum instance);

/* Leaves the instances that the owner may have, as the statement sees them. */
extern void fleet_keep_for(Fleet *fleet, Datum owner);

#endif
