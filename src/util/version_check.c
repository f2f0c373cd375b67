/*
 * version_check.c
 *	  Keeping the library from serving SQL objects of another version.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "util/version_check.h"

/* NULL if the database does not have the extension. */
static char *
installed_version(void)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	char *version = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool isnull;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ, CStringGetDatum("resched"));
	scan = systable_beginscan(catalog, ExtensionNameIndexId, true, NULL, 1, &key);
	if ((tuple = systable_getnext(scan)) != NULL)
		version =
			TextDatumGetCString(heap_getattr(tuple, Anum_pg_extension_extversion, RelationGetDescr(catalog), &isnull));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return version;
}

const Pg_finfo_record *
versioned_function_info(void)
{
	static const Pg_finfo_record version_1 = {1};
	const char *installed = installed_version();

	/* An update may pass through several versions. */
	if (installed != NULL && !creating_extension && strcmp(installed, RESCHED_VERSION) != 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("extension resched is at version %s, but the loaded library is %s", installed, RESCHED_VERSION),
				errhint("Install the later version's files, connect again, and run ALTER EXTENSION resched UPDATE."));
	return &version_1;
}
