/*
 * keepers.h
 *	  Instances that are kept for some owners and those beneath them.
 */
#ifndef RESCHED_KEEPERS_H
#define RESCHED_KEEPERS_H

#include "nodes/lockoptions.h"

#include "tables/builtin/builtin_rules.h"

/* These read past row security, under the view's snapshot or, if that is NULL, a fresh one. */
extern bool owner_may_have(const ReadView *view, Datum owner, Datum instance);
extern bool instance_is_kept(const ReadView *view, Datum instance);

/*
 * For a booking that is about to be written.  It would end up on whichever instance has the name by the end of the
 * statement, or follow one that has just lost it, so the name must be taken now.  It must be locked just where the
 * foreign key will lock it later.  Elsewhere the row is committed, and a rename that holds the name waits for it.
 */
extern bool owner_may_take(Datum owner, Datum instance, bool locks);

/* The lock alone.  Returns false if it is worth trying again. */
extern bool instance_lock_name(Datum instance, LockWaitPolicy policy);

/* Those that are kept for others, or NULL if there is none.  "instance" is NULL for all. */
extern KeyMap *instances_refusing(const ReadView *view, Datum owner, const Datum *instance);

#endif
