/*
 * builtin_rules.c
 *	  The two rules over the tables that setup() makes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "tables/builtin/builtin_rules.h"
#include "tables/builtin/gauges.h"
#include "util/catalog.h"

static TableDesc *
describe_request_keys(CacheEntry *cache)
{
	TableDesc *desc = desc_begin(cache, builtin_table("bookings"));

	desc_add_key(desc, "owner", TEXTOID);
	desc_add_key(desc, "request_key", TEXTOID);
	desc_finish(cache, desc);
	return desc;
}

static TableDesc *
describe_keepers(CacheEntry *cache)
{
	TableDesc *desc = desc_begin(cache, builtin_table("instances"));

	desc_add_key(desc, "name", TEXTOID);
	desc_add_column(desc, "owners", TEXTARRAYOID);
	desc_finish(cache, desc);
	return desc;
}

static void *
describe_builtin(CacheEntry *cache, Oid key)
{
	Builtin *builtin = palloc0(sizeof(Builtin));

	builtin->instances = describe_instance_rule(cache);
	builtin->quotas = describe_quota_rule(cache, &builtin->instances);
	builtin->accounts = builtin->quotas;
	builtin->accounts.judges_own_account = true;
	if (builtin->quotas.owners != NULL)
		builtin->keepers = describe_keepers(cache);
	builtin->requests = describe_request_keys(cache);
	builtin->models_attnum = required_column(builtin->instances.loads->relid, "models", TEXTARRAYOID);
	builtin->request_attnum = required_column(builtin->instances.loads->relid, "request", JSONBOID);
	builtin->member_attnum = required_column(builtin->instances.loads->relid, "member", INT4OID);
	return builtin;
}

const Builtin *
builtin_rules(void)
{
	return cache_fetch(InvalidOid, describe_builtin);
}

static bool
desc_needs(const TableDesc *desc, Oid relid, const char *column)
{
	for (int i = 0; desc != NULL && desc->relid == relid && i < desc->column_count; i++)
		if (column == NULL || strcmp(desc->names[i], column) == 0)
			return true;
	return false;
}

bool
builtin_needs(const Builtin *builtin, Oid relid, const char *column)
{
	const Rule *rule = &builtin->instances;
	const TableDesc *descs[] = {rule->loads,
								rule->bounds,
								rule->devices,
								rule->parent,
								builtin->quotas.bounds,
								builtin->quotas.loads,
								builtin->quotas.owners,
								builtin->keepers,
								builtin->requests};
	AttrNumber attnum = column != NULL && relid == rule->loads->relid ? get_attnum(relid, column) : InvalidAttrNumber;

	for (size_t i = 0; i < lengthof(descs); i++)
		if (desc_needs(descs[i], relid, column))
			return true;
	return attnum == builtin->models_attnum || attnum == builtin->request_attnum || attnum == builtin->member_attnum;
}
