/*
 * acl.c
 *	  What the current user may learn from timelines, which count every row.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/policy.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/typcache.h"

#include "tables/builtin/acl.h"
#include "tables/builtin/gauges.h"
#include "tables/constraint/definition.h"
#include "util/catalog.h"
#include "util/spi.h"

static bool
may_select(const TableDesc *desc)
{
	foreach_oid (table, desc != NULL && desc->needs_base_rights ? desc->base_tables : NIL)
		if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
			return false;
	return desc == NULL || pg_class_aclcheck(desc->relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

bool
may_update(const TableDesc *desc)
{
	return may_select(desc) && pg_class_aclcheck(desc->relid, GetUserId(), ACL_UPDATE) == ACLCHECK_OK;
}

static const TableDesc *
unreadable_table(const Rule *rule)
{
	const TableDesc *descs[] = {rule->loads, rule->bounds, rule->devices, rule->parent};

	for (size_t i = 0; i < lengthof(descs); i++)
		if (!may_select(descs[i]))
			return descs[i];
	return NULL;
}

static bool
is_filtered(const TableDesc *desc)
{
	foreach_oid (table, desc->base_tables)
		if (check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
			return true;
	return false;
}

bool
sees_all_rows(const TableDesc *desc)
{
	return may_select(desc) && !is_filtered(desc);
}

static bool
hides_rows(const Rule *rule)
{
	return is_filtered(rule->loads) || (rule->bounds != NULL && is_filtered(rule->bounds));
}

/* With no parent, no row says whether the user may know of a key. */
static bool
is_load_hidden(const Rule *rule)
{
	return rule->parent == NULL && !rule->definition->public_load && hides_rows(rule);
}

void
require_right_to_ask(const Rule *rule)
{
	const TableDesc *desc = unreadable_table(rule);

	if (desc != NULL)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(desc->relid));
	if (is_load_hidden(rule))
		ereport(
			ERROR,
			errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to ask about constraint \"%s\"", rule->name),
			errdetail("The answer would count rows of table \"%s\" that row security may hide.",
					  get_rel_name(rule->loads->relid)),
			errhint("The table's owner can allow it by repeating resched.add_constraint() with public_load => true."));
}

/* SELECT FROM parent WHERE true AND column OPERATOR(pg_catalog.=) $1 ... LIMIT 1 */
static bool
passes_row_security(const TableDesc *parent, const Datum *key)
{
	Argument arguments[MAX_KEY_COLUMNS];
	StringInfoData sql;
	Statement query = {0};

	initStringInfo(&sql);
	appendStringInfo(&sql, "SELECT FROM %s WHERE true", qualified_name(parent->relid));
	for (int i = 0; i < parent->key.count; i++)
	{
		arguments[i] = (Argument){parent->key.columns[i].type, key[i], false};
		appendStringInfoString(&sql, " AND ");
		generate_operator_clause(&sql,
								 quote_identifier(parent->names[i]),
								 parent->types[i],
								 lookup_type_cache(arguments[i].type, TYPECACHE_EQ_OPR)->eq_opr,
								 psprintf("$%d", i + 1),
								 arguments[i].type);
	}
	appendStringInfoString(&sql, " LIMIT 1");
	query.sql = sql.data;
	return query_run(&query, arguments, parent->key.count).count > 0;
}

/* grant_access() with own_only lets a role's members act as that role. */
static bool
is_own_role(const Rule *rule, Datum owner)
{
	const char *name = TextDatumGetCString(owner);
	Oid role = strlen(name) < NAMEDATALEN ? get_role_oid(name, true) : InvalidOid;

	return OidIsValid(role) && is_member_of_role(GetUserId(), role) &&
		   OidIsValid(get_relation_policy_oid(rule->parent->relid, "own_only", true));
}

/* An owner may know of the quotas above it, since they bear on it.  Others must be able to see all of those. */
static bool
may_know_quotas(const Rule *rule, const ReadView *view, const Datum *key)
{
	KeyTimeline *kt;

	if (!is_filtered(rule->parent) || is_own_role(rule, *key) || passes_row_security(rule->parent, key))
		return true;
	kt = key_timeline_create(&builtin_rules()->quotas, view, NULL, key);
	key_timeline_read_timeless(kt);
	foreach_ptr (const Bound, bound, ledger_of(kt)->bounds)
		if (!passes_row_security(rule->parent, &bound->quota->owner))
			return false;
	return true;
}

bool
key_is_visible(const Rule *rule, const ReadView *view, const Datum *key)
{
	if (rule->parent == NULL)
		return true;
	if (rule->kind == RULE_QUOTA)
		return may_know_quotas(rule, view, key);
	return is_filtered(rule->parent) ? passes_row_security(rule->parent, key) : key_exists(rule, view, key);
}

bool
may_list_key(const Rule *rule, const ReadView *view, const Datum *key)
{
	return may_see_figures(rule, view, key) &&
		   (rule->parent != NULL || !hides_rows(rule) ||
			(get_rel_relkind(rule->loads->relid) != RELKIND_VIEW && passes_row_security(rule->loads, key)));
}

bool
may_list_owner(const Rule *rule, const Datum *name)
{
	return sees_all_rows(rule->owners) || passes_row_security(rule->loads, name);
}

bool
may_see_figures(const Rule *rule, const ReadView *view, const Datum *key)
{
	return unreadable_table(rule) == NULL && !is_load_hidden(rule) && key_is_visible(rule, view, key);
}

void
refuse_unknown_instance(Datum instance)
{
	ereport(ERROR,
			errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
			errmsg("instance \"%s\" does not exist", TextDatumGetCString(instance)),
			errhint("Look up the name in resched.instances."));
}

void
require_bookable(const Rule *rule, Datum instance)
{
	if (is_filtered(rule->parent) && !(may_select(rule->parent) && passes_row_security(rule->parent, &instance)))
		refuse_unknown_instance(instance);
}

Datum
ids_to_array(const int64 *ids, int count)
{
	Datum *elements = palloc(count * sizeof(Datum));

	for (int i = 0; i < count; i++)
		elements[i] = Int64GetDatum(ids[i]);
	return PointerGetDatum(construct_array(elements, count, INT8OID, sizeof(int64), true, TYPALIGN_DOUBLE));
}

int
keep_visible_bookings(const Builtin *builtin, int64 *ids, int count)
{
	static Statement visible = {
		.sql = "SELECT id FROM resched.bookings WHERE id OPERATOR(pg_catalog.=) ANY ($1) ORDER BY id",
		.keep = true,
	};
	QueryResult result;

	if (!may_select(builtin->instances.loads))
		return 0;
	if (count == 0 || !is_filtered(builtin->instances.loads))
		return count;
	result = QUERY_RUN(&visible, {INT8ARRAYOID, ids_to_array(ids, count), false});
	for (int i = 0; i < Min(result.count, count); i++)
		ids[i] = DatumGetInt64(result_cell(&result, i, 0).value);
	return Min(result.count, count);
}

bool
role_is_admin(Oid role)
{
	return pg_class_aclcheck(builtin_table("capacities"), role, ACL_UPDATE) == ACLCHECK_OK;
}

bool
is_admin(void)
{
	return role_is_admin(GetUserId());
}

void
require_admin(const char *action)
{
	if (!is_admin())
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("only an admin can %s", action),
				errhint("An admin is a role with UPDATE on resched.capacities, as resched.grant_access() gives."));
}
