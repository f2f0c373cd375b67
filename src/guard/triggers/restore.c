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

#include "access/table.h"
#include "catalog/namespace.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "guard/triggers/triggers.h"
#include "util/catalog.h"

/* Every dump begins by setting these. */
bool
may_be_restoring(void)
{
	return !check_function_bodies && namespace_search_path[0] == '\0';
}

static bool
has_valid_index(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	List *indexes = RelationGetIndexList(table);

	table_close(table, NoLock);
	foreach_oid (index_oid, indexes)
		if (get_index_isvalid(index_oid))
			return true;
	return false;
}

/* Only the table's owner is believed, who could drop the constraint anyway. */
bool
is_being_restored(Oid relid)
{
	return may_be_restoring() && get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE && owns_table(relid) &&
		   !has_valid_index(relid);
}
