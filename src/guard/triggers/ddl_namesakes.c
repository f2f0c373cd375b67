/*
 * ddl_namesakes.c
 *	  Checking a drop or a rename that leaves a name, in a body in quotes, to an object in another schema.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "guard/triggers/triggers.h"
#include "tables/constraint/quoted_bodies.h"
#include "util/catalog.h"

/* For what a body may name without a schema, other than functions and operators. */
static Oid
index_of_names(Oid catalog)
{
	switch (catalog)
	{
		case TypeRelationId:
			return TypeNameNspIndexId;
		case CollationRelationId:
			return CollationNameEncNspIndexId;
		case TSConfigRelationId:
			return TSConfigNameNspIndexId;
		case TSDictionaryRelationId:
			return TSDictionaryNameNspIndexId;
		default:
			return InvalidOid;
	}
}

/* With no namesake further along a function's search path, the name fails until something is given it. */
static void
check_lost_name(Oid catalog, const char *name, Oid schema)
{
	HeapTuple tuple;

	if (!catalog_has_name(catalog, index_of_names(catalog), name))
		return;
	tuple = catalog_row_even_if_deleted(NamespaceRelationId, NamespaceOidIndexId, schema);
	if (tuple != NULL && functions_with_path(NameStr(((Form_pg_namespace) GETSTRUCT(tuple))->nspname)) != NIL &&
		quoted_bodies_naming(name, schema) != NIL)
		check_name(name, schema);
}

static Datum
object_column(Oid catalog, HeapTuple tuple, AttrNumber column)
{
	Relation table = table_open(catalog, AccessShareLock);
	bool is_null;
	Datum value = heap_getattr(tuple, column, RelationGetDescr(table), &is_null);

	table_close(table, AccessShareLock);
	return value;
}

void
check_dropped_name(Oid catalog, Oid object)
{
	HeapTuple tuple = OidIsValid(index_of_names(catalog))
						  ? catalog_row_even_if_deleted(catalog, get_object_oid_index(catalog), object)
						  : NULL;

	if (tuple != NULL)
		check_lost_name(catalog,
						DatumGetCString(object_column(catalog, tuple, get_object_attnum_name(catalog))),
						DatumGetObjectId(object_column(catalog, tuple, get_object_attnum_namespace(catalog))));
}

void
check_former_name(const RenameStmt *statement, ObjectAddress object)
{
	if (OidIsValid(index_of_names(object.classId)))
		check_lost_name(
			object.classId, strVal(llast(castNode(List, statement->object))), get_object_namespace(&object));
	else if (object.classId == RelationRelationId && object.objectSubId == 0 && statement->relation != NULL)
		check_lost_name(TypeRelationId, statement->relation->relname, get_rel_namespace(object.objectId));
}
