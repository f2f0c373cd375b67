/*
 * catalog.c
 *	  Finding resched's own objects, whatever the search path.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "ledger/catalog.h"

static Oid
our_schema(void)
{
	return get_namespace_oid("resched", false);
}

Oid
builtin_table(const char *name)
{
	Oid relid = get_relname_relid(name, our_schema());

	if (!OidIsValid(relid))
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table resched.%s does not exist", name),
				errhint("Run SELECT resched.setup() to create the tables."));
	return relid;
}

Oid
resources_type(void)
{
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("resources"), ObjectIdGetDatum(our_schema()));
}

Oid
hashed_text_family(void)
{
	return get_opclass_family(GetSysCacheOid3(CLAAMNAMENSP,
											  Anum_pg_opclass_oid,
											  ObjectIdGetDatum(GIST_AM_OID),
											  CStringGetDatum("text_hash_ops"),
											  ObjectIdGetDatum(our_schema())));
}
