/*
 * add_drop.h
 *	  Constraints on users' own tables.
 */
#ifndef RESCHED_API_CONSTRAINT_ADD_DROP_H
#define RESCHED_API_CONSTRAINT_ADD_DROP_H

#include "tables/constraint/definition.h"

/* The table's constraint of that name, or its only one if the name is NULL; otherwise an error. */
extern Definition *constraint_named(Oid relid, const char *name);

#endif
