/*
 * version.c
 *	  Keeping the library from serving SQL objects that are newer than it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "ledger/version.h"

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

/* Compares the dotted numbers with which two versions begin. */
static bool
is_newer(const char *version, const char *than)
{
	for (;;)
	{
		char *rest;
		char *than_rest;
		long number = strtol(version, &rest, 10);
		long than_number = strtol(than, &than_rest, 10);

		if (number != than_number || *rest != '.')
			return number > than_number;
		version = rest + 1;
		than = than_rest + (*than_rest == '.');
	}
}

const Pg_finfo_record *
versioned_function_info(void)
{
	static const Pg_finfo_record version_1 = {1};
	const char *installed = installed_version();

	if (installed != NULL && is_newer(installed, RESCHED_VERSION))
		ereport(
			ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("extension resched is at version %s, but the loaded library is only %s", installed, RESCHED_VERSION),
			errhint("Install the library of version %s or later, and connect again.", installed));
	return &version_1;
}
