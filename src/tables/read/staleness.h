/*
 * staleness.h
 *	  Indexes and partitions that may no longer lead to their rows.
 *
 * A row is filed when it is written.  The server files nothing again when a function is replaced, or when a row type
 * gains or loses a field and so is hashed and ordered anew.  And it files a row under its writer's settings, which may
 * not be the guard's.  A search that relied on any of these could miss rows that count.
 */
#ifndef RESCHED_STALENESS_H
#define RESCHED_STALENESS_H

#include "nodes/nodes.h"

/* Is it a row type, or a domain, array or range of one? */
extern bool type_holds_row(Oid type);

/* Is it a user's, and in a language other than C or internal? */
extern bool function_is_replaceable(Oid function, void *unused);

/* Can its value for one row change, though it is immutable? */
extern bool expression_can_change(Node *expression);

extern bool index_can_go_stale(Oid index);

/* False for a table that is not partitioned. */
extern bool partitioning_can_go_stale(Oid relid);

#endif
