/*
 * branches.h
 *	  A view, flattened into a union of inner joins of tables.
 */
#ifndef RESCHED_BRANCHES_H
#define RESCHED_BRANCHES_H

#include "nodes/pg_list.h"

#include "tables/read/predicate.h"
#include "util/rel_cache.h"

/* One of the joins.  The varno of a Var is its table's place among the members, from 1. */
typedef struct Branch
{
	List *members; /* RangeTblEntries, of which only relid and inh matter */
	List *quals;
	List *outputs;	  /* an expression for each column of the relation */
	bool is_invokers; /* does it pass through a view with security_invoker? */
	Needs needs;	  /* set once it is narrowed to a TableDesc */
} Branch;

/*
 * A table is one branch with one member.  Refuses any construct by which a row could come from more than one
 * combination of rows, or from the absence of one.  Locks all that it reads, and "cache" may be NULL.  Adds the OIDs
 * of the views among that to "views", unless that is NULL.
 */
extern List *branches_of(CacheEntry *cache, Oid relid, List **views);

/* From an expression over the relation's columns to one over the branch's tables. */
extern Node *branch_expression(const Branch *branch, Node *expression);

/* Refuses an expression whose value could change while its rows do not. */
extern void require_immutable(Oid relid, Node *expression);

#endif
