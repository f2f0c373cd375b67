/*
 * catalog.h
 *	  Finding resched's own objects, whatever the search path.
 */
#ifndef RESCHED_CATALOG_H
#define RESCHED_CATALOG_H

#include "access/attnum.h"
#include "access/htup.h"
#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

/* One of the tables that setup() makes.  It is an error if there is none. */
extern Oid builtin_table(const char *name);
extern bool builtin_table_exists(const char *name);

extern bool is_in_our_schema(Oid relid);

extern Oid resources_type(void);
extern Oid gist_family(const char *opclass);

extern Oid internal_function(const char *name);

/* Copies of the rows of a catalog whose column, the first of the index, has the value. */
extern List *catalog_rows(Oid catalog, Oid index, AttrNumber column, Oid value);

/* By its OID.  NULL if there is none. */
extern HeapTuple catalog_row_even_if_deleted(Oid catalog, Oid index, Oid oid);

/* Rows of pg_depend. */
extern List *object_dependents(Oid catalog, Oid object);

/* Rows of pg_proc. */
extern List *users_functions(void);

/* In any schema.  The index must begin with the name. */
extern bool catalog_has_name(Oid catalog, Oid index, const char *name);

/* InvalidOid for one of the server's own, or one that is gone. */
extern Oid users_function_language(Oid function);

/* Gives its row in pg_proc a new version, with the same values. */
extern void function_renew(Oid function);

/* The tables that it is a partition of or inherits from, directly or not. */
extern List *table_ancestors(Oid relid);

/* Has this transaction made the table a partition, so that others do not see it as one yet? */
extern bool is_newly_attached(Oid relid);

/* Has DETACH PARTITION CONCURRENTLY begun?  The server still shows the partition to a snapshot from before that. */
extern bool is_being_detached(Oid relid);

/* Has this transaction given the table new storage, by whatever command?  It must be locked. */
extern bool is_newly_rewritten(Oid relid);

/* The last to have changed the table's row in pg_class, which must be one of this transaction's. */
extern CommandId last_altering_command(Oid relid);

extern Oid table_owner(Oid relid);

typedef struct Child
{
	Oid relid;
	bool is_newly_attached;
	bool is_being_detached;
} Child;

/* The table's own partitions or inheritance children, in order of OID.  It locks none of them. */
extern List *table_children(Oid relid);

/* What an INSERT that left the column out would put there.  Its type must be passed by value. */
extern NullableDatum column_default(Oid relid, const char *column);

extern bool has_valid_index(Oid relid);

/* Locks the table until the transaction ends.  It is an error if it was dropped while we waited. */
extern void lock_existing_table(Oid relid, LOCKMODE mode);

extern bool role_owns_table(Oid role, Oid relid);
extern bool owns_table(Oid relid);

/* Refuses anyone else before waiting for the lock. */
extern void lock_own_table(Oid relid, LOCKMODE mode);

/* For use in SQL. */
extern char *regclass_literal(Oid relid);
extern char *qualified_name(Oid relid);
extern char *qualified_operator(Oid operator_oid);

/* Until the present level of settings, from NewGUCNestLevel(), ends. */
extern void set_for_now(const char *setting, const char *value);

/* Between these, values print so that they read back the same.  Other date styles write ambiguous zones such as CST. */
extern int exact_output_begin(void);
extern void exact_output_end(int level);

/* By way of its text, unless it is of the wanted type already. */
extern Datum convert_by_text(Datum value, Oid given, Oid wanted);

#endif
