/*
 * names.h
 *	  Reading the names of tables and columns that are given as text.
 *
 * A name is read as in SQL.  If that finds nothing, it is taken exactly as it
 * is written, since ORMs make columns such as "roomId".
 */
#ifndef RESCHED_NAMES_H
#define RESCHED_NAMES_H

#include "access/attnum.h"
#include "nodes/pg_list.h"

/* The parts between the separators that are outside quotes, without the space around them. */
extern List *names_split(const char *text, char separator);

/* For something new: without its quotes if it has them, and otherwise as it is. */
extern char *name_as_written(const char *written);

extern bool name_matches(const char *written, const char *name);

/* The guard reads tuples, in which a virtual generated column has no value. */
extern void require_stored_column(Oid relid, AttrNumber column);

/* Refuses a column that does not exist, or is not stored. */
extern AttrNumber column_named(Oid relid, const char *written);

/* A list of attribute numbers, from names with commas between them. */
extern List *columns_named(Oid relid, const char *written);

#endif
