/*
 * rename.h
 *	  A change of a parent's key, which its rows follow by a foreign key.
 */
#ifndef RESCHED_GUARD_RENAME_H
#define RESCHED_GUARD_RENAME_H

#include "guard/change.h"

/*
 * For any change of a parent's row, once the cascades have run.  Excuses their
 * rows if the key changed and gained no load by it.  Returns true if it lost
 * no room either, so that the parent's row needs no check.
 */
extern bool rename_accept(const Change *change, const Rule *rule);

#endif
