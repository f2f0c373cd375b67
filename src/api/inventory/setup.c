/*
 * setup.c
 *	  The part of setup() that checks what was written while the guard was off.
 */
#include "postgres.h"

#include "utils/acl.h"

#include "guard/check/check.h"
#include "tables/builtin/acl.h"
#include "util/catalog.h"
#include "util/version_check.h"

#define HINT "Mend the rows that resched.audit() shows.  To keep them, enable the guard with ALTER TABLE."

VERSIONED_FUNCTION(resched_validate_tables);
VERSIONED_FUNCTION(resched_is_admin);

Datum
resched_validate_tables(PG_FUNCTION_ARGS)
{
	const Builtin *builtin = builtin_rules();

	if (!owns_table(builtin->instances.loads->relid))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, "bookings");
	validate_rule(&builtin->instances, NIL, HINT);
	validate_rule(&builtin->accounts, NIL, HINT);
	PG_RETURN_VOID();
}

Datum
resched_is_admin(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(is_admin());
}
