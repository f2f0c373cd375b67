/*
 * quota_notice.c
 *	  Telling whoever writes a quota that it caps a dimension which no instance has.
 */
#include "postgres.h"

#include "guard/check/check.h"
#include "tables/builtin/acl.h"
#include "util/catalog.h"
#include "util/spi.h"

static void
notice_unknown(NullableDatum amount)
{
	static Statement unknown = {
		.sql = "SELECT a.dimension FROM resched.amounts($1) a"
			   " WHERE (SELECT true FROM resched.capacities c"
			   "        WHERE c.amount::pg_catalog.jsonb OPERATOR(pg_catalog.?) a.dimension LIMIT 1) IS NULL",
		.writes = true,
		.keep = true};
	QueryResult found = QUERY_RUN(&unknown, argument_of(resources_type(), amount));

	for (int i = 0; i < found.count; i++)
		ereport(NOTICE,
				errmsg("the quota caps \"%s\", which no instance has",
					   TextDatumGetCString(result_cell(&found, i, 0).value)),
				errhint("Look up the dimension's name in resched.capacities."));
}

void
notice_unknown_dimensions(const Change *change, const Builtin *builtin)
{
	RowVersion new;
	RowVersion old;
	bool has_old = change_version(change, builtin->quotas.bounds, ROW_OWN_DELETE, &old);

	if (!change_version(change, builtin->quotas.bounds, ROW_OWN_INSERT, &new) ||
		!sees_all_rows(builtin->instances.bounds))
		return;
	for (int column = BOUND_AMOUNT; column <= BOUND_HOURS; column++)
	{
		Resources amount = resources_from_cell(version_cell(&new, column));

		if (!new.nulls[column] && !resources_is_bare_zero(amount) &&
			!(has_old && resources_equal(amount, resources_from_cell(version_cell(&old, column)))))
			notice_unknown(version_cell(&new, column));
	}
}
