/*
 * index.h
 *	  The index that a constraint on a user's table needs.
 */
#ifndef RESCHED_API_CONSTRAINT_INDEX_H
#define RESCHED_API_CONSTRAINT_INDEX_H

#include "tables/constraint/definition.h"

/* On the table itself, so for a partitioned table the partitioned index.  InvalidOid if none serves. */
extern Oid constraint_index(const Definition *definition);

/* Does nothing if one serves. */
extern void constraint_index_create(const Definition *definition);

/* Drops the index if we made it and no constraint on the table still uses it. */
extern void constraint_index_release(Oid relid, Oid index);

#endif
