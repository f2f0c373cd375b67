/*
 * identity.c
 *	  Acting as a table's owner for a while, as the check of a foreign key does.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "util/catalog.h"
#include "util/identity.h"
#include "util/spi.h"

Identity
present_identity(void)
{
	Identity identity = {0};

	GetUserIdAndSecContext(&identity.user, &identity.security_context);
	return identity;
}

Identity
act_as_owner(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	Identity caller = present_identity();

	SetUserIdAndSecContext(table->rd_rel->relowner,
						   caller.security_context | SECURITY_LOCAL_USERID_CHANGE | SECURITY_NOFORCE_RLS);
	table_close(table, NoLock);
	return caller;
}

/* The one that ALTER ROLE or ALTER DATABASE gives the current user's sessions, or else PostgreSQL's own. */
static const char *
usual_search_path(void)
{
	static Statement stored = {
		.sql =
			"SELECT pg_catalog.substr(setting, 13) FROM pg_catalog.pg_db_role_setting, pg_catalog.unnest(setconfig) setting"
			" WHERE pg_catalog.starts_with(setting, 'search_path=')"
			" AND setrole OPERATOR(pg_catalog.=) ANY (ARRAY[$1, '0']) AND setdatabase OPERATOR(pg_catalog.=) ANY (ARRAY[$2, '0'])"
			" ORDER BY setrole DESC, setdatabase DESC",
		.keep = true};
	QueryResult found = QUERY_RUN(
		&stored, {OIDOID, ObjectIdGetDatum(GetUserId()), false}, {OIDOID, ObjectIdGetDatum(MyDatabaseId), false});

	return found.count == 0 ? "\"$user\", public" : TextDatumGetCString(result_cell(&found, 0, 0).value);
}

Identity
act_as_owner_to_write(Oid relid)
{
	Identity caller = act_as_owner(relid);
	const char *path = usual_search_path();

	caller.settings_level = NewGUCNestLevel();
	set_for_now("search_path", *path == '\0' ? "pg_temp" : psprintf("%s, pg_temp", path));
	return caller;
}

void
resume_identity(Identity identity)
{
	if (identity.settings_level > 0)
		AtEOXact_GUC(false, identity.settings_level);
	SetUserIdAndSecContext(identity.user, identity.security_context);
}
