/*
 * compat.h
 *	  What differs between the versions of PostgreSQL that we support.
 */
#ifndef RESCHED_COMPAT_H
#define RESCHED_COMPAT_H

#include "nodes/pg_list.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* PostgreSQL 17 has these.  The outer loop runs once, and only declares the position. */
#if PG_VERSION_NUM < 170000
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define foreach_as(type, var, list, nth) \
	for (ForEachState var##_at = {(list), 0}; var##_at.i >= 0; var##_at.i = -1) \
		for (type var; var##_at.i < list_length(var##_at.l) && (var = nth(var##_at.l, var##_at.i), true); var##_at.i++)
#define foreach_ptr(type, var, list) foreach_as(type *, var, list, list_nth)
#define foreach_oid(var, list) foreach_as(Oid, var, list, list_nth_oid)
/* NOLINTEND(bugprone-macro-parentheses) */
#endif

#if PG_VERSION_NUM < 180000
#define get_op_index_interpretation get_op_btree_interpretation
#endif

#endif
