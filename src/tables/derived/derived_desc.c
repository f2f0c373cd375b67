/*
 * derived_desc.c
 *	  Describing a relation whose rows are derived from tables.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/catalog.h"
#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "tables/derived/derived.h"
#include "tables/read/staleness.h"
#include "util/catalog.h"

const BaseTable *
derived_table(const TableDesc *desc, Oid relid)
{
	foreach_ptr (const BaseTable, table, desc->derived->tables)
		if (table->relid == relid)
			return table;
	return NULL;
}

bool
derived_joins_to_itself(const TableDesc *desc, Oid relid)
{
	foreach_ptr (const Branch, branch, desc->derived->branches)
	{
		int uses = 0;

		foreach_ptr (const RangeTblEntry, member, branch->members)
			uses += member->relid == relid;
		if (uses > 1)
			return true;
	}
	return false;
}

/* Rows are read below row security, and a constraint's trigger can be written by hand on a view of anyone's tables. */
static void
add_table(TableDesc *desc, Oid relid)
{
	BaseTable *table = palloc0(sizeof(BaseTable));

	if (IsCatalogRelationOid(relid) || !has_privs_of_role(desc->derived->owner, table_owner(relid)))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("the owner of \"%s\" must own table \"%s\"", get_rel_name(desc->relid), get_rel_name(relid)),
				errdetail("A capacity constraint reads every row of the tables beneath a view."));
	table->relid = relid;
	desc->derived->tables = lappend(desc->derived->tables, table);
	desc->base_tables = lappend_oid(desc->base_tables, relid);
	desc->is_partitioned |= get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE;
}

static void
add_used_column(TableDesc *desc, Oid relid, AttrNumber column)
{
	BaseTable *table = unconstify(BaseTable *, derived_table(desc, relid));
	char *name = get_attname(relid, column, false);

	require_stored_column(relid, column);
	table->columns = list_append_unique(table->columns, makeString(name));
}

/* Leaves the branch with the TableDesc's columns, as their base types. */
static void
narrow_branch(TableDesc *desc, Branch *branch, Node *predicate)
{
	List *outputs = NIL;
	Node *used;

	if (predicate != NULL)
		branch->quals = lappend(branch->quals, branch_expression(branch, predicate));
	for (int i = 0; i < desc->column_count; i++)
	{
		Expr *output = list_nth(branch->outputs, get_attnum(desc->relid, desc->names[i]) - 1);

		if (exprType((Node *) output) != desc->types[i])
			output = (Expr *) makeRelabelType(
				output, desc->types[i], -1, exprCollation((Node *) output), COERCE_IMPLICIT_CAST);
		outputs = lappend(outputs, output);
	}
	branch->outputs = outputs;
	desc->needs_base_rights |= branch->is_invokers;

	used = (Node *) list_concat_copy(branch->quals, outputs);
	require_immutable(desc->relid, used);
	branch->needs = expression_needs(used);
	desc->follows_settings |= branch->needs.follows_settings;
	desc->can_go_stale |= expression_can_change(used);
	foreach_ptr (const RangeTblEntry, member, branch->members)
		if (derived_table(desc, member->relid) == NULL)
			add_table(desc, member->relid);
	foreach_ptr (const Var, var, pull_var_clause(used, 0))
		add_used_column(desc, list_nth_node(RangeTblEntry, branch->members, var->varno - 1)->relid, var->varattno);
}

void
desc_derive(CacheEntry *cache, TableDesc *desc, Node *predicate)
{
	desc->derived = palloc0(sizeof(Derived));
	desc->derived->owner = table_owner(desc->relid);
	desc->derived->branches = branches_of(cache, desc->relid, &desc->views);
	desc->scan = scan_derived;
	desc->base_tables = NIL;
	foreach_ptr (Branch, branch, desc->derived->branches)
		narrow_branch(desc, branch, predicate);
}
