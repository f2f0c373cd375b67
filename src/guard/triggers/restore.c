/*
 * restore.c
 *	  Telling that a dump is being restored.
 *
 * A restore creates a table's triggers after loading it.  But a parallel one
 * does not wait for the table's partitions, and to refuse an old excess then
 * would lose all the rows of one.  It does wait for each partition before it
 * builds that partition's indexes, and an index of the whole table is valid
 * only once it has them all.  So while rows are to come, none is valid.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/namespace.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "guard/triggers/triggers.h"
#include "util/catalog.h"

/* Every dump begins by setting these. */
bool
may_be_restoring(void)
{
	return !check_function_bodies && namespace_search_path[0] == '\0';
}

/* Only the table's owner is believed, who could drop the constraint anyway. */
bool
is_being_restored(Oid relid)
{
	return may_be_restoring() && get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE && owns_table(relid) &&
		   !has_valid_index(relid);
}
